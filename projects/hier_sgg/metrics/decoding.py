"""From a model's P×K table of scores to ranked lists, without sorting the table.

A cell is one pair's score for one predicate, numbered `pair * K + predicate`.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from hier_sgg.errors import InputError
from hier_sgg.structures import Candidates, SceneGraph, triplet_score

from .arrays import largest
from .protocols import Protocol, saved_rankings
from .ranking import Batch, Ranking


def rank_triplets(
    candidates: Candidates,
    *,
    top_k: int,
    predicates_per_pair: int | None = 1,
    nms: float | None = None,
) -> SceneGraph:
    """The best `top_k` triplets, best first, with all the objects. `Ranking` has the rules."""
    ranking = Ranking(top_k, predicates_per_pair, nms)
    table = _Table(candidates)
    cells = table.read(ranking)
    return table.graph(cells[Batch([table.graph(cells)]).rank(ranking)[0]])


def shortlist(
    candidates: Candidates, rankings: Iterable[Ranking], annotated: np.ndarray | None = None
) -> SceneGraph:
    """The triplets that these rankings read, best first. They give the same lists as the table.

    Args:
        annotated: (P,) bool, the pairs that the ground truth relates, if a ranking needs them.
    """
    table = _Table(candidates, annotated)
    graph = table.graph(np.unique(np.concatenate([table.read(ranking) for ranking in rankings])))
    return graph.select_relations(graph.rank_order())


def score_floor(candidates: Candidates, protocols: Iterable[str | Protocol]) -> float:
    """The score below which no further triplet could enter an SGDet list of these protocols.

    It is 0 while a list has room. Pairs whose subject × object score is below it need no scoring.
    Under triplet NMS, a new triplet can suppress several old ones and so lower the floor: stop
    only on a floor that was computed from all the pairs scored so far.
    """
    table = _Table(candidates)
    floor = np.inf
    for ranking in saved_rankings(protocols, "sgdet"):
        graph = table.graph(table.read(ranking))
        full = len(graph.predicates) == ranking.pool
        if not full and len(Batch([graph]).rank(ranking)[0]) < ranking.top_k:
            return 0.0
        floor = min(floor, float(graph.triplet_scores.min()))
    return floor


class _Table:
    """An image's candidates. Cells are returned sorted by subject, object and predicate."""

    def __init__(self, candidates: Candidates, annotated: np.ndarray | None = None) -> None:
        self.objects, self.pairs = candidates.objects, candidates.pairs.astype(np.int64, copy=False)
        self.width = max(candidates.scores.shape[1], 1)  # A mere detector may know no predicate.
        self.scores = np.ascontiguousarray(candidates.scores, np.float32).reshape(-1, self.width)
        subjects, objects = self.pairs.T
        self.rows = np.argsort(subjects * len(self.objects.labels) + objects, kind="stable")
        self.annotated = None if annotated is None else annotated[self.rows]
        # Along short rows, `argmax` is faster than `max`. Both pick a NaN.
        self.best = self.scores.ravel()[self.rows * self.width + self.scores.argmax(1)[self.rows]]
        self.ends = (
            self.objects.scores[subjects[self.rows]],
            self.objects.scores[objects[self.rows]],
        )
        if not (np.isfinite(self.best).all() and np.isfinite(self.objects.scores).all()):
            raise InputError(f"{self.objects.file_name}: the model gave a NaN or an infinite score")

    def graph(self, cells: np.ndarray) -> SceneGraph:
        rows, predicates = np.divmod(cells, self.width)
        scores = self.scores.ravel()[cells]
        return replace(
            self.objects, pairs=self.pairs[rows], predicates=predicates, predicate_scores=scores
        )

    def read(self, ranking: Ranking) -> np.ndarray:
        """The cells on offer down to the list's last triplet, those that NMS drops included."""
        if ranking.nms is None:
            return self._best_offers(ranking, ranking.top_k)
        count = ranking.top_k
        while True:
            count = min(5 * count, ranking.pool)
            cells = self._best_offers(ranking, count)
            batch = Batch([self.graph(cells)], [np.ones(len(cells), bool)])
            listed, _ = batch.rank(ranking)
            if len(listed) == ranking.top_k:
                offers = batch.offers(ranking)
                return cells[np.sort(offers[: np.argmax(offers == listed[-1]) + 1])]
            if len(cells) < count or count == ranking.pool:
                return cells

    def _best_offers(self, ranking: Ranking, count: int) -> np.ndarray:
        """The best `count` offers all come from the `count` pairs with the best single offer."""

        def scores(which: np.ndarray | slice, predicate_scores: np.ndarray) -> np.ndarray:
            if not ranking.object_scores:
                return predicate_scores
            return triplet_score(self.ends[0][which], self.ends[1][which], predicate_scores)

        best = scores(slice(None), self.best)
        if ranking.annotated_only:
            assert self.annotated is not None
            chosen = np.flatnonzero(self.annotated)
            chosen = chosen[largest(best[chosen], count)]
        else:
            chosen = np.flatnonzero(largest(best, count))
        block = self.scores.take(self.rows[chosen], axis=0)
        offers = np.flatnonzero(largest(block, ranking.predicates_per_pair))
        offers = offers[largest(scores(chosen[offers // self.width], block.ravel()[offers]), count)]
        return self.rows[chosen[offers // self.width]] * self.width + offers % self.width
