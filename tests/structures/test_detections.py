import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from detectron2.data.datasets.builtin_meta import COCO_CATEGORIES
from detectron2.structures import BitMasks, Boxes, Instances, PolygonMasks

from hier_sgg.errors import InputError
from hier_sgg.structures import COCO_NAMES_BY_ID, as_objects, decode_mask, detections, encode_mask

BOXES = [[8, 0, 24, 16], [0, 8, 64, 32]]
NAMES, SCORES = ["person", "horse"], [0.75, 0.5]
MASKS = np.zeros((2, 32, 64), bool)
MASKS[0, :16, 8:24] = MASKS[1, 8:] = True


def tensor(values):
    return torch.tensor(values, dtype=torch.bfloat16, requires_grad=True)


def instances(classes=(0, 17), **fields):
    return Instances(
        (32, 64), pred_boxes=Boxes(tensor(BOXES)), pred_classes=torch.tensor(classes), **fields
    )


def ultralytics(masks=None, tracks=None):
    boxes = SimpleNamespace(xyxy=tensor(BOXES), cls=tensor([1, 0]), conf=tensor(SCORES), id=tracks)
    masks = None if masks is None else SimpleNamespace(data=masks)
    names = {0: "horse", 1: "person"}
    return SimpleNamespace(boxes=boxes, masks=masks, names=names, orig_shape=(32, 64))


def supervision(**fields):
    usual = {"xyxy": np.array(BOXES), "confidence": np.array(SCORES), "class_id": np.array([3, 5])}
    return SimpleNamespace(**usual | {"mask": None, "tracker_id": None, "data": {}} | fields)


def transformers(**keys):
    return {
        "boxes": tensor(BOXES),
        "scores": tensor(SCORES),
        "labels": torch.tensor([1, 19]),
    } | keys


PIPELINE = [
    {"score": 0.75, "label": "person", "box": {"xmin": 8, "ymin": 0, "xmax": 24, "ymax": 16}},
    {"score": 0.5, "label": "horse", "box": {"xmin": 0, "ymin": 8, "xmax": 64, "ymax": 32}},
]


@pytest.mark.parametrize(
    ("given", "names"),
    [
        (instances(scores=tensor(SCORES)), None),
        ([{"instances": instances((1, 0), scores=tensor(SCORES))}], ["horse", "person"]),
        (transformers(), COCO_NAMES_BY_ID),
        ([transformers(text_labels=None)], {"1": "person", "19": "horse"}),
        (transformers(text_labels=NAMES), {1: "LABEL_1", 19: "LABEL_19"}),
        (PIPELINE, None),
        ([ultralytics()], None),
        (supervision(data={"class_name": np.array(NAMES)}), None),
        (supervision(), {3: "person", 5: "horse"}),
        ((BOXES, NAMES, SCORES), None),
        ((np.array(BOXES), np.array([0.0, 1.0]), np.array(SCORES)), NAMES),
        ((list(tensor(BOXES)), tuple(NAMES), list(tensor(SCORES))), None),
        ({"boxes": BOXES, "names": NAMES, "scores": SCORES}, None),
    ],
)
def test_every_form_gives_the_same_objects(given, names):
    graph = as_objects(given, names)
    rows = zip(NAMES, BOXES, SCORES, strict=True)
    expected = [{"label": label, "box": box, "score": score} for label, box, score in rows]
    assert json.loads(graph.to_json())["objects"] == expected
    assert as_objects(graph) is graph


@pytest.mark.parametrize("count", [0, 1, 2, 3, 4])
@pytest.mark.parametrize("kind", [list, tuple, np.array, torch.tensor])
def test_boxes_alone_are_unnamed_objects(kind, count):
    graph = as_objects(kind((BOXES * 2)[:count]))
    assert (graph.boxes.tolist(), graph.label_names) == ((BOXES * 2)[:count], [""] * count)


