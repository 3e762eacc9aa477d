"""The ranked list of an image: predicates per pair, triplet NMS and the top-K cut.

Shape letters: B images, N objects, R relations, L listed triplets.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hier_sgg.structures import SceneGraph, box_iou, triplet_score

from .arrays import best_first, run_places, run_starts

NMS_POOL = 10_000  # F-Net hands this many triplets to NMS.


@dataclass(frozen=True)
class Ranking:
    """How an image's list is made. Equal scores go by subject, object, then predicate index.

    Attributes:
        top_k: the length of the list.
        predicates_per_pair: how many of its best predicates a pair offers. 1 is the graph
            constraint, and None is no limit.
        nms: drop a triplet if a better one that was kept has the same three labels, and both
            boxes overlap with an IoU above this.
        object_scores: rank by the product of three scores, not by the predicate's alone.
        annotated_only: rank only the pairs that have a relation in the ground truth.
    """

    top_k: int = 100
    predicates_per_pair: int | None = 1
    nms: float | None = None
    object_scores: bool = True
    annotated_only: bool = False

    def __post_init__(self) -> None:
        if self.top_k < 1 or (
            self.predicates_per_pair is not None and self.predicates_per_pair < 1
        ):
            raise ValueError(f"top_k and predicates_per_pair must be 1 or more: {self}")

    @property
    def pool(self) -> int:
        """How many of the best offers can have a bearing on the list."""
        return self.top_k if self.nms is None else max(NMS_POOL, self.top_k)


def joined_masks(graphs: Sequence[SceneGraph]) -> np.ndarray:
    """The RLEs of the graphs' objects end to end, with None where one has none."""
    masks = np.full(sum(len(graph.labels) for graph in graphs), None)
    start = 0
    for graph in graphs:
        if "mask" in graph.object_columns:
            masks[start : start + len(graph.labels)] = graph.object_columns["mask"]
        start += len(graph.labels)
    return masks


def _scores_or_order(graph: SceneGraph) -> np.ndarray:
    if (graph.predicate_scores != 1).any() or (graph.scores != 1).any():
        return graph.predicate_scores
    return 1 / np.arange(1, len(graph.predicates) + 1)


