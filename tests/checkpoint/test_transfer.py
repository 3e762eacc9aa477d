"""Fine-tuning to another vocabulary, and refusing to score with one."""

import pytest
import torch
from detectron2.config import configurable
from detectron2.modeling import build_model
from tests.helpers import (
    BOXES,
    DATA,
    FRAMEWORKS,
    LABELS,
    NEEDS,
    config_with,
    make_input,
    make_model,
    narrow_config,
)
from torch.testing import assert_close

from hier_sgg import training
from hier_sgg.checkpoint.model_file import save_model
from hier_sgg.checkpoint.transfer import carry_over, respelled
from hier_sgg.checkpoint.weights import Weights
from hier_sgg.data import LabelSpace
from hier_sgg.errors import InputError
from hier_sgg.modeling import FRAMEWORK_REGISTRY, Branch, Framework, ObjectPredictor, Reasoning
from hier_sgg.structures import SceneGraph, Vocabulary, write_jsonl

CLASSES, PREDICATES = [2, 0, 1], [3, 1, 0, 2]  # The old index of each new one.
SHUFFLED = {
    "OBJECTS": [DATA["OBJECTS"][i] for i in CLASSES],
    "PREDICATES": [DATA["PREDICATES"][i] for i in PREDICATES],
    "PARENTS": ["beside", "on"],
    "PARENT_INDEX": [0, 1, 1, 0],
    "OBJECT_COUNTS": [DATA["OBJECT_COUNTS"][i] for i in CLASSES],
    "PREDICATE_COUNTS": [DATA["PREDICATE_COUNTS"][i] for i in PREDICATES],
}
OTHER = {
    "OBJECTS": ["yak", "cat"],
    "PREDICATES": ["under", "left of", "on"],
    "PARENTS": ["below", "beside", "on"],
    "PARENT_INDEX": [0, 1, 2],
    "OBJECT_COUNTS": [1, 1],
    "PREDICATE_COUNTS": [1, 1, 1],
}
DETECTOR = NEEDS["RCNN"] | {"MODEL.FROZEN_DETECTOR": True}


def old_and_new(cfg, data, dtype=torch.float32):
    """A model whose head has no two equal rows, and one for `data` that started from it."""
    old = make_model(cfg).eval()
    with torch.no_grad():
        for values in old.relation_head.parameters():
            values += torch.randn_like(values) / 10

    def build(labels):
        labels.write_to(cfg)
        return build_model(cfg).eval()

    new = build(LabelSpace.from_settings(data))
    fresh = {name: x.clone() for name, x in new.state_dict().items()}
    tensors = {k: v.to(dtype) if v.is_floating_point() else v for k, v in old.state_dict().items()}
    carry_over(Weights("old", tensors, LABELS), new, build).load_into(new, complete=False)
    return old, new, fresh


@pytest.mark.parametrize(
    ("framework", "parent_first", "settings"),
    [*((name, True, {}) for name in FRAMEWORKS), ("FNet", False, DETECTOR)],
)
def test_the_same_names_in_another_order_predict_the_same(framework, parent_first, settings):
    head = {"CUES": {"FREQUENCY_BIAS": True}, "CONTEXT": {"KIND": "supervised"}}
    cfg = config_with(
        framework, "RCNN" if settings else "RPN", settings, PARENT_FIRST=parent_first, **head
    )
    old, new, _ = old_and_new(cfg, SHUFFLED)
    (theirs,), (ours,) = old([make_input()]), new([make_input()])
    assert len(theirs["relations"].pairs) > 5
    assert_close(ours["instances"].pred_boxes.tensor, theirs["instances"].pred_boxes.tensor)
    classes = torch.tensor(CLASSES)[ours["instances"].pred_classes]
    assert_close(classes, theirs["instances"].pred_classes)
    assert_close(ours["relations"].values, theirs["relations"].values[:, PREDICATES])


def test_new_names_start_afresh_and_are_listed(caplog):
    caplog.set_level("INFO")
    cfg = narrow_config(PARENT_FIRST=True, CUES={"FREQUENCY_BIAS": True})
    old, new, fresh = old_and_new(cfg, OTHER, torch.float16)
    assert (
        "1 of 2 classes (new: 'yak'), 2 of 3 predicates (new: 'under'), "
        "2 of 3 parents (new: 'below')" in caplog.text
    )
    assert "Not in" not in caplog.text
    sources = {  # The old row of each new one.
        "fine.cues.classifier.weight": [None, 2, 0, None, 5, 4, 6],
        "coarse.cues.classifier.bias": [None, 1, 0, 2],
        "fine.cues.embedding.weight": [None, 0, 3],
        "fine.branch.predictor.classes.weight": [None, 0, 3],
        "fine.branch.predictor.boxes.bias": [None] * 4 + [0, 1, 2, 3],
    }
    theirs, ours = old.relation_head.half().float().state_dict(), new.relation_head.state_dict()
    for name, rows in sources.items():
        start = fresh[f"relation_head.{name}"]
        wanted = [start[i] if row is None else theirs[name][row] for i, row in enumerate(rows)]
        assert ours[name].equal(torch.stack(wanted)), name
    table = ours["fine.bias.table"]
    assert table[1, 1, 1:].equal(theirs["fine.bias.table"][0, 0, [2, 0, 4]])
    assert table.count_nonzero() == 2 * 2 * 3  # The rest is as it started.


