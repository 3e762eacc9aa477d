"""Bringing boxes inside their images.

Recall is a share of the annotated relations, so none is lost for the sake of a box that is merely
misplaced. One that leaves the image is clipped. An empty one becomes one pixel wide, which is how
evaluators that count pixels inclusively see it.
"""

from collections.abc import Callable

import numpy as np

from .fit import Size, mostly_outside, same_shape, size_mismatch
from .problems import Kind

MAX_SIDE = 1_000_000  # Pixels, for sizes and coordinates.
_OVERRUN = 2  # A box that passes the border by more pixels casts doubt on the recorded size.
_ROUNDING = 0.01  # A box that passes it by less is clipped without a report.
_FRACTIONS = (
    "is in fractions of the image, like its other boxes. Multiply them by the width and the height"
)

SizeOf = Callable[[str, Size | None], Size | None]


def mend_boxes(
    columns: dict[str, np.ndarray],
    file_names: list[str],
    report: Callable[[Kind, int, str], None],
    size_of: SizeOf | None,
    doubt_sizes: bool,
) -> np.ndarray:
    """Change a store's boxes and sizes in place. Returns the (N,) mask of those that are boxes.

    An image file's size is asked for where a box overruns the recorded one, or with `doubt_sizes`.
    """
    boxes, sizes, starts = columns["boxes"], columns["headers"][:, :2], columns["starts"][:, 1]
    image = np.repeat(np.arange(len(sizes)), np.diff(starts))
    low, high = boxes[:, :2], boxes[:, 2:]

    def limits() -> np.ndarray:
        return np.where(sizes < 0, MAX_SIDE, sizes).astype(np.float32)[image]

    def report_boxes(kind: Kind, mask: np.ndarray, fault: str) -> None:
        rows = np.flatnonzero(mask)
        for row, index, box in zip(rows, image[rows], boxes[rows].tolist(), strict=True):
            corners = ", ".join(f"{value:g}" for value in box)
            size = "{}×{} ".format(*sizes[index]) if sizes[index].min() > 0 else ""
            cause = f"object {row - starts[index]} has box [{corners}], which {fault}"
            report(kind, index, cause.format(size=size))

    fractions = _in_fractions(boxes, image, sizes)
    first_rows = np.arange(len(boxes)) == starts[image]
    report_boxes(Kind.FRACTIONS, fractions & first_rows, _FRACTIONS)
    finite = (np.abs(boxes) <= MAX_SIDE).all(axis=1)
    upright = (low <= high).all(axis=1) | fractions
    report_boxes(Kind.BAD_BOX, ~finite, "is not in pixels of any image")
    report_boxes(Kind.BAD_BOX, finite & ~upright, "ends before it begins (as x1, y1, x2, y2)")
    sound = finite & upright & ~fractions

    # Clipping to a size that is wrong would spoil good boxes.
    if size_of is not None:
        overrun = np.unique(image[sound & (high > limits() + _OVERRUN).any(axis=1)])
        doubted = np.flatnonzero(sizes.min(axis=1) > 0) if doubt_sizes else overrun
        for index in doubted.tolist():
            recorded, rows = tuple(sizes[index].tolist()), slice(*starts[index : index + 2])
            true = size_of(file_names[index], recorded)
            if true and _is_belied(recorded, true, boxes[rows][sound[rows]]):
                report(Kind.WRONG_SIZE, index, size_mismatch(recorded, true))
                sizes[index] = true

    limit = limits()
    clipped_low, clipped_high = low.clip(0, limit), high.clip(0, limit)
    flat = clipped_low >= clipped_high
    empty = sound & flat.any(axis=1)
    outside = sound & ~empty & ((low < -_ROUNDING) | (high > limit + _ROUNDING)).any(axis=1)
    report_boxes(Kind.EMPTY_BOX, empty, "has no area inside the {size}image")
    report_boxes(Kind.BOX_OUTSIDE, outside, "leaves the {size}image")
    clipped_low[flat] = np.minimum(clipped_low[flat], limit[flat] - 1)
    clipped_high[flat] = clipped_low[flat] + 1
    low[:], high[:] = clipped_low, clipped_high
    return sound


def _in_fractions(boxes: np.ndarray, image: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The (N,) mask of the boxes of each image that has only fractions for boxes.

    They reach 2, since the readers of inclusive boxes have added 1.
    """
    small = np.maximum(boxes[:, 2], boxes[:, 3]) <= 2
    small[small] = (np.abs(boxes[small]) <= 2).all(axis=1)
    if not small.any():
        return small
    has_large = np.bincount(image[~small], minlength=len(sizes)) > 0
    has_fraction = np.bincount(image[small], (boxes[small] % 1 > 0).any(axis=1), len(sizes)) > 0
    is_tiny = ((sizes > 0) & (sizes <= 2)).all(axis=1)
    return (has_fraction & ~has_large & ~is_tiny)[image]


def _is_belied(recorded: Size, true: Size, boxes: np.ndarray) -> bool:
    """Whether the (N, 4) boxes are pixels of the file, and the recorded size a mistake."""
    if (boxes[:, 2:] > np.add(true, _OVERRUN)).any() or true == recorded:
        return False
    return not same_shape(recorded, true) or bool(mostly_outside(boxes, recorded).any())
