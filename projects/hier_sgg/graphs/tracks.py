"""Telling which of a frame's objects are those of the frames before.

Each pairing of a track with a detection has log-odds against the detection being a new object,
from its place, its colours and its name. The best set of pairings with odds above even is taken.
With frames close together the place decides, and with a second between them the colours do.

Shape letters: T tracks, N detections.
"""

from dataclasses import dataclass

import numpy as np

from hier_sgg.structures import SceneGraph, box_iou

from .short_graph import SAME_BOX
from .track_motion import Motion
from .track_pixels import COLOR_BINS, box_colors, camera_shift, thumbnail

MEMORY = 3.0  # Seconds for which an object may be out of sight.
_COLOR_WEIGHT = 20  # Of the squared Bhattacharyya distance, as in Pérez et al., 2002.
_COLOR_LIMIT = 0.2  # The distance that speaks neither for nor against a pairing.
_LEAST_SCORE = 1e-3
_SAME_NAME = np.log(10)  # A new object has a track's name about one time in ten.
_UNMOVED = 0.8  # The IoU from which a box is its track's whatever its colours: a light went on.


@dataclass(eq=False)
class Track:
    """One object through time.

    Attributes:
        label: its name, which never changes.
        seen: the second at which it was last seen, and `missed` the frames since.
        doubt: by how many seconds other names for its box outweigh its own.
    """

    label: str
    seen: float
    missed: int = 0
    doubt: float = 0.0


class Tracker:
    """Follows the objects of one clip. Its memory holds only the tracks of the last few seconds."""

    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self._motion, self._colors = Motion.start(np.zeros((0, 4))), np.zeros((0, COLOR_BINS))
        self._scores = np.zeros(0)
        self._time: float | None = None
        self._thumbnail: np.ndarray | None = None

    def update(
        self,
        objects: SceneGraph,
        time: float,
        pixels: np.ndarray | None = None,
        *,
        renames: bool = False,
    ) -> list[Track]:
        """The track of each object in the next frame.

        Args:
            time: the frame's, in seconds.
            pixels: the (H, W, 3) uint8 RGB frame, at any scale. Without it, only boxes count.
            renames: whether a track may take a box of another name, as when a detector says
                "shirt" and "jacket" by turns.
        """
        from scipy.optimize import linear_sum_assignment

        boxes, labels = objects.boxes, objects.label_names
        size = np.array(objects.size or boxes[:, 2:].max(0, initial=1), np.float64)
        seconds, self._time = 0 if self._time is None else time - self._time, time
        self._motion.advance(seconds, self._camera_shift(pixels) * size)
        colors = None if pixels is None else box_colors(pixels, boxes / np.tile(size, 2))
        scores = objects.scores.clip(_LEAST_SCORE, 1)
        odds = self._log_odds(boxes, labels, colors, size, renames)
        # Odds count as far as both sides are real, so a guess does not take a sure object's place.
        gains = odds.clip(min=0) * self._scores[:, None] * scores
        rows, columns = linear_sum_assignment(gains, maximize=True)
        rows, columns = (side[gains[rows, columns] > 0] for side in (rows, columns))

        if colors is None:
            colors = np.zeros((len(boxes), COLOR_BINS))
        self._motion.correct(rows, boxes[columns])
        unseen = time - np.array([self.tracks[row].seen for row in rows])
        weights = 1 - np.exp(-unseen)  # Colours and scores are means over the last second.
        self._colors[rows] += weights[:, None] * (colors[columns] - self._colors[rows])
        self._scores[rows] += weights * (scores[columns] - self._scores[rows])
        for track in self.tracks:
            track.missed += 1
        owners = {
            column: self._continue(row, labels[column], time, seconds)
            for row, column in zip(rows.tolist(), columns.tolist(), strict=True)
        }

        new = [column for column in range(len(boxes)) if column not in owners]
        owners |= {column: Track(labels[column], time) for column in new}
        keep = np.array([t.missed <= 1 or time - t.seen < MEMORY for t in self.tracks], bool)
        self.tracks = [self.tracks[row] for row in np.flatnonzero(keep)] + [owners[i] for i in new]
        self._motion = self._motion.renewed(keep, boxes[new])
        self._colors = np.vstack([self._colors[keep], colors[new]])
        self._scores = np.append(self._scores[keep], scores[new])
        return [owners[column] for column in range(len(boxes))]

    def _camera_shift(self, pixels: np.ndarray | None) -> np.ndarray:
        before, self._thumbnail = self._thumbnail, None if pixels is None else thumbnail(pixels)
        if before is None or self._thumbnail is None:
            return np.zeros(2)
        return camera_shift(before, self._thumbnail)

    def _log_odds(
        self,
        boxes: np.ndarray,
        labels: list[str],
        colors: np.ndarray | None,
        size: np.ndarray,
        renames: bool,
    ) -> np.ndarray:
        """(T, N), in a frame of (2,) size.

        Under another name, only the same box can be the same object. And what has left the frame
        can only come back where it should be, so that it does not pass for a newcomer.
        """
        own_labels = np.array([track.label for track in self.tracks], str)
        same_name = own_labels[:, None] == np.array(labels, str)
        overlaps = box_iou(self._motion.boxes[:, None], boxes[None])
        odds = self._motion.log_odds(boxes, size.prod()) + _SAME_NAME * same_name
        if colors is not None:
            distances = 1 - np.sqrt(self._colors) @ np.sqrt(colors).T
            odds += _COLOR_WEIGHT * (_COLOR_LIMIT - distances)
        odds = np.where(same_name & (overlaps > _UNMOVED), odds.clip(min=_SAME_NAME), odds)
        centers = self._motion.place[:, :2]
        in_reach = ((centers >= 0) & (centers <= size)).all(1, keepdims=True) | (overlaps > 0)
        return np.where((same_name & in_reach) | (renames & (overlaps > SAME_BOX)), odds, -np.inf)

    def _continue(self, row: int, label: str, time: float, seconds: float) -> Track:
        """A track whose name has been outweighed for long gives way to one with the new name."""
        track = self.tracks[row]
        track.seen, track.missed = time, 0
        track.doubt = max(track.doubt + (seconds if label != track.label else -seconds), 0)
        if track.doubt > MEMORY:
            track = self.tracks[row] = Track(label, time)
        return track
