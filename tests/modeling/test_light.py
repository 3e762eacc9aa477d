import pytest
import torch
from detectron2.structures import Boxes, Instances
from tests.helpers import (
    awkward_inputs,
    backward,
    make_input,
    make_model,
    narrow_config,
    random_boxes,
)
from tests.modeling.test_model import check_trains_and_predicts
from torch.testing import assert_close

from hier_sgg.modeling.frameworks.light import PairRanker

LIGHT = {"FRAMEWORK": "Light", "REGION_CONVS": 0, "FUSION": "none", "PARENT_FIRST": True}


@pytest.mark.parametrize("task", ["sgdet", "sgcls", "predcls"])
def test_awkward_images_alone_and_together(task):
    awkward = list(awkward_inputs().values())
    model = make_model(narrow_config(TASK=task, **LIGHT))
    check_trains_and_predicts(model, [*([x] for x in awkward), awkward])


def test_the_rankers_logits_are_their_formula():
    boxes = torch.tensor([[0.0, 0, 10, 10], [5, 0, 25, 10]])
    a, b = torch.randn(2, 2, 6)
    covered = a[0, :2] + b[1, :2]
    wanted = a[0, 2:] @ b[1, 2:] + covered[0] * 50 / 100 + covered[1] * 50 / 200
    assert_close(PairRanker.logits(boxes, a, b)[0, 1], wanted)


def test_pruning_keeps_the_best_ranked_pairs_and_their_scores(monkeypatch):
    inputs, ranks = make_input(), torch.randn(30, 30)
    boxes = Boxes(random_boxes(30, size=36.0))
    inputs["instances"] = Instances((48, 64), gt_boxes=boxes, gt_classes=torch.arange(30) % 3)
    monkeypatch.setattr(PairRanker, "logits", lambda *_: ranks)
    scored = []
    for pairs in (20, 1000):
        model = make_model(narrow_config(TASK="predcls", LIGHT={"PAIRS": pairs}, **LIGHT)).eval()
        relations = model([inputs])[0]["relations"]
        scored.append(
            dict(zip(map(tuple, relations.pairs.tolist()), relations.values, strict=True))
        )
    few, every = scored
    assert len(every) == 30 * 29
    assert set(few) == set(sorted(every, key=lambda pair: -ranks[pair])[:20])
    assert_close(few, {pair: every[pair] for pair in few})


def test_a_class_that_is_never_trained_on_stays_the_same_as_unknown():
    model = make_model(narrow_config(TASK="predcls", CUES={"UNKNOWN_RATE": 0.2}, **LIGHT))
    backward(model, [make_input(2, [(0, 1, 0)])])
    torch.optim.AdamW(model.parameters()).step()
    rows = model.relation_head.fine.cues.embedding.weight.any(1)
    assert rows.tolist() == [True, True, False, False]
