from dataclasses import replace

import numpy as np
import pytest
from tests.metrics import plain
from tests.metrics.cases import every_triplet, random_boxes, random_images

from hier_sgg.errors import InputError
from hier_sgg.metrics import PROTOCOLS, rank_triplets, ranking, score_floor, shortlist
from hier_sgg.metrics.protocols import saved_rankings
from hier_sgg.structures import Candidates, SceneGraph, Vocabulary


def rows(graph):
    return [
        (s, o, p) for (s, o), p in zip(graph.pairs.tolist(), graph.predicates.tolist(), strict=True)
    ]


def crowd(seed, count=30):
    """Many overlapping objects of few classes, with peaked scores."""
    rng = np.random.default_rng(seed)
    vocabulary = Vocabulary(tuple("abc"), tuple(f"p{i}" for i in range(14)))
    boxes, labels = random_boxes(rng, count), rng.integers(0, 3, count)
    objects = SceneGraph.build(vocabulary, "a.jpg", boxes, labels, scores=rng.random(count) ** 4)
    pairs = np.argwhere(~np.eye(count, dtype=bool))
    return Candidates(objects, pairs, rng.dirichlet([0.2] * 14, len(pairs)).astype(np.float32))


@pytest.mark.parametrize("nms", [None, 0.4])
@pytest.mark.parametrize("per_pair", [1, 3, None])
def test_the_list_is_the_plain_one(per_pair, nms):
    for candidates in random_images(1, 30)[1]:
        expected = [t[:3] for t in plain.rank(every_triplet(candidates), per_pair, nms)]
        for top_k in (1, 7, 1000):
            graph = rank_triplets(candidates, top_k=top_k, predicates_per_pair=per_pair, nms=nms)
            assert rows(graph) == expected[:top_k]
            assert np.array_equal(graph.boxes, candidates.objects.boxes)


def test_nms_sees_only_its_pool(monkeypatch):
    monkeypatch.setattr(ranking, "NMS_POOL", 60)
    candidates = crowd(0, 12)
    expected = plain.rank(every_triplet(candidates), 10, 0.1, pool=60)
    assert len(expected) < 50 < len(plain.rank(every_triplet(candidates), 10, 0.1))
    graph = rank_triplets(candidates, top_k=50, predicates_per_pair=10, nms=0.1)
    assert rows(graph) == [t[:3] for t in expected]


def test_equal_scores_go_by_subject_object_and_predicate():
    candidates = crowd(0, 3)
    objects = replace(candidates.objects, scores=np.ones(3, np.float32))
    tied = Candidates(objects, candidates.pairs[::-1], np.full_like(candidates.scores, 0.05))
    graph = rank_triplets(tied, top_k=5, predicates_per_pair=2)
    assert rows(graph) == [(0, 1, 0), (0, 1, 1), (0, 2, 0), (0, 2, 1), (1, 0, 0)]


def test_a_nan_is_refused():
    candidates = crowd(0, 4)
    candidates.scores[5, 3] = np.nan
    with pytest.raises(InputError, match=r"a\.jpg.*NaN"):
        rank_triplets(candidates, top_k=1)


def test_the_shortlist_holds_what_is_read_and_no_more():
    candidates = crowd(2, 20)
    whole = every_triplet(candidates)
    offers = plain.rank(whole, 10)
    last = plain.rank(whole, 10, 0.4, pool=1500)[99]
    lists = (
        plain.rank(whole, 1)[:100],
        plain.rank(whole, None)[:100],
        offers[: offers.index(last) + 1],
    )
    saved = shortlist(candidates, saved_rankings(["vg150", "fnet"], "sgdet"))
    assert sorted(rows(saved)) == sorted({t[:3] for listed in lists for t in listed})


@pytest.mark.parametrize("protocols", [["vg150"], ["fnet"], list(PROTOCOLS)])
@pytest.mark.parametrize("seed", range(3))
def test_stopping_at_the_floor_changes_nothing(protocols, seed):
    candidates = crowd(seed)
    bounds = candidates.objects.scores[candidates.pairs].prod(axis=1)
    order = np.argsort(-bounds)
    for done in range(0, len(order), 25):
        part = Candidates(
            candidates.objects, candidates.pairs[order[:done]], candidates.scores[order[:done]]
        )
        floor = score_floor(part, protocols)
        assert done >= 100 or floor == 0
        if bounds[order[done]] < floor:
            break
    assert done < 0.7 * len(order)
    rankings = saved_rankings(protocols, "sgdet")
    assert rows(shortlist(part, rankings)) == rows(shortlist(candidates, rankings))
    assert floor == shortlist(candidates, rankings).triplet_scores.min()
