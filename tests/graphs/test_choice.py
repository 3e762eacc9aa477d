from itertools import permutations

import numpy as np
import pytest

from hier_sgg.graphs import choose_relations
from hier_sgg.hierarchy import Calibration, Hierarchy
from hier_sgg.structures import Candidates, SceneGraph, Vocabulary

NAMES = Vocabulary(("person",), ("on", "ride", "near"))
HIERARCHY = Hierarchy({"on": ["on", "ride"], "by": ["near"]}, NAMES.predicates)


def crowd(count, step=20):
    """People in a row, each 10 pixels wide, the surest first."""
    objects = SceneGraph.build(
        NAMES,
        "a.jpg",
        [[step * i, 0, step * i + 10, 10] for i in range(count)],
        [0] * count,
        scores=np.linspace(0.9, 0.8, count),
        object_columns={"track": range(count)},
    )
    pairs = np.array([*permutations(range(count), 2)], np.int64).reshape(-1, 2)
    scores = np.random.default_rng(0).dirichlet(np.ones(4), len(pairs))[:, :3]
    return Candidates(objects, pairs, scores.astype(np.float32))


@pytest.mark.parametrize("detected", [True, False])
@pytest.mark.parametrize(
    ("count", "options", "trimmed"),
    [
        (12, {"top_k": 100, "min_score": 0}, False),
        (12, {"top_k": 99, "min_score": 0}, True),
        (5, {"top_k": 20, "min_score": 0}, False),
        (5, {"top_k": 19, "min_score": 0}, True),
        (0, {"min_score": 0}, False),
        (12, {"top_k": 100}, True),
        (12, {"top_k": 100, "min_score": 0.01}, True),
        (12, {"top_k": 100, "min_score": 0, "confidence": 0.5}, True),
    ],
)
def test_all_but_the_full_ranked_list_is_trimmed(count, options, trimmed, detected):
    graph = choose_relations(
        crowd(count), HIERARCHY, detected=detected, calibration=Calibration(), **options
    )
    assert graph.trimmed is trimmed


def test_the_ranked_list_is_each_pairs_best_triplet_in_order():
    candidates = crowd(12)
    graph = choose_relations(candidates, HIERARCHY, detected=True, top_k=100, min_score=0)
    best = candidates.objects.scores[candidates.pairs].prod(1) * candidates.scores.max(1)
    assert graph.triplet_scores.tolist() == pytest.approx(sorted(best, reverse=True)[:100])


@pytest.mark.parametrize(("detected", "tracks"), [(True, [0]), (False, [0, 1, 2])])
def test_overlapping_objects_are_one_if_detected_and_all_stay_if_given(detected, tracks):
    graph = choose_relations(crowd(3, step=1), HIERARCHY, detected=detected)
    assert graph.object_columns["track"].tolist() == tracks
    assert graph.extras == ({} if detected else {"given_objects": True})