@pytest.mark.parametrize("given", [([], []), {"boxes": torch.zeros(0, 4), "text_labels": [""]}])
def test_nothing_detected_is_no_error(given):
    assert as_objects(given).boxes.shape == (0, 4)


@pytest.mark.parametrize("given", [transformers(), supervision(class_id=[1, 19]), (BOXES, [1, 19])])
def test_class_numbers_are_not_guessed_at(given):
    graph = as_objects(given)
    assert (graph.label_names, graph.object_columns["class_id"].tolist()) == (["", ""], [1, 19])


def test_taking_cocos_names_for_instances_is_said(caplog):
    detections._warn_once.cache_clear()
    as_objects(instances((0, 1)), NAMES)
    assert not caplog.text
    assert as_objects(instances()).size == (64, 32)
    assert "COCO's are taken" in caplog.text


def test_cocos_names_are_detectron2s():
    assert {x["id"]: x["name"] for x in COCO_CATEGORIES if x["isthing"]} == COCO_NAMES_BY_ID


OUTLINES = [[[x1, y1, x2, y1, x2, y2, x1, y2]] for x1, y1, x2, y2 in BOXES]


@pytest.mark.parametrize(
    "given",
    [
        instances(pred_masks=torch.tensor(MASKS)),
        Instances((32, 64), gt_boxes=Boxes(BOXES), gt_masks=BitMasks(MASKS)),
        Instances((32, 64), gt_boxes=Boxes(BOXES), gt_masks=PolygonMasks(OUTLINES)),
        ultralytics(torch.tensor(MASKS).float()),
        ultralytics(np.pad(MASKS[:, ::2, ::2], [(0, 0), (7, 8), (0, 0)])),
        supervision(mask=MASKS),
        transformers(masks=0.1 + 0.8 * torch.tensor(MASKS[:, None])),
        {"boxes": BOXES, "masks": [encode_mask(mask) for mask in MASKS]},
    ],
)
def test_masks_become_rle_of_the_whole_image(given):
    masks = as_objects(given).object_columns["mask"]
    assert np.array_equal([decode_mask(mask) for mask in masks], MASKS)


@pytest.mark.parametrize(
    ("given", "tracks"),
    [
        (ultralytics(tracks=torch.tensor([4.0, 2.0])), [4, 2]),
        (supervision(tracker_id=np.array([0, -1])), [0, None]),
        (instances(ID=[None, 3]), [None, 3]),
    ],
)
def test_tracks_are_kept(given, tracks):
    assert as_objects(given).object_columns["track"].tolist() == tracks


@pytest.mark.parametrize(
    ("given", "names", "cause"),
    [
        (instances((0, 80)), None, "class 80 is not among the 80 names"),
        ((BOXES, [0, -1]), NAMES, "class -1 is not among the 2 names"),
        ((BOXES, [0, 1]), "person,horse", "not the one string"),
        ((BOXES, ["person"]), None, r"names must have the shape \(2,\), not \(1,\)"),
        ((BOXES, SCORES, NAMES), None, "class numbers must be whole numbers"),
        (np.ones((2, 6)), None, r"boxes must have the shape \(N, 4\), not \(2, 6\)"),
        ([[50, 60, 20, 20]], None, "inverted"),
        (transformers(boxes=np.divide(BOXES, 63)), None, "target_sizes"),
        ([transformers()] * 2, None, "one image's detections, not a list of 2"),
        ({"bboxes": BOXES}, None, "needs \"boxes\", and this one has .'bboxes'"),
        (instances(pred_masks=torch.ones(2, 1, 28, 28)), None, r"mask has the size \[28, 28\]"),
        (Instances((32, 64)), None, "need pred_boxes or gt_boxes"),
        (SimpleNamespace(boxes=None, orig_shape=(32, 64)), None, "have no boxes"),
        ("boxes.json", None, "not <class 'str'>"),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_cause(given, names, cause):
    with pytest.raises(InputError, match=cause):
        as_objects(given, names)
