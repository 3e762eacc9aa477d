"""The boxes near a box, without a look at every box of a crowded image.

Shape letters: N boxes, D coordinates, B blocks.
"""

import numpy as np

FEW = 1000  # Boxes that take less time to look at than to search.
_BLOCK = 32
_LABEL_SPACING = 1e9  # Further than any two boxes are apart.


class Neighbours:
    """`neighbours[i]` has the rows of the boxes near box i, among others and perhaps twice.

    A box is near if it has the same label and overlaps at all, or overlaps by more than `iou`.
    """

    def __init__(self, boxes: np.ndarray, labels: np.ndarray, iou: float) -> None:
        self._rows, self._searches = np.arange(len(boxes)), []
        if len(boxes) <= FEW:
            return
        boxes, places = boxes.astype(np.float64), labels[:, None] * _LABEL_SPACING
        starts, ends, far = boxes[:, :2], boxes[:, 2:], np.full((len(boxes), 2), np.inf)
        # At an IoU, no edge is further from a box's own than its side times 1 / IoU − 1.
        reach = np.tile(ends - starts, 2) * (1.001 / iou - 1)  # With room for rounding.
        # Boxes overlap if each starts before the other ends.
        lows, highs = np.hstack([-far, starts, places]), np.hstack([ends, far, places])
        self._searches = [
            (_Blocks(boxes), boxes - reach, boxes + reach),
            (_Blocks(np.hstack([boxes, places])), lows, highs),
        ]

    def __getitem__(self, row: int) -> np.ndarray:
        rows = [blocks.between(lows[row], highs[row]) for blocks, lows, highs in self._searches]
        return np.concatenate(rows) if rows else self._rows


class _Blocks:
    """(N, D) points, halved along their widest coordinate until each block has only a few."""

    def __init__(self, points: np.ndarray) -> None:
        count = 2 ** int(np.ceil(np.log2(max(len(points) / _BLOCK, 1))))
        size = -(-len(points) // count)
        rows = np.resize(np.arange(len(points)), (1, count * size))  # Repeats fill the blocks.
        while len(rows) < count:
            widest = np.ptp(points[rows], axis=1).argmax(1)
            order = points[rows, widest[:, None]].argsort(1)
            rows = np.take_along_axis(rows, order, 1).reshape(2 * len(rows), -1)
        self._rows = rows  # (B, size)
        self._lows, self._highs = points[rows].min(1).T.copy(), points[rows].max(1).T.copy()

    def between(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """The rows of each block that may have a point within these (D,) bounds."""
        is_outside = (self._lows > high[:, None]) | (self._highs < low[:, None])
        return self._rows[~is_outside.any(0)].ravel()
