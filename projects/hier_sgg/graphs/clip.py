"""From all that a model scored in each frame of a clip to graphs that are steady through it.

Shape letters: N objects, P ordered pairs, K predicates.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from hier_sgg.errors import InputError
from hier_sgg.hierarchy import Hierarchy
from hier_sgg.hierarchy.specific import as_true, word_chances
from hier_sgg.hierarchy.tree import pair_scores
from hier_sgg.structures import Candidates, SceneGraph, renumber_pairs

from .choice import choose_relations
from .repeats import merge_objects
from .short_graph import LOWEST_SCORE
from .track_names import TrackNames
from .tracks import Track, Tracker

SMOOTHING = 0.5  # Seconds, in which a frame's weight in a relation's score falls to 1/e.
HOLD = 2.0  # What is reported keeps its best score until its present one is this many times lower.
_ROW = "row among the candidates"

Key = Track | int  # An object's track: ours, or the number that it was given.


class Clip:
    """`choose_relations` for the frames of one clip, in order of time.

    Each object gets a track, and each relation's score is its mean over the last moments. The
    short graph also holds on to what it has reported, so that nothing flickers at a threshold.

    Args:
        last_given: as in `TrackNames`.
    """

    def __init__(self, last_given: int | None = None) -> None:
        self._tracker, self._names = Tracker(), TrackNames(last_given)
        self._time: float | None = None
        self._means = _PairMeans()
        self._held_objects: dict[Key, float] = {}
        self._held_relations: dict[tuple[Key, Key], tuple[int, float]] = {}

    def choose(
        self,
        time: float,
        pixels: np.ndarray | None,
        candidates: Candidates,
        hierarchy: Hierarchy,
        *,
        detected: bool,
        min_score: float | None = None,
        confidence: float | None = None,
        **options: Any,
    ) -> SceneGraph:
        """The next frame's graph. With a `min_score` of 0 it is the frame's own, with tracks.

        Args:
            time: the frame's, in seconds.
            pixels: the (H, W, 3) uint8 RGB frame at any scale, if there is one.
            candidates, hierarchy, detected, options: as in `choose_relations`.
        """
        if not np.isfinite(time) or (self._time is not None and time < self._time):
            raise InputError(f"a clip's times must rise, but {time} comes after {self._time}")
        seconds, self._time = np.inf if self._time is None else time - self._time, time
        options |= {"detected": detected, "min_score": min_score, "confidence": confidence}
        if min_score == 0:
            graph = choose_relations(candidates, hierarchy, **options)
            keys = self._follow(graph, time, pixels, renames=False)
        else:
            if detected:
                owners = merge_objects(candidates.objects)
                candidates = _among(candidates, owners == np.arange(len(owners)))
            keys = self._follow(candidates.objects, time, pixels, renames=detected)
            candidates = self._smoothed(candidates, keys, seconds)
            if min_score is None and confidence is None:
                graph, rows = self._choose_and_hold(candidates, keys, hierarchy, options)
            else:
                graph, rows = _choose(candidates, hierarchy, options)
            keys = [keys[row] for row in rows]
        return self._names.apply(graph, [key if isinstance(key, Track) else None for key in keys])

    def _follow(
        self, objects: SceneGraph, time: float, pixels: np.ndarray | None, renames: bool
    ) -> list[Key]:
        given = objects.tracks
        free = objects.select_objects(np.array([number is None for number in given], bool))
        tracks = iter(self._tracker.update(free, time, pixels, renames=renames))
        return [next(tracks) if number is None else number for number in given]

    def _smoothed(self, candidates: Candidates, keys: list[Key], seconds: float) -> Candidates:
        """With each object under its track's name, and each pair's mean probabilities."""
        objects, labels = candidates.objects, candidates.objects.labels.copy()
        for row, key in enumerate(keys):
            if isinstance(key, Track):
                labels[row] = objects.vocabulary.object_index.get(key.label, -1)
        pairs = [(keys[a], keys[b]) for a, b in candidates.pairs.tolist()]
        means = self._means.update(pairs, candidates.scores, seconds)
        return Candidates(replace(objects, labels=labels), candidates.pairs, means)

    def _choose_and_hold(
        self, candidates: Candidates, keys: list[Key], hierarchy: Hierarchy, options: dict[str, Any]
    ) -> tuple[SceneGraph, np.ndarray]:
        """Chooses by the held scores, and reports the present ones."""
        objects, chances = candidates.objects, candidates.scores.copy()
        best = np.array([self._held_objects.get(key, 0) for key in keys], np.float32)
        scores = _held(objects.scores, best)
        for row, (a, b) in enumerate(candidates.pairs.tolist()):
            if held := self._held_relations.get((keys[a], keys[b])):
                chances[row, held[0]] = _held(chances[row, held[0]], held[1])
        favoured = Candidates(replace(objects, scores=scores), candidates.pairs, chances)
        graph, rows = _choose(favoured, hierarchy, options)

        ends = [keys[row] for row in rows]
        self._held_objects = dict(zip(ends, graph.scores.tolist(), strict=True))
        is_chosen, own = np.isin(np.arange(len(keys)), rows), np.arange(len(graph.pairs))
        as_label = pair_scores(graph, _among(favoured, is_chosen))[own, graph.predicates]
        relations = zip(graph.pairs, graph.predicates, as_label, strict=True)
        self._held_relations = {(ends[a], ends[b]): (k, score) for (a, b), k, score in relations}

        present = _among(candidates, is_chosen)
        chances = word_chances(pair_scores(graph, present), hierarchy, options.get("verb_rate", 1))
        chances = chances[own, graph.predicates].astype(np.float32)
        graph = replace(graph, scores=present.objects.scores, predicate_scores=chances)
        return as_true(hierarchy.add_parents(graph, present), options.get("label_rate", 1)), rows


class _PairMeans:
    """Each pair's predicate probabilities, averaged over time. A frame without the pair gives 0."""

    def __init__(self) -> None:
        self._rows: dict[tuple[Key, Key], int] = {}
        self._means = np.zeros((0, 0), np.float32)

    def update(
        self, pairs: list[tuple[Key, Key]], scores: np.ndarray, seconds: float
    ) -> np.ndarray:
        """Take in (P, K) probabilities, `seconds` after the last, and return those pairs' means."""
        share = float(np.exp(-seconds / SMOOTHING))  # Of the past.
        past, means = share * self._means, (1 - share) * scores
        rows = np.array([self._rows.pop(pair, -1) for pair in pairs], np.int64)
        if not len(past):
            past = past.reshape(0, scores.shape[1])
        means[rows >= 0] += past[rows[rows >= 0]]
        matters = past.max(1, initial=0) >= LOWEST_SCORE
        absent = {pair: row for pair, row in self._rows.items() if matters[row]}
        self._rows = {pair: row for row, pair in enumerate([*pairs, *absent])}
        self._means = np.vstack([means, past[list(absent.values())]])
        return means


def _held(present: Any, best: Any) -> Any:
    return np.clip(best, present, HOLD * present)


def _choose(
    candidates: Candidates, hierarchy: Hierarchy, options: dict[str, Any]
) -> tuple[SceneGraph, np.ndarray]:
    """The chosen graph, and where its objects are among the candidates."""
    objects = candidates.objects
    columns = objects.object_columns | {_ROW: np.arange(len(objects.labels))}
    marked = replace(candidates, objects=replace(objects, object_columns=columns))
    graph = choose_relations(marked, hierarchy, **options)
    return graph, graph.object_columns.pop(_ROW)


def _among(candidates: Candidates, keep: np.ndarray) -> Candidates:
    """The objects of an (N,) mask, and the pairs of them."""
    pairs, whole = renumber_pairs(candidates.pairs, keep)
    return Candidates(candidates.objects.select_objects(keep), pairs, candidates.scores[whole])
