import numpy as np
import pytest
from tests.hierarchy.test_confidence import HIERARCHY, PREDICATES, simulate

from hier_sgg.hierarchy import Calibration, Hierarchy
from hier_sgg.hierarchy.answers import ScoredPairs, measure_answers


def plain_answers(pairs, calibration, confidence):
    """Whether each answer is right, by the rule as the docs state it."""
    best = pairs.scores.argmax(1)
    fine, parent = calibration.chances(pairs.scores, best, HIERARCHY)
    answers = []
    for p, k in enumerate(best):
        annotated = [name for name, true in zip(PREDICATES, pairs.truth[p], strict=True) if true]
        if fine[p] >= confidence:
            answers.append(PREDICATES[k] in annotated)
        elif parent[p] >= confidence:
            answers.append(
                HIERARCHY.parent_of(PREDICATES[k]) in map(HIERARCHY.parent_of, annotated)
            )
    return answers


@pytest.mark.parametrize("seed", range(3))
def test_agrees_with_the_plain_rule(seed):
    val, test = (ScoredPairs(*simulate(120, 2, s)) for s in (seed, seed + 10))
    calibration = Calibration.fit(val.scores, val.truth, HIERARCHY)
    _, thresholds = calibration.chances(val.scores, val.scores.argmax(1), HIERARCHY)
    lowest = min(t for t in thresholds if np.mean(plain_answers(val, calibration, t)) >= 0.8)
    expected = plain_answers(test, calibration, lowest)
    result = measure_answers(val, test, HIERARCHY, 0.8)
    assert (result.confidence, result.answered) == (lowest, len(expected))
    assert result.precision == pytest.approx(np.mean(expected))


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
    assert measure_answers(pairs, pairs, HIERARCHY, 0.1).answered == 1
