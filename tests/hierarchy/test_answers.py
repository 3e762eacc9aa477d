import numpy as np
import pytest
from tests.hierarchy.test_confidence import HIERARCHY, PREDICATES, simulate, stepped

from hier_sgg.hierarchy import Calibration, Hierarchy
from hier_sgg.hierarchy.answers import ScoredPairs, measure_answers


@pytest.mark.parametrize("confidence", [0.6, 0.8])
def test_it_counts_what_step_back_answers(confidence):
    val, test = (ScoredPairs(*simulate(count, 2, seed=count)) for count in (1000, 120))
    graph = stepped(test.scores, confidence, Calibration.fit(val.scores, val.truth, HIERARCHY))
    right = []
    for (_, end), name, row in zip(
        graph.pairs, graph.predicate_names, graph.predicates, strict=True
    ):
        annotated = PREDICATES[test.truth[end - 1].argmax()]
        right.append(name == (annotated if row >= 0 else HIERARCHY.parent_of(annotated)))
    result = measure_answers(val, test, HIERARCHY, confidence)
    assert (result.answered, result.fine) == (len(right), (graph.predicates >= 0).sum())
    assert result.precision == pytest.approx(np.mean(right))


def test_a_parent_of_everything_answers_all_and_says_nothing():
    pairs = ScoredPairs(
        np.tile([0.3, 0.25, 0.25, 0.2, 0], (40, 1)), np.eye(5, dtype=bool)[[0, 1, 2, 3] * 10]
    )
    vague = measure_answers(pairs, pairs, Hierarchy({"any": PREDICATES}, PREDICATES))
    assert (vague.answered, vague.fine, vague.bits) == (40, 0, 0)
    assert measure_answers(pairs, pairs, HIERARCHY).answered == 0
    perfect = ScoredPairs(pairs.truth.astype(float), pairs.truth)
    assert measure_answers(perfect, perfect, HIERARCHY).bits == pytest.approx(2)


def test_a_pair_without_scores_is_never_answered():
    scores = np.array([[0, 0.5, 0, 0, 0.25], [0] * 5], np.float32)
    pairs = ScoredPairs(scores, np.array([[1, 1, 0, 0, 0], [1, 0, 0, 0, 0]], bool))
    assert measure_answers(pairs, pairs, HIERARCHY, 0).answered == 1
