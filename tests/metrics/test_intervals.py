import numpy as np
import pytest
from tests.metrics.cases import BOX_PROTOCOLS, random_images, row_of_boxes, scored

from hier_sgg.metrics.intervals import Bootstrap


@pytest.mark.parametrize("protocol", BOX_PROTOCOLS)
def test_a_weight_is_as_good_as_that_many_copies(protocol):
    truths, candidates = random_images(0, 12)
    for i, table in enumerate(candidates):  # Copies have no order among tied scores.
        table.scores[:] = np.random.default_rng(i).random(table.scores.shape)
    weights = np.arange(12) % 3 + 1
    copies = np.repeat(np.arange(12), weights)
    expected = scored([truths[i] for i in copies], [candidates[i] for i in copies], protocol)
    weighted = scored(truths, candidates, protocol).figures(weights.astype(float))
    assert weighted == pytest.approx(expected.figures())


def test_intervals_have_the_binomial_width_and_differences_are_paired():
    truths = [row_of_boxes(["man", "horse"], [(0, "on", 1)], name=str(i)) for i in range(400)]
    bootstrap = Bootstrap([scored(truths, truths[:hit]) for hit in (200, 216)])
    half = 196 * np.sqrt(0.5 * 0.5 / 400)
    assert bootstrap.figures()["R@50"] == pytest.approx((50, 50 - half, 50 + half), abs=0.6)
    assert bootstrap.recall_by_predicate(0, 50)[0] == pytest.approx(bootstrap.figures()["R@50"])
    # Only 16 images differ, so the gain is clear although the two intervals overlap.
    half = 196 * np.sqrt(0.04 * 0.96 / 400)
    assert bootstrap.difference()["R@50"] == pytest.approx((4, 4 - half, 4 + half), abs=0.4)
