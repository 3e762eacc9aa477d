"""From a detector's ranked list, which hedges, to the graph that a person wants to be told."""

import numpy as np

from hier_sgg.structures import SceneGraph, box_iou

from .repeats import CONFIDENT, merge_objects
from .telling import are_backdrops

SHARE_OF_BEST, LOWEST_SCORE = 0.1, 0.001  # Scores differ a hundredfold between models.
SAME_BOX = 0.6  # The IoU above which two objects are either related or one thing.


def default_floor(scores: np.ndarray, sure: float = 0.0) -> float:
    """The lowest of these scores to report. Where none is `sure`, the best needs a third."""
    best = float(scores.max(initial=0))
    return max(SHARE_OF_BEST * best, LOWEST_SCORE, min(sure, best), sure / 3)


def distinct_things(graph: SceneGraph, ranked: SceneGraph) -> SceneGraph:
    """Each thing once. `ranked` has the same objects, with all of the model's own relations."""
    distinct = merge_objects(graph) == np.arange(len(graph.labels))
    repeats = _second_names(ranked.select_objects(distinct))
    return graph.select_objects(distinct).select_objects(~repeats)


def without_strays(graph: SceneGraph) -> SceneGraph:
    """An object in no relation stays if it is sure, and clear of better ones of its class.

    A backdrop stays only behind something, since any blank image looks like a wall or the sky.
    """
    better = (graph.labels[:, None] == graph.labels) & (graph.scores[:, None] < graph.scores)
    crowded = (better & (box_iou(graph.boxes[:, None], graph.boxes[None]) > 0.25)).any(1)
    keep = (graph.scores >= CONFIDENT) & ~crowded
    keep &= (keep & ~are_backdrops(graph)).any() or len(graph.pairs) > 0
    keep[graph.pairs] = True
    return graph.select_objects(keep)


def _second_names(graph: SceneGraph) -> np.ndarray:
    """(N,) the objects that a better one's box stands for, as "street" does for "road".

    A pizza may fill its table's box too, but then the model sees a relation between them.
    """
    chances = np.zeros((len(graph.labels),) * 2)
    np.maximum.at(chances, tuple(graph.pairs.T), graph.predicate_scores)
    unrelated = np.maximum(chances, chances.T) < SHARE_OF_BEST * chances.max(initial=0)
    same_box = box_iou(graph.boxes[:, None], graph.boxes[None]) > SAME_BOX
    return (same_box & unrelated & (graph.scores[:, None] < graph.scores)).any(1)
