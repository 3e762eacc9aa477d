"""Bringing boxes inside their images.

Recall is a share of the annotated relations, so none is lost for the sake of a box that is merely
misplaced. One that leaves the image is clipped. An empty one becomes one pixel wide, which is how
evaluators that count pixels inclusively see it.
"""

from collections.abc import Callable

import numpy as np

from .images import Size
from .problems import Kind

MAX_SIDE = 1_000_000  # Pixels, for sizes and coordinates.
_OVERRUN = 2  # A box that passes the border by more pixels casts doubt on the recorded size.
_ROUNDING = 0.01  # A box that passes it by less is clipped without a report.

SizeOf = Callable[[str, Size | None], Size | None]


def mend_boxes(
    columns: dict[str, np.ndarray],
    file_names: list[str],
    report: Callable[[Kind, int, str], None],
    size_of: SizeOf | None,
) -> np.ndarray:
    """Change a store's boxes and sizes in place. Returns the (N,) mask of those that are boxes."""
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

    finite = (np.abs(boxes) <= MAX_SIDE).all(axis=1)
    sound = finite & (low <= high).all(axis=1)
    report_boxes(Kind.BAD_BOX, ~finite, "is not in pixels of any image")
    report_boxes(Kind.BAD_BOX, finite & ~sound, "ends before it begins (as x1, y1, x2, y2)")

    # Clipping to a size that is wrong would spoil good boxes.
    if size_of is not None:
        for index in np.unique(image[sound & (high > limits() + _OVERRUN).any(axis=1)]):
            recorded = tuple(sizes[index].tolist())
            if (true := size_of(file_names[index], recorded)) and true != recorded:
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


def size_mismatch(recorded: Size, true: Size) -> str:
    return "the record says {}×{}, but the image is {}×{}".format(*recorded, *true)
