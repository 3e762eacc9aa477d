"""Whether a record's boxes belong on a photo. Sizes are (width, height)."""

import numpy as np

from hier_sgg.structures import SceneGraph

Size = tuple[int, int]


def same_shape(a: Size, b: Size) -> bool:
    """Whether one is the other resized, with each side rounded to a whole pixel."""
    return abs(a[0] * b[1] - a[1] * b[0]) <= max(sum(a), sum(b))


def mostly_outside(boxes: np.ndarray, size: Size) -> np.ndarray:
    """The (N,) mask of the (N, 4) boxes that have over half their area beyond the photo.

    A careless box passes the border by a little. One of a larger photo passes it by this much.
    """
    low, high = boxes[:, :2].clip(0), boxes[:, 2:]
    inside = (np.minimum(high, size) - low).clip(0).prod(axis=1)
    return 2 * inside < (high - low).prod(axis=1)


def misfit(recorded: Size | None, true: Size, boxes: np.ndarray | None = None) -> str | None:
    """Why a record cannot be laid on a photo of the `true` size, or None if it can.

    Args:
        boxes: (N, 4), which are all there is to go by where no size is recorded.
    """
    if recorded is not None:
        if same_shape(recorded, true):
            return None
        return f"{size_mismatch(recorded, true)}, another shape: it was cropped or turned since"
    if boxes is None or not (outside := mostly_outside(boxes, true)).any():
        return None
    corners = ", ".join(f"{value:g}" for value in boxes[outside.argmax()])
    return (
        f"the box [{corners}] lies mostly outside the {true[0]}×{true[1]} image. If the image was "
        "resized, give its record the width and height that the boxes were drawn at"
    )


def graph_misfit(graph: SceneGraph, true: Size) -> str | None:
    """`misfit` for a graph. A video's boxes prove nothing, as they follow objects out of sight."""
    return misfit(graph.size, true, graph.boxes if graph.frame is None else None)


def size_mismatch(recorded: Size, true: Size) -> str:
    return "the record says {}×{}, but the image is {}×{}".format(*recorded, *true)
