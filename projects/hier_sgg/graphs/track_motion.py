"""Where each tracked box should be by now: Kalman filters that run in seconds, not in frames.

A box's state is its centre, the centre's velocity, and the logarithms of its width and height.
Lengths are in units of the box's own size. Shape letters: T tracks, N detections.
"""

from dataclasses import dataclass

import numpy as np

# DeepSORT's standard deviations (Wojke et al., 2017), which are per frame at 30 frames a second.
_BOX_NOISE = 1 / 20
_DRIFT = _BOX_NOISE * 30**0.5  # Of the box itself, after a second.
_SPEED_DRIFT = 30 / 160 * 30**0.5
_FIRST_SPEED = 10 * 30 / 160
_FREEDOM = 4  # Of Student's t. An occlusion can halve a box, which no Gaussian would allow.
_LOG_PEAK = np.log(3 / 8)  # Its density at 0.
_SIDE_RANGE = np.log(50)  # A new object's sides are anything from 2% of the frame to all of it.


@dataclass
class Motion:
    """Each coordinate has a filter of its own. All arrays are (T, 4); sizes have no velocity."""

    place: np.ndarray
    speed: np.ndarray
    place_variance: np.ndarray
    covariance: np.ndarray
    speed_variance: np.ndarray

    @classmethod
    def start(cls, boxes: np.ndarray) -> "Motion":
        place = _places(boxes)
        unit, zeros = _units(place), np.zeros_like(place)
        speed_variance = (_FIRST_SPEED * unit * [1, 1, 0, 0]) ** 2
        return cls(place, zeros, (2 * _BOX_NOISE * unit) ** 2, zeros.copy(), speed_variance)

    @property
    def boxes(self) -> np.ndarray:
        centers, halves = self.place[:, :2], np.exp(self.place[:, 2:]) / 2
        return np.hstack([centers - halves, centers + halves])

    def advance(self, seconds: float, shift: np.ndarray) -> None:
        """Let time pass, in which the camera moved everything by (2,) pixels."""
        unit = _units(self.place)
        push = seconds * (_SPEED_DRIFT * unit * [1, 1, 0, 0]) ** 2
        self.place += seconds * self.speed + np.append(shift, [0, 0])
        self.place_variance += seconds * (2 * self.covariance + (_DRIFT * unit) ** 2)
        self.place_variance += seconds**2 * (self.speed_variance + push / 3)
        self.covariance += seconds * (self.speed_variance + push / 2)
        self.speed_variance += push

    def log_odds(self, boxes: np.ndarray, frame_area: float) -> np.ndarray:
        """(T, N): how much likelier each box is as each track's than as a new object's."""
        variance = self._error_variance()
        squares = (_places(boxes) - self.place[:, None]) ** 2 / variance[:, None]
        tails = (_FREEDOM + 1) / 2 * np.log((1 + squares / _FREEDOM).prod(2))
        peaks = (_LOG_PEAK - np.log(variance) / 2).sum(1)
        return peaks[:, None] - tails + np.log(frame_area * _SIDE_RANGE**2)

    def correct(self, rows: np.ndarray, boxes: np.ndarray) -> None:
        """Take in the boxes at which the tracks of `rows` were seen."""
        variance, error = self._error_variance()[rows], _places(boxes) - self.place[rows]
        place_gain = self.place_variance[rows] / variance
        speed_gain = self.covariance[rows] / variance
        self.place[rows] += place_gain * error
        self.speed[rows] += speed_gain * error
        self.speed_variance[rows] -= speed_gain * self.covariance[rows]
        self.place_variance[rows] *= 1 - place_gain
        self.covariance[rows] *= 1 - place_gain

    def renewed(self, keep: np.ndarray, boxes: np.ndarray) -> "Motion":
        """The tracks of a (T,) mask, and after them a new one for each box."""
        columns = zip(vars(self).values(), vars(Motion.start(boxes)).values(), strict=True)
        return Motion(*(np.vstack([old[keep], new]) for old, new in columns))

    def _error_variance(self) -> np.ndarray:
        return self.place_variance + (_BOX_NOISE * _units(self.place)) ** 2


def _places(boxes: np.ndarray) -> np.ndarray:
    low, high = boxes[:, :2].astype(np.float64), boxes[:, 2:]
    return np.hstack([(low + high) / 2, np.log(np.maximum(high - low, 1))])


def _units(places: np.ndarray) -> np.ndarray:
    """(T, 4): a box's size for its centre, and 1 for the logarithms, which are shares of it."""
    units = np.ones_like(places)
    units[:, :2] = np.exp(places[:, 2:].mean(1, keepdims=True))
    return units
