"""Seeded simulations of a model whose true chances are known."""

import numpy as np
import pytest

from hier_sgg.hierarchy import Calibration, Hierarchy
from hier_sgg.hierarchy.answers import ScoredPairs, count_answers, measure_answers

NAMES = [f"{parent}{child}" for parent in "abcd" for child in range(3)]
HIERARCHY = Hierarchy(
    {name[0]: NAMES[i : i + 3] for i, name in enumerate(NAMES) if not i % 3}, NAMES
)
FLAT = Hierarchy({name: [name] for name in NAMES}, NAMES)


def simulate(images, seed, sharpness=1.0, copies=1):
    """Each image has `copies` of one pair, as when a crowd all wear the same."""
    rng = np.random.default_rng(seed)
    parents, children = rng.dirichlet([0.2] * 4, images), rng.dirichlet([0.6] * 3, (images, 4))
    chances = (parents[:, :, None] * children).reshape(images, -1)
    rows = np.arange(images).repeat(copies)
    return ScoredPairs((chances**sharpness)[rows], rng.multinomial(1, chances)[rows] > 0, rows)


def fit(pairs):
    return Calibration.fit(pairs.scores, pairs.truth, HIERARCHY, pairs.images)


@pytest.mark.parametrize("sharpness", [0.5, 1, 2.5])
def test_the_precision_is_within_two_points_of_the_confidence(sharpness):
    test, confidences = simulate(10_000, 99, sharpness), np.array([0.6, 0.7, 0.8, 0.85, 0.9])
    precisions = [
        [count_answers(test, HIERARCHY, calibration, c).precision for c in confidences]
        for calibration in (fit(simulate(2000, seed, sharpness)) for seed in range(6))
    ]
    assert (abs(np.mean(precisions, 0) - confidences) < 0.012).all()
    assert np.mean(abs(precisions - confidences) <= 0.02) >= 0.8


def test_parents_answer_twice_as_many_pairs():
    val, test = simulate(2000, 0), simulate(5000, 1)
    with_parents, without = (measure_answers(val, test, x, 0.85) for x in (HIERARCHY, FLAT))
    assert with_parents.answered > 2 * without.answered > 0
    assert with_parents.fine > 0


@pytest.mark.parametrize(("images", "copies"), [(10, 1), (60, 1), (150, 1), (60, 20), (1, 500)])
def test_few_pairs_err_on_the_safe_side(images, copies):
    test = simulate(4000, 99, 2.5)
    calibrations = [fit(simulate(images, seed, 2.5, copies)) for seed in range(30)]
    precisions = [count_answers(test, HIERARCHY, x, 0.8).precision for x in calibrations]
    assert np.mean(np.less(precisions, 0.78)) <= 0.2  # No answers, NaN, are safe too.


def test_copies_within_an_image_add_no_certainty():
    once, crowd = simulate(100, 0), simulate(100, 0, copies=20)
    apart = Calibration.fit(crowd.scores, crowd.truth, HIERARCHY)
    test = simulate(4000, 1)
    few, same, many = (
        count_answers(test, HIERARCHY, x, 0.8).answered for x in (fit(once), fit(crowd), apart)
    )
    assert same == pytest.approx(few, rel=0.03)
    assert same < 0.95 * many


def test_asking_for_more_adds_neither_an_answer_nor_a_predicate():
    thresholds = np.array(fit(simulate(300, 0)).thresholds)
    assert thresholds[0].tolist() == [0, 0]
    assert (np.diff(thresholds, axis=0) >= 0).all()
    assert (thresholds[:, 0] >= thresholds[:, 1]).all()