class Batch:
    """The predictions for several images with one vocabulary, joined into one graph.

    Relations are sorted by subject, object and predicate, so that any stable sort breaks ties
    in that order. Of a relation that is given twice, the better one stays. The relations of a
    graph without scores are given some that keep their order.

    Attributes:
        boxes, labels, scores: the N objects, as in `SceneGraph`.
        owners: (N,) each object's image, from 0 to B-1.
        images, subjects, objects, predicates, predicate_scores: the R relations.
        sources: (R,) where each is among the graphs' relations, end to end.
        annotated: (R,) bool, whether the ground truth relates the pair; None if not known.
        stepped: the parents that relations stepped back to. In `predicates`, they are numbered
            on from the vocabulary's last predicate.
    """

    def __init__(
        self, graphs: Sequence[SceneGraph], annotated: Sequence[np.ndarray] | None = None
    ) -> None:
        def joined(field: str, dtype: type) -> np.ndarray:
            return np.concatenate([getattr(graph, field) for graph in graphs], dtype=dtype)

        self.vocabulary, self._graphs = graphs[0].vocabulary, graphs
        self.boxes, self.scores = joined("boxes", np.float32), joined("scores", np.float32)
        self.labels = joined("labels", np.int64)
        sizes = np.array([len(graph.labels) for graph in graphs])
        self.owners = np.repeat(np.arange(len(graphs)), sizes)

        first = np.repeat(sizes.cumsum() - sizes, [len(graph.predicates) for graph in graphs])
        subjects, objects = joined("pairs", np.int64).T + first
        predicates, scores = joined("predicates", np.int64), joined("predicate_scores", np.float32)
        if (scores == 1).any():
            scores = np.concatenate([_scores_or_order(graph) for graph in graphs], dtype=np.float32)
        self.stepped: list[str] = []
        if (stepped := predicates < 0).any():
            parents = [g.parents[g.predicates < 0] for g in graphs if g.parents is not None]
            names, index = np.unique(np.concatenate(parents), return_inverse=True)
            self.stepped, predicates[stepped] = list(names), len(self.vocabulary.predicates) + index

        self._width = len(self.vocabulary.predicates) + len(self.stepped)
        keys = (subjects * len(self.labels) + objects) * self._width + predicates
        order = np.argsort(keys)
        distinct = np.flatnonzero(run_starts(keys[order]))
        self.predicate_scores = np.maximum.reduceat(scores[order], distinct)
        self.sources = order = order[distinct]
        self.subjects, self.objects = subjects[order], objects[order]
        self.predicates, self.images = predicates[order], self.owners[self.subjects]
        self.annotated = None if annotated is None else np.concatenate(annotated)[order]
        self._orders: dict[bool, np.ndarray] = {}

    @cached_property
    def masks(self) -> np.ndarray:
        """(N,) each object's RLE, or None."""
        return joined_masks(self._graphs)

    def ranking_scores(self, ranking: Ranking) -> np.ndarray:
        """(R,) float32."""
        if not ranking.object_scores:
            return self.predicate_scores
        ends = self.scores[self.subjects], self.scores[self.objects]
        return triplet_score(*ends, self.predicate_scores)

    def offers(self, ranking: Ranking) -> np.ndarray:
        """The relations that compete for the lists, image by image and best first."""
        if ranking.object_scores not in self._orders:
            scores = self.ranking_scores(ranking)
            self._orders[ranking.object_scores] = best_first(self.images, scores)
        order = self._orders[ranking.object_scores]
        if ranking.annotated_only:
            assert self.annotated is not None
            order = order[self.annotated[order]]
        if ranking.predicates_per_pair is not None:
            order = order[self._place_in_pair[order] < ranking.predicates_per_pair]
        return order[run_places(self.images[order]) < ranking.pool]

    def rank(self, ranking: Ranking) -> tuple[np.ndarray, np.ndarray]:
        """The images' lists end to end: (L,) relation indices, and (L,) places in their list."""
        order = self.offers(ranking)
        if ranking.nms is not None:
            order = order[self._survivors(order, ranking.nms, ranking.top_k)]
        places = run_places(self.images[order])
        listed = places < ranking.top_k
        return order[listed], places[listed]

    @cached_property
    def _place_in_pair(self) -> np.ndarray:
        """(R,) 0 for a pair's best predicate, 1 for its second, and so on."""
        pair = (run_starts(self.subjects) | run_starts(self.objects)).cumsum()
        places = np.empty_like(pair)
        places[best_first(pair, self.predicate_scores)] = run_places(pair)
        return places

    def _survivors(self, order: np.ndarray, threshold: float, top_k: int) -> np.ndarray:
        """Greedy triplet NMS as a mask over `order`, exact for each image's first `top_k` kept.

        Only triplets with the same labels can suppress each other. In each round, the best
        undecided triplet of every such group survives and suppresses those that it overlaps.
        """
        subjects, objects = self.subjects[order], self.objects[order]
        classes = len(self.vocabulary.objects) + 1  # One more for objects without a name.
        groups = (self.images[order] * classes + self.labels[subjects]) * classes
        groups = (groups + self.labels[objects]) * self._width + self.predicates[order]
        kept = np.zeros(len(order), bool)
        undecided = np.argsort(groups, kind="stable")
        for _ in range(top_k):
            if not len(undecided):
                break
            leads = run_starts(groups[undecided])
            kept[undecided[leads]] = True
            leaders = undecided[leads][leads.cumsum() - 1][~leads]
            undecided = undecided[~leads]
            close = np.arange(len(undecided))
            for end in (subjects, objects):
                boxes = (self.boxes.take(end[side[close]], axis=0) for side in (leaders, undecided))
                close = close[box_iou(*boxes) > threshold]
            undecided = np.delete(undecided, close)
        return kept
