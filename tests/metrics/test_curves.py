import numpy as np
import pytest

from hier_sgg.annotations import Dataset
from hier_sgg.metrics import GroundTruth
from hier_sgg.metrics.curves import TAUS, adjustment_curve, gain_over_adjustment, mean_recall_gain
from hier_sgg.structures import Candidates, SceneGraph, Vocabulary


def test_the_rare_predicate_takes_over_at_the_tau_that_the_counts_give():
    names, boxes = Vocabulary(("a",), ("common", "rare")), [[0, 0, 5, 5], [9, 9, 20, 20]]
    graphs = [SceneGraph.build(names, str(i), boxes, [0, 0], [(0, 1, i // 3)]) for i in range(4)]
    # Odds of 5 and of 2 against the rare one, which 100 ** τ overcomes at τ = 0.35 and 0.15.
    scores = np.array([[[0.5, 0.1]]] * 3 + [[[0.4, 0.2]]], np.float32)
    predictions = [
        (i, Candidates(graph.select_relations(slice(0)), np.array([[0, 1]]), scores[i]))
        for i, graph in enumerate(graphs)
    ]
    truth = GroundTruth(Dataset.from_graphs(graphs, names))
    curve = adjustment_curve(truth, predictions, [100, 1], "predcls")
    wanted = [[75, 50] if tau < 0.15 else [100, 100] if tau < 0.35 else [25, 50] for tau in TAUS]
    np.testing.assert_allclose(curve[0], wanted)
    assert curve[1:, 0, 0].std() > 5


def test_curves_are_compared_at_equal_recall():
    taus = np.array(TAUS)
    reference = np.tile(np.stack([60 - 10 * taus, 10 + 20 * taus], 1), (3, 1, 1))
    further_along = reference + np.array([-1, 2])  # The same line.
    assert mean_recall_gain(further_along, reference) == pytest.approx((0, 0, 0), abs=1e-9)
    assert mean_recall_gain(reference + np.array([1, 0]), reference) == pytest.approx((2, 2, 2))
    assert np.isnan(mean_recall_gain(reference - np.array([4, 0]), reference).value)


def test_a_method_is_compared_with_the_adjustment_that_costs_as_much_recall():
    taus = np.array(TAUS)
    reference = np.tile(np.stack([60 - 10 * taus, 10 + 20 * taus], 1), (3, 1, 1))
    assert gain_over_adjustment(reference + np.array([-4, 9]), reference) == pytest.approx([1] * 3)
    assert gain_over_adjustment(reference + np.array([1, 2]), reference) == pytest.approx([2] * 3)
    assert np.isnan(gain_over_adjustment(reference - np.array([9, 0]), reference).value)
