"""From a detector's ranked list, which hedges, to the graph that a person wants to be told."""

from collections import Counter

import numpy as np

from hier_sgg.structures import SceneGraph, box_iou

from .repeats import CONFIDENT, first_of_each, merge_objects

SHARE_OF_BEST, LOWEST_SCORE = 0.1, 0.001  # Scores differ a hundredfold between models.
SAME_BOX = 0.6  # The IoU above which two objects are either related or one thing.


def default_floor(graph: SceneGraph, sure: float = 0.0) -> float:
    """The lowest triplet score to report. Where nothing is `sure`, it falls to a third of that."""
    best = float(graph.triplet_scores.max(initial=0))
    return max(SHARE_OF_BEST * best, LOWEST_SCORE, min(sure, best / 2), sure / 3)


def short_graph(
    graph: SceneGraph,
    min_score: float | None = None,
    sure: tuple[float, float] = (0.0, 0.0),
    ranked: SceneGraph | None = None,
) -> SceneGraph:
    """Each thing once, and the best relation between two things. `graph` is ranked, and stays so.

    Args:
        min_score: the lowest triplet score. Without one, guesses are left out too.
        sure: the scores from which the model's objects, and its triplets, are more than guesses.
        ranked: the same objects with the model's own relations, if `graph` has lost some.
    """
    distinct = merge_objects(graph) == np.arange(len(graph.labels))
    repeats = _second_names((ranked or graph).select_objects(distinct))
    graph = best_of_each_pair(graph.select_objects(distinct).select_objects(~repeats))
    if min_score is not None:
        return graph.select_relations(graph.triplet_scores >= min_score)
    graph = graph.select_objects(graph.scores >= sure[0])
    return graph.select_relations(_worth(graph) >= default_floor(graph, sure[1]))


def best_of_each_pair(graph: SceneGraph) -> SceneGraph:
    """The first relation between two objects, in either direction."""
    pairs = list(map(frozenset, graph.pairs.tolist()))
    return graph.select_relations(first_of_each(np.arange(len(pairs)), pairs))


def without_strays(graph: SceneGraph) -> SceneGraph:
    """An object in no relation stays if it is sure, and clear of better ones of its class."""
    better = (graph.labels[:, None] == graph.labels) & (graph.scores[:, None] < graph.scores)
    crowded = (better & (box_iou(graph.boxes[:, None], graph.boxes[None]) > 0.25)).any(1)
    keep = (graph.scores >= CONFIDENT) & ~crowded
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


def _worth(graph: SceneGraph) -> np.ndarray:
    """(R,) triplet scores, halved for each better one that says the same of a like object.

    A second shirt on one person, or a second wearer of one shirt, is mostly the model hedging.
    """
    said: Counter[tuple] = Counter()
    worth, names = graph.triplet_scores, graph.label_names
    for row, (subject, target) in enumerate(graph.pairs.tolist()):
        kinds = (subject, names[target]), (names[subject], target)
        worth[row] /= 2 ** min(sum(said[kind] for kind in kinds), 30)
        said.update(kinds)
    return worth