class OddBranch(Branch):
    """Its layers have names of its own, and one has rows in an order that nobody else knows."""

    def __init__(self, outputs):
        super().__init__()
        self.things, self.head = ObjectPredictor(8, outputs), torch.nn.Linear(8, outputs.width)
        self.table = torch.nn.Parameter(torch.randn(5, outputs.width))
        self.odd = torch.nn.Parameter(torch.randn(3 * outputs.width))

    def forward(self, objects, regions, graph):
        logits = self.head(objects[graph.pairs[:, 0]]) + self.table[0]
        return Reasoning(lambda rows: logits[rows], *self.things(objects, objects))


class Odd(Framework):
    @configurable
    def __init__(self, *, pair_sampler, pooled_size, norm):
        super().__init__(pair_sampler=pair_sampler, object_dim=8)
        self.encoder = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(pooled_size, 8))

    def build_branch(self, region_shape, outputs):
        return OddBranch(outputs)


def test_rows_follow_their_names_whatever_a_layer_is_called(monkeypatch, caplog):
    monkeypatch.setitem(FRAMEWORK_REGISTRY._obj_map, "Odd", Odd)
    old, new, fresh = old_and_new(narrow_config(FRAMEWORK="Odd"), SHUFFLED)
    (before,), (after,) = old([make_input()]), new([make_input()])
    assert_close(after["relations"].values, before["relations"].values[:, PREDICATES])
    assert new.relation_head.fine.branch.odd.equal(fresh["relation_head.fine.branch.odd"])
    assert "wholly or partly new: relation_head.fine" in caplog.text


def test_a_frozen_detector_cannot_learn_a_new_class():
    with pytest.raises(InputError, match="nothing for 'yak', and its roi_heads is frozen"):
        old_and_new(narrow_config(DETECTOR), OTHER)


def test_scoring_names_what_the_weights_lack_and_refuses_if_that_is_most(tmp_path, caplog):
    cfg = narrow_config(path="study/baseline.yaml")
    save_model(tmp_path / "cats.safetensors", make_model(cfg), cfg)
    cfg.OUTPUT_DIR, cfg.MODEL.WEIGHTS = str(tmp_path / "out"), str(tmp_path / "cats.safetensors")
    cfg.DATASETS.TEST, cfg.TEST.NUM_PICTURES = (str(tmp_path / "test.jsonl"),), 0
    theirs = Vocabulary(("cat", "mat"), ("on", "under"))

    def score(*predicates):
        relations = [(0, 1 + i, predicate) for i, predicate in enumerate(predicates)]
        graph = SceneGraph.build(theirs, "a", BOXES, [0, 1, 1, 1], relations)
        write_jsonl(tmp_path / "test.jsonl", [graph], theirs)
        return training.evaluate(cfg)

    with pytest.raises(InputError, match=r"cats\.safetensors is for another voc.* 2 of .*'under'"):
        score(0, 1, 1)
    assert not (tmp_path / "out").exists()
    assert score(0, 0, 1)
    assert "has no name for 1 of the 3 relations" in caplog.text


@pytest.mark.parametrize("tune", ["heads", "decoder"])
def test_a_tuned_detector_and_the_light_framework_carry_over_too(tune, tiny_hub):
    cfg = narrow_config(tiny_hub | {"MODEL.DETR.TUNE": tune}, "small/closed.yaml")
    cfg.MODEL.ROI_RELATION_HEAD.LIGHT.PAIRS = 10_000
    old, new, _ = old_and_new(cfg, SHUFFLED)
    features = old.features(make_input())
    theirs, ours = (x.source.detector.candidates(features)[1] for x in (old, new))
    assert_close(ours, theirs[..., CLASSES])
    given = make_input()
    theirs = old.inference(given, "predcls")["relations"]
    given["instances"].gt_classes = torch.tensor(CLASSES).argsort()[given["instances"].gt_classes]
    ours = new.inference(given, "predcls")["relations"]
    assert_close((ours.pairs, ours.values), (theirs.pairs, theirs.values[:, PREDICATES]))


def test_another_form_of_a_name_keeps_its_row_unless_the_name_itself_is_there():
    labels = respelled(LABELS, ("Hats", "cat", "cats", "yak"), ("sits on", "on"))
    assert labels.objects == ("cat", "mat", "Hats")
    assert labels.predicates == ("on", "sits on", "left of", "right of")
