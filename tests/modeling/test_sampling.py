import math
from dataclasses import replace

import pytest
import torch
from detectron2.structures import Boxes, Instances
from torch.testing import assert_close

from hier_sgg.data import Relations
from hier_sgg.modeling.classifiers.parent_first import parent_first
from hier_sgg.modeling.geometry import NUM_PAIR_FEATURES, pair_features
from hier_sgg.modeling.losses import WeightedCrossEntropy
from hier_sgg.modeling.objects import Objects
from hier_sgg.modeling.pairs import PairSampler
from hier_sgg.modeling.relation.object_sampler import ObjectSampler

TRUTH = Instances(
    (100, 100),
    gt_boxes=Boxes(torch.tensor([[0.0, 0, 10, 10], [50, 50, 60, 60]])),
    gt_classes=torch.tensor([2, 0]),
)
# IoU 1 and 0.5 with the first box, 0.45 with it, 1 with the second, and 0.
BOXES = torch.tensor(
    [[0.0, 0, 10, 10], [0, 0, 10, 5], [0, 0, 10, 4.5], [50, 50, 60, 60], [80, 0, 90, 9]]
)


def sampled(labels=None):
    objects = Objects((100, 100), BOXES, torch.arange(5.0), labels)
    drawn = ObjectSampler(3, append_gt=False)(objects, TRUTH)
    return drawn[drawn.scores.argsort()]


def test_objects_between_the_thresholds_are_left_out():
    drawn = sampled()
    assert drawn.scores.tolist() == [0, 1, 3, 4]
    assert drawn.gt_index.tolist() == [0, 0, 1, -1]
    assert drawn.gt_labels.tolist() == [2, 2, 0, 3]


def test_a_detection_matches_only_its_own_class():
    assert sampled(torch.tensor([2, 1, 1, 0, 0])).gt_index.tolist() == [0, -1, -1, 1, -1]


@pytest.mark.parametrize("self_pairs", [False, True])
def test_pair_targets_follow_the_matches_and_share_out_repeated_annotations(self_pairs):
    relations = Relations(
        torch.tensor([[0, 1], [0, 1], [0, 1], [1, 1]]), torch.tensor([0, 0, 1, 1])
    )
    sampler, objects = PairSampler(2, self_pairs=self_pairs), sampled()
    targets = sampler.targets(objects, 2, relations)
    pairs = sampler(objects, targets)
    assert len({tuple(pair) for pair in pairs.tolist()}) == len(pairs) == (16 if self_pairs else 12)
    related = {(0, 2): [2 / 3, 1 / 3, 0], (1, 2): [2 / 3, 1 / 3, 0], (2, 2): [0.0, 1, 0]}
    wanted = [related.get(tuple(pair), [0.0, 0, 1]) for pair in pairs.tolist()]
    assert_close(targets[pairs], torch.tensor(wanted))


def test_the_pair_sample_keeps_to_its_size_and_its_share_of_positives():
    sampler, objects = (
        PairSampler(1, size=4, positive_fraction=0.25, foreground_only=True),
        sampled(),
    )
    targets = sampler.targets(objects, 2, Relations(torch.tensor([[0, 1]]), torch.tensor([0])))
    pairs = sampler(objects, targets)
    assert targets[pairs].sum(0).tolist() == [1, 3]
    assert pairs.max() < 3


def test_weighted_cross_entropy_equals_torchs():
    logits, labels = torch.randn(8, 3), torch.tensor([0, 1, 2, 2, 2, 2, 2, 2])
    ours = WeightedCrossEntropy([16, 1], 0.25, balance_background=True)
    wanted = torch.nn.functional.cross_entropy(logits, labels, torch.tensor([1, 2, 2 / 6]))
    assert_close(ours(logits, torch.eye(3)[labels]), wanted)


def test_geometry_of_empty_boxes_is_finite_and_does_not_depend_on_scale():
    boxes, size = (
        torch.tensor([[5.0, 5, 5, 5], [2, 3, 40, 50], [30, 8, 60, 20]]),
        torch.full((3, 2), 64.0),
    )
    features = pair_features(boxes, boxes.roll(-1, 0), size)
    assert features.shape == (3, NUM_PAIR_FEATURES)
    assert math.isfinite(features.sum())
    assert_close(pair_features(3 * boxes, 3 * boxes.roll(-1, 0), 3 * size)[1], features[1])


def test_parent_first_multiplies_the_parents_probability_by_the_predicates_within_it():
    torch.manual_seed(0)
    parents, logits = torch.tensor([1, 0, 1, 1, 2]), torch.randn(6, 5 + 3 + 1)
    logits[0, 1] = 500  # Far above the other families, which must not underflow.
    above = logits[:, 5:].softmax(1)
    wanted = torch.zeros(6, 6).index_copy(1, torch.tensor([5]), above[:, 3:])
    for parent in range(3):
        children = (parents == parent).nonzero()[:, 0]
        wanted[:, children] = above[:, parent, None] * logits[:, children].softmax(1)
    assert_close(parent_first(logits, parents).softmax(1), wanted)


def test_an_annotated_pair_is_stood_for_by_few_pairs_and_more_often_by_those_that_fit_well():
    relations = Relations(torch.tensor([[0, 1], [1, 0]]), torch.tensor([0, 0]))
    sampler, objects, with_the_better_box = PairSampler(1, per_relation=1), sampled(), 0
    targets = sampler.targets(objects, 2, relations)
    for seed in range(300):
        pairs = sampler(replace(objects, seed=seed), targets)
        related = pairs[targets.rows[*pairs.T] > 0]
        assert sorted(objects.gt_index[related].tolist()) == [[0, 1], [1, 0]]
        assert len(pairs) == 10  # The two others are not taught as unrelated.
        with_the_better_box += int((related == 0).sum())
    assert with_the_better_box / 600 == pytest.approx(1 / (1 + 0.5), abs=0.06)
