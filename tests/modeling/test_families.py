"""A class that started from another shares its detections with it."""

from dataclasses import replace

import pytest
import torch
from detectron2.modeling import build_model
from tests.helpers import LABELS, make_input, make_model, narrow_config
from torch.testing import assert_close

from hier_sgg.checkpoint.transfer import carry_over
from hier_sgg.checkpoint.weights import Weights
from hier_sgg.modeling.objects import Objects, Truth
from hier_sgg.modeling.sources.detr.detector import Detector
from hier_sgg.modeling.sources.detr.families import Families

NAMES = "man", "woman", "person", "coat"
BOXES = torch.tensor([[0.1, 0.1, 0.4, 0.9], [0.1, 0.12, 0.4, 0.9], [0.6, 0.1, 0.9, 0.9]])


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ([0.5, 0.1, 0.4, 0], [0, 0, 0.6, 0], [("man", 0.6)]),
        ([0.15, 0.25, 0.4, 0], [0, 0, 0.6, 0], [("woman", 0.6)]),
        ([0.1, 0.1, 0.4, 0.3], [0, 0, 0.6, 0], [("person", 0.6), ("coat", 0.3)]),
        ([0.1, 0.05, 0, 0], [0, 0, 0, 0], [("man", 0.1)]),  # "person" was not asked for.
    ],
)
def test_a_thing_is_found_once_under_its_likeliest_name(first, second, expected):
    families = Families([2, 2, 2, 3])
    detector = Detector(torch.full((4,), -1), None, learned=[True] * 4, families=families)
    _, scores, labels = detector.select(BOXES, torch.tensor([first, second, [0, 0.05, 0, 0]]))
    objects = [(NAMES[i], round(x, 3)) for i, x in zip(labels, scores.tolist(), strict=True)]
    assert objects == [*expected, ("woman", 0.05)]


def test_a_new_class_starts_with_its_origins_scores(tiny_hub):
    cfg = narrow_config(tiny_hub, "small/closed.yaml")
    old = make_model(cfg).eval()

    def build(labels):
        labels.write_to(cfg)
        return build_model(cfg).eval()

    objects, counts = (*LABELS.objects, "kitten"), (*LABELS.object_counts, 1)
    new = build(replace(LABELS, objects=objects, object_counts=counts, origins=(-1, -1, -1, 0)))
    carry_over(Weights("old", old.state_dict(), LABELS), new, build).load_into(new, complete=True)
    features = old.features(make_input())
    before, after = (x.source.detector.tuned(features, None)[1] for x in (old, new))
    assert_close(after, before[..., [0, 1, 2, 0]])  # With the pretrained detector's "Cats".
    assert new.source.detector.families.founders.tolist() == [0, 1, 2, 0]


def test_training_sees_no_detections_of_classes_that_the_data_lacks(tiny_hub):
    model, inputs = make_model(narrow_config(tiny_hub, "small/closed.yaml")), make_input()
    with torch.no_grad():
        model.source.detector.tuned.refiner.by_class.bias.zero_()
    truth = Truth.of(inputs | {"known_classes": torch.tensor([False, True, False])}, "cpu")
    (objects,), _ = model.source(model.features(inputs), [inputs], [truth])
    assert set(objects.labels.tolist()) == {1}


def test_the_relation_head_tells_siblings_apart(tiny_hub):
    objects, counts = (*LABELS.objects, "kitten", "tabby"), (*LABELS.object_counts, 1, 1)
    labels = replace(LABELS, objects=objects, object_counts=counts, origins=(-1, -1, -1, 0, 0))
    model = make_model(narrow_config(tiny_hub, "small/fast.yaml"), labels).eval()
    with torch.no_grad():
        model.relation_head.fine.branch.predictor.classes.bias[[2, 4]] += torch.tensor([99, 50])
    features = model.features(inputs := make_input())
    given = Objects.given(inputs, objects, "cpu")
    given = replace(given, labels=torch.tensor([0, 1, 3, 4]))
    for boxes, expected in (given, [0, 1, 3, 4]), (replace(given, gt_index=None), [0, 1, 4, 4]):
        assert model.relation_head.inference(features, boxes).objects.labels.tolist() == expected
