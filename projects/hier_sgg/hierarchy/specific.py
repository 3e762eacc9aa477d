"""Stepping down from a general word to the verb that the photo supports: "on" to "riding".

A general word is no rival of the verbs under its parent. Whoever writes "on" says that the parent
holds, and leaves open whether someone sits, stands or rides. Shape letters: R relations,
K predicates.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from hier_sgg.structures import Candidates, SceneGraph
from hier_sgg.words.spelling import FILLERS, PREPOSITIONS

from .lexicon import english_senses, stem
from .names import words_of
from .tree import Hierarchy, pair_scores

SUPPORT = 0.4  # The share of its parent's probability from which a verb is said.
_NO_VERBS = PREPOSITIONS | {
    *("left", "right", "top", "adjacent", "part", "close", "and", "far", "away", "opposite"),
    *("nearby", "ahead", "parallel", "perpendicular", "same", "similar"),
}


def verb_of(predicate: str) -> str:
    """The stem of the verb that an English predicate begins with, or ""."""
    words = words_of(predicate)
    first = next((word for word in words if word not in FILLERS), "")
    return "" if first in _NO_VERBS or "than" in words else stem(first)


def word_chances(scores: np.ndarray, hierarchy: Hierarchy, verb_rate: float = 1.0) -> np.ndarray:
    """(R, K) chances that each word is true, from the (R, K) chances that it is the label.

    A verb counts in all its forms, as "running in" and "running through", and for the times that
    it went unnamed. A general word counts the verbs under its parent.

    Args:
        verb_rate: how often the model's training labels name the verb where there is one.
    """
    verbs, is_verb = _verbs(hierarchy)
    parents, named = hierarchy.parent_index, scores * is_verb
    totals, of_verbs = (hierarchy.parent_probabilities(x)[:, parents] for x in (scores, named))
    gain = np.minimum(1 / verb_rate, totals / of_verbs.clip(1e-12))
    return np.where(is_verb, (named @ verbs) @ verbs.T * gain, scores + of_verbs).clip(max=1)


def step_down(
    graph: SceneGraph, candidates: Candidates, hierarchy: Hierarchy, verb_rate: float = 1.0
) -> SceneGraph:
    """Give each relation the best verb under its parent if that has SUPPORT, else a general word.

    `graph` is ranked from `candidates`, with one predicate a pair. So is the result, whose scores
    are `word_chances`.
    """
    if not len(graph.pairs):
        return graph
    scores, parents = pair_scores(graph, candidates), hierarchy.parent_index
    chances, is_verb = word_chances(scores, hierarchy, verb_rate), _verbs(hierarchy)[1]
    is_sibling = parents == parents[graph.predicates, None]
    is_supported = chances >= SUPPORT * (scores * is_sibling).sum(1, keepdims=True)
    tiers = is_sibling * np.where(is_verb, np.where(is_supported, 3, 1), 2)
    best = chances * (tiers == tiers.max(1, keepdims=True))
    predicates = np.where(best == best.max(1, keepdims=True), scores * is_sibling, -1).argmax(1)
    own = chances[np.arange(len(chances)), predicates].astype(np.float32)
    graph = replace(graph, predicates=predicates, predicate_scores=own)
    return graph.select_relations(graph.rank_order())


def as_true(graph: SceneGraph, label_rate: float = 1.0) -> SceneGraph:
    """With the chances that its relations are true, for the chances that they are labelled.

    Annotators list a small part of what is true. A true relation is taken to be one that at least
    one of 1 / `label_rate` of them would list.
    """
    if label_rate == 1:
        return graph

    def raised(scores: np.ndarray) -> np.ndarray:
        return 1 - (1 - scores) ** np.float32(1 / label_rate)

    parents = None if graph.parent_scores is None else raised(graph.parent_scores)
    return replace(graph, predicate_scores=raised(graph.predicate_scores), parent_scores=parents)


@lru_cache(maxsize=8)
def _verbs(hierarchy: Hierarchy) -> tuple[np.ndarray, np.ndarray]:
    """(K, V) one-hot, each predicate's verb within its parent, and (K,) whether it has one."""
    is_english = bool(english_senses(hierarchy.predicates))
    verbs = [verb_of(name) if is_english else "" for name in hierarchy.predicates]
    keys = [f"{parent} {verb}" for parent, verb in zip(hierarchy.parent_index, verbs, strict=True)]
    _, columns = np.unique(keys, return_inverse=True)
    one_hot = columns[:, None] == np.arange(columns.max(initial=0) + 1)
    return one_hot.astype(np.float32), np.array(verbs) != ""
