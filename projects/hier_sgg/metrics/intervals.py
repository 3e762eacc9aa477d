"""Confidence intervals, by the Bayesian bootstrap over images.

Each round gives every image a random weight. Resampling would lose the rare predicates, which
then count as 0 in mean recall and drag its interval below the figure.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .result import Result

ROUNDS = 1000


class Interval(NamedTuple):
    """A figure in percent, and the ends of its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def from_draws(cls, draws: Sequence[float] | np.ndarray) -> "Interval":
        """From one figure's `bootstrap`: its measured value, then its value in each round."""
        return cls(float(draws[0]), *np.percentile(draws[1:], [2.5, 97.5]).tolist())

    def text(self, signed: bool = False) -> str:
        if math.isnan(self.value):
            return "n/a"
        value, low, high = (format(x, "+z.2f" if signed else ".2f") for x in self)
        return f"{value} [{low}, {high}]"


class Bootstrap:
    """Intervals for results on one ground truth. They share the weights, so they are paired."""

    def __init__(self, results: Sequence[Result], rounds: int = ROUNDS, seed: int = 0) -> None:
        self.results, self.rounds, self._seed = results, rounds, seed
        self._names = list(results[0].figures())
        self._draws = self._draw(lambda w: [list(r.figures(w).values()) for r in results])

    def figures(self, which: int = 0) -> dict[str, Interval]:
        return dict(zip(self._names, _intervals(self._draws[:, which]), strict=True))

    def difference(self) -> dict[str, Interval]:
        """The second result's figures minus the first's."""
        intervals = _intervals(self._draws[:, 1] - self._draws[:, 0])
        return dict(zip(self._names, intervals, strict=True))

    def recall_by_predicate(self, which: int, k: int) -> list[Interval]:
        recall = self.results[which].predicate_recall(k)
        return _intervals(100 * self._draw(recall))

    def _draw(self, measure: Callable[[np.ndarray], Sequence | np.ndarray]) -> np.ndarray:
        return bootstrap(measure, len(self.results[0].truth), self.rounds, self._seed)


def bootstrap(
    measure: Callable[[np.ndarray], Sequence | np.ndarray],
    images: int,
    rounds: int = ROUNDS,
    seed: int = 0,
) -> np.ndarray:
    """`measure` under equal (images,) weights, then under those of each round."""
    rng = np.random.default_rng(seed)
    draws = (measure(rng.exponential(size=images)) for _ in range(rounds))
    return np.array([measure(np.ones(images)), *draws])


def _intervals(draws: np.ndarray) -> list[Interval]:
    return [Interval.from_draws(column) for column in draws.T]
