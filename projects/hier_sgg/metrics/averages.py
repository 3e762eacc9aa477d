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
        stride = int(images.max(initial=0)) + 1
        cells, cell = np.unique(groups.astype(np.int64) * stride + images, return_inverse=True)
        groups, self._images = np.divmod(cells, stride)
        self._groups, self._starts = np.unique(groups, return_index=True)
        hits, rows = np.bincount(cell, hit), np.bincount(cell).astype(np.float64)
        self._counts = np.stack([hits, rows] if pooled else [hits / rows, np.ones_like(rows)])
        self._width = width

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        sums = np.zeros((2, self._width))
        weighted = weights.take(self._images) * self._counts
        sums[:, self._groups] = np.add.reduceat(weighted, self._starts, axis=1)
        return ratio(*sums)


class GroupPrecision:
    """The area under each predicate's precision envelope."""

    def __init__(
        self, retrieved: np.ndarray, images: np.ndarray, predicates: np.ndarray, width: int
    ) -> None:
        """`retrieved` holds `RETRIEVED` records; `images` and `predicates` the true relations."""
        # The sort is stable, so equal scores go by image, then by their place in its list.
        order = np.lexsort((retrieved["image"], -retrieved["score"], retrieved["predicate"]))
        bounds = np.searchsorted(retrieved["predicate"][order], np.arange(width + 1))
        self._lists = []
        for part in np.split(order, bounds)[1:-1]:
            # A list is cut into runs that each end in a correct triplet. What follows adds nothing.
            cuts = np.append(0, np.flatnonzero(retrieved["correct"][part]) + 1)
            listed = retrieved["image"][part[: cuts[-1]]].astype(np.intp)
            self._lists.append((listed, cuts[:-1], listed[cuts[1:] - 1]))
        self._images, self._predicates = images, predicates

    def relations(self, weights: np.ndarray) -> np.ndarray:
        return np.bincount(self._predicates, weights[self._images], len(self._lists))

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        areas = []
        for listed, starts, correct in self._lists:
            steps = weights[correct]
            precision = steps.cumsum() / np.add.reduceat(weights.take(listed), starts).cumsum()
            areas.append((steps[::-1] * np.maximum.accumulate(precision[::-1])).sum())
        return ratio(np.array(areas), self.relations(weights))


def ratio(numerator: Any, denominator: Any) -> np.ndarray:
    """The quotient, with NaN and no warning where the denominator is 0."""
    return numerator / np.where(denominator > 0, denominator, np.nan)
