"""Which relations to tell a person, and in what order.

Each next relation is the one that is worth most: the chance that it is true, times how much its
kind of predicate says, times how much of the photo it speaks of that has not been spoken of yet.
"""

from functools import lru_cache

import numpy as np

from hier_sgg.hierarchy.lexicon import sense_of
from hier_sgg.hierarchy.specific import verb_of
from hier_sgg.structures import SceneGraph, box_areas
from hier_sgg.words.kinds import is_a

# What someone is doing says more than where a thing is, and that more than what is worn or had.
DOING, PLACE, ATTRIBUTE = 1.0, 0.5, 0.2
# They fill a photo without being its topic.
BACKDROPS = "sky", "ground", "water", "wall", "ceiling"
BACKDROP_PROMINENCE = 0.1
PARTS = "clothing", "bodypart", "vehiclepart", "glasses"

_is_a = lru_cache(maxsize=8192)(is_a)


def most_telling(graph: SceneGraph, limit: int, floor: float = 0.0) -> SceneGraph:
    """At most `limit` relations whose triplet scores reach `floor`, the most telling first.

    Two things get one relation, and a backdrop is the subject of one: the sky is above everything.
    A relation that repeats a told one is mostly the model hedging, and its score counts half. That
    is one with a like object, as a second shirt on one person, or a second place for its subject,
    as "on dirt" after "on grass".
    """
    chances, (subjects, targets) = graph.triplet_scores.astype(float), graph.pairs.T
    names, is_backdrop = graph.predicate_names, are_backdrops(graph)
    interest = np.array(list(map(_interest, names)))
    interest[_are(graph, PARTS)[graph.pairs].any(1)] = ATTRIBUTE  # "Shirt on person" too.
    untold, like = _prominence(graph.boxes, is_backdrop), graph.labels[graph.pairs]
    is_left, told = np.ones(len(chances), bool), list[int]()
    while len(told) < limit and (is_left := is_left & (chances >= floor)).any():
        worth = chances * interest * (untold[subjects] + untold[targets])
        told.append(row := int(np.where(is_left, worth, -1).argmax()))
        untold[graph.pairs[row]] /= 2
        is_left &= ~np.isin(graph.pairs, graph.pairs[row]).all(1)
        is_left &= ~(is_backdrop[subjects] & (subjects == subjects[row]))
        shares_an_end = (graph.pairs == graph.pairs[row]).any(1)
        repeats = shares_an_end & (like == like[row]).all(1)
        if not _is_having(names[row]):
            repeats |= (subjects == subjects[row]) & (graph.predicates == graph.predicates[row])
        chances[repeats] /= 2
    return graph.select_relations(np.array(told, np.int64))


def are_backdrops(graph: SceneGraph) -> np.ndarray:
    """(N,) bool."""
    return _are(graph, BACKDROPS)


def _prominence(boxes: np.ndarray, is_backdrop: np.ndarray) -> np.ndarray:
    """(N,) each box's side, as a share of the largest one's."""
    sides = np.sqrt(box_areas(boxes).clip(min=1e-12))
    return np.where(is_backdrop, BACKDROP_PROMINENCE, 1) * sides / sides.max(initial=0)


def _are(graph: SceneGraph, kinds: tuple[str, ...]) -> np.ndarray:
    """(N,) whether each object is of one of the kinds."""
    return np.array([_is_a(name, *kinds) for name in graph.label_names], bool)


@lru_cache(maxsize=4096)
def _interest(predicate: str) -> float:
    if _is_having(predicate) and sense_of(predicate).name != "holding":
        return ATTRIBUTE
    return DOING if verb_of(predicate) else PLACE


def _is_having(predicate: str) -> bool:
    """Such as "holding", "wearing" or "of". One can have several things, but is in one place."""
    return sense_of(predicate).family in ("owner", "owned")
