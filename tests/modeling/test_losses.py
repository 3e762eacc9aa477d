"""Losses against their formulas, written plainly."""

import math

import pytest
import torch
from tests.helpers import (
    DATA,
    backward,
    make_input,
    make_model,
    narrow_config,
    plain_iou,
    random_boxes,
)
from torch.testing import assert_close
from torchvision.ops import generalized_box_iou

from hier_sgg.modeling.sources.detr.detector import Target
from hier_sgg.modeling.sources.detr.proposer import Proposer
from hier_sgg.modeling.sources.detr.refiner import Refiner


def test_hgfls_loss_is_the_two_branches_cross_entropies_against_predicate_and_parent():
    weights = {"FINE_WEIGHT": 0.7, "COARSE_WEIGHT": 0.4}
    model = make_model(narrow_config(TASK="predcls", LOSS=weights))
    relations, seen = {(0, 1): 1, (2, 0): 3}, {}
    for name in "fine", "coarse":
        level = getattr(model.relation_head, name)
        level.cues.classifier.weight.data *= 100

        def spy(reasoning, graph, labels, rows, name=name, terms=level.terms):
            seen[name], seen["graph"] = terms(reasoning, graph, labels, rows), graph
            return seen[name]

        level.terms = spy
    losses = backward(model, [make_input(relations=[(*k, v) for k, v in relations.items()])])

    pairs = seen["graph"].field("gt_index")[seen["graph"].pairs].tolist()
    assert len(pairs) == 12
    predicates = [relations.get(tuple(pair), 4) for pair in pairs]
    parents = [[*DATA["PARENT_INDEX"], 2][predicate] for predicate in predicates]
    for name, key, classes in (
        ("fine", "loss_predicate", predicates),
        ("coarse", "loss_parent", parents),
    ):
        rows = zip(seen[name].total.tolist(), classes, strict=True)
        errors = [math.log(sum(map(math.exp, logits))) - logits[true] for logits, true in rows]
        expected = weights[f"{name.upper()}_WEIGHT"] * sum(errors) / len(errors)
        assert losses[key].item() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("parent_first", [False, True])
def test_a_word_that_a_set_lacks_gets_no_gradient_from_it(parent_first):
    model = make_model(narrow_config(TASK="sgcls", PARENT_FIRST=parent_first))
    known = {"known_predicates": [True, True, False, False], "known_classes": [True, True, False]}
    inputs = make_input(2, [(0, 1, 1)])
    backward(model, [inputs | {key: torch.tensor(mask) for key, mask in known.items()}])
    head = model.relation_head
    assert head.fine.cues.classifier.bias.grad[:4].bool().tolist() == known["known_predicates"]
    assert head.coarse.cues.classifier.bias.grad.bool().tolist() == [True, False, True]
    assert (
        head.fine.branch.predictor.classes.bias.grad[:3].bool().tolist() == known["known_classes"]
    )


def implied_targets(error, logits):
    """Binary cross-entropy's gradient is the sigmoid minus the target."""
    return logits.detach().sigmoid() - torch.autograd.grad(error, logits)[0]


def test_the_refiner_asks_for_a_score_that_grows_with_the_overlap_and_only_of_that_class():
    truth = torch.tensor([[0.2, 0.2, 0.6, 0.6]])
    boxes = truth + torch.linspace(0, 0.4, 21)[:, None] * torch.tensor([1, 0, 1, 0])
    logits = torch.randn(21, 3, requires_grad=True)
    error, _ = Refiner.errors(boxes, boxes, logits, Target(truth, torch.tensor([1])))
    targets = implied_targets(error, logits)
    assert_close(targets[:, [0, 2]], torch.zeros(21, 2))
    assert_close(targets[[0, -1], 1], torch.tensor([1.0, 0]))
    assert (targets[:, 1].diff() <= 1e-6).all()
    at_half = min(range(21), key=lambda i: abs(plain_iou(boxes[i], truth[0]) - 0.5))
    assert 0.1 < targets[at_half, 1] < 0.9


def test_the_refiners_box_error_counts_each_object_once_however_many_boxes_are_near_it():
    truth = torch.tensor([[0.1, 0.1, 0.4, 0.4], [0.6, 0.6, 0.9, 0.9]])
    before = torch.cat([truth[[0, 0, 0, 1]], torch.tensor([[0.0, 0.8, 0.1, 0.9]])])
    after = before + 0.03 * torch.rand(5, 4, generator=torch.Generator().manual_seed(0))
    _, error = Refiner.errors(before, after, torch.zeros(5, 2), Target(truth, torch.tensor([0, 1])))
    misses = 1 - generalized_box_iou(after, truth)
    assert_close(error, misses[:3, 0].mean() + misses[3, 1])


def test_the_proposer_teaches_the_cells_within_an_object_and_most_the_one_that_fits_it():
    proposer, truth = Proposer(8, 4, 3), torch.tensor([[0.25, 0.25, 0.75, 0.75]])
    boxes, best = random_boxes(64, size=0.8) / 4, 3 * 8 + 3
    boxes[best] = truth[0] + 0.01
    logits = torch.zeros(64, 3, requires_grad=True)
    error, box_error = proposer.errors(boxes, logits, Target(truth, torch.tensor([2])))
    targets = implied_targets(error, logits)
    inside = ((proposer.cells > 0.25) & (proposer.cells < 0.75)).all(1)
    assert not targets[:, :2].any()
    assert not targets[~inside].any()
    assert targets[best, 2] == pytest.approx(plain_iou(boxes[best], truth[0]), abs=1e-5)
    assert targets[:, 2].argmax() == best
    misses = 1 - generalized_box_iou(boxes, truth)[:, 0]
    assert_close(box_error, (targets[:, 2] * misses).sum(), atol=1e-5, rtol=1e-3)


def test_without_objects_every_known_class_is_background_and_the_rest_are_left_alone():
    logits, boxes = torch.randn(64, 3, requires_grad=True), random_boxes(64)
    nothing = Target(torch.zeros(0, 4), torch.zeros(0).long(), torch.tensor([True, False, True]))
    expected = -torch.log(1 - logits[:, [0, 2]].sigmoid()).sum()
    for errors in (
        Proposer(8, 4, 3).errors(boxes, logits, nothing),
        Refiner.errors(boxes, boxes, logits, nothing),
    ):
        assert_close(errors, (expected, torch.tensor(0.0)))
