"""Box geometry. Boxes are continuous [x1, y1, x2, y2], and leading dimensions broadcast."""

import numpy as np


def box_iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """IoU in float64 of (..., 4) boxes; 0 where both are empty.

    For the N×M table of two lists, pass `a[:, None]` and `b[None]`.
    """
    a, b = a.astype(np.float64, copy=False), b.astype(np.float64, copy=False)
    width = np.minimum(a[..., 2], b[..., 2]) - np.maximum(a[..., 0], b[..., 0])
    height = np.minimum(a[..., 3], b[..., 3]) - np.maximum(a[..., 1], b[..., 1])
    overlap = np.maximum(width, 0) * np.maximum(height, 0)
    area_a = (a[..., 2] - a[..., 0]) * (a[..., 3] - a[..., 1])
    area_b = (b[..., 2] - b[..., 0]) * (b[..., 3] - b[..., 1])
    return overlap / np.maximum(area_a + area_b - overlap, np.finfo(np.float64).tiny)


def enclosing_boxes(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The smallest (..., 4) boxes that hold both `a` and `b`."""
    corners = [np.minimum(a[..., :2], b[..., :2]), np.maximum(a[..., 2:], b[..., 2:])]
    return np.concatenate(corners, axis=-1)


def box_areas(boxes: np.ndarray) -> np.ndarray:
    """(N,) float64, of (N, 4) boxes."""
    return np.prod(np.maximum(boxes[:, 2:] - boxes[:, :2], 0), axis=1, dtype=np.float64)
