"""The numbers and names by which users know the tracks of one clip."""

from collections import Counter
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from hier_sgg.structures import SceneGraph
from hier_sgg.structures.scene_graph import UNNAMED

from .tracks import Track


class TrackNames:
    """A track gets both when it is first reported, so the guesses that never are leave no gaps.

    Names are as in a photo: "horse" for the only one of its class so far, else "person 1",
    "person 2" from left to right. Once some tracks are given, an object goes by its track's number.

    Args:
        last_given: the highest track that the clip's objects will be given, if that is known.
    """

    def __init__(self, last_given: int | None = None) -> None:
        self._last, self._has_given = max(last_given or 0, 0), last_given is not None
        self._counts: Counter[str] = Counter()
        self._known: WeakKeyDictionary[Track, tuple[int, str | None]] = WeakKeyDictionary()

    def apply(self, graph: SceneGraph, tracks: list[Track | None]) -> SceneGraph:
        """Fill in the columns "track" and "name". `tracks` has None where one was given."""
        given = {number for number in graph.tracks if number is not None}
        if given:
            self._last, self._has_given = max(self._last, *given), True
        order = np.argsort(graph.boxes[:, 0] + graph.boxes[:, 2], kind="stable")
        new = [
            track
            for track in (tracks[row] for row in order)
            if track and (track not in self._known or self._known[track][0] in given)
        ]
        totals = self._counts + Counter(track.label or UNNAMED for track in new)
        for track in new:
            self._last += 1
            self._counts[label := track.label or UNNAMED] += 1
            is_only = totals[label] == 1 and track.label
            name = label if is_only else f"{label} {self._counts[label]}"
            self._known[track] = self._last, None if self._has_given else name
        rows = [
            self._known[track] if track else (number, None)
            for track, number in zip(tracks, graph.tracks, strict=True)
        ]
        numbers, names = np.array(rows, object).reshape(-1, 2).T
        columns = {"name": names} | graph.object_columns | {"track": numbers}
        return replace(graph, object_columns=columns)
