"""Recall and average precision per group, with a weight on each image for the bootstrap.

Both are called with (I,) weights, and give one value a group: NaN if it has no relations.
"""

from typing import Any

import numpy as np


class GroupRecall:
    """The share of relations that are hit: pooled, or within each image and then averaged."""

    def __init__(
        self, images: np.ndarray, groups: np.ndarray, hit: np.ndarray, width: int, pooled: bool
    ) -> None:
        """The arrays have one entry for each relation that counts. `width` groups exist."""
        cells, cell = np.unique(images * width + groups, return_inverse=True)
        self._images, self._groups = np.divmod(cells, width)
        self._hits, self._rows = np.bincount(cell, hit), np.bincount(cell)
        if not pooled:
            self._hits, self._rows = self._hits / self._rows, np.ones_like(self._rows)
        self._width = width

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        weights = weights[self._images]
        hits = np.bincount(self._groups, weights * self._hits, self._width)
        return ratio(hits, np.bincount(self._groups, weights * self._rows, self._width))


class GroupPrecision:
    """The area under each predicate's precision envelope."""

    def __init__(
        self, retrieved: np.ndarray, images: np.ndarray, predicates: np.ndarray, width: int
    ) -> None:
        """`retrieved` holds `RETRIEVED` records; `images` and `predicates` the true relations."""
        # The sort is stable, so equal scores go by image, then by their place in its list.
        order = np.lexsort((retrieved["image"], -retrieved["score"], retrieved["predicate"]))
        bounds = np.searchsorted(retrieved["predicate"][order], np.arange(width + 1))
        self._lists = [
            (retrieved["image"][part], np.flatnonzero(retrieved["correct"][part]))
            for part in np.split(order, bounds)[1:-1]
        ]
        self._images, self._predicates = images, predicates

    def relations(self, weights: np.ndarray) -> np.ndarray:
        return np.bincount(self._predicates, weights[self._images], len(self._lists))

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        areas = []
        for images, correct in self._lists:
            steps = weights[images[correct]]
            precision = steps.cumsum() / weights[images].cumsum()[correct]
            areas.append((steps[::-1] * np.maximum.accumulate(precision[::-1])).sum())
        return ratio(np.array(areas), self.relations(weights))


def ratio(numerator: Any, denominator: Any) -> np.ndarray:
    """The quotient, with NaN and no warning where the denominator is 0."""
    return numerator / np.where(denominator > 0, denominator, np.nan)
