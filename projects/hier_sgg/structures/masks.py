"""Masks of the whole image, as COCO's compressed RLE: `{"size": [height, width], "counts": "…"}`.

The counts are the lengths of the runs of 0s and 1s in turn, read down each column.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

Mask = dict[str, Any]

MAX_PIXELS = 2**32 - 1  # The format counts in 32 bits.


def encode_mask(pixels: np.ndarray) -> Mask:
    """The RLE of an (H, W) array that is true or nonzero on the object."""
    from pycocotools.mask import encode

    counts = encode(np.asfortranarray(pixels, bool).view(np.uint8))["counts"]
    return {"size": list(pixels.shape), "counts": counts.decode()}


def segment_masks(ids: np.ndarray, segments: Sequence[int]) -> list[Mask | None]:
    """The RLE of each segment's pixels in an (H, W) map of ids; None for one that has none."""
    from pycocotools.mask import frPyObjects

    pixels, size = ids.ravel(order="F"), list(ids.shape)
    borders = np.concatenate([[0], np.flatnonzero(pixels[1:] != pixels[:-1]) + 1, [pixels.size]])
    owners, spans = pixels[borders[:-1]], np.column_stack([borders[:-1], borders[1:]])

    def encode(segment: int) -> Mask | None:
        if not len(edges := spans[owners == segment].ravel()):
            return None
        runs = np.trim_zeros(np.diff(edges, prepend=0, append=pixels.size), "b")
        counts = frPyObjects({"size": size, "counts": runs.tolist()}, *size)["counts"]
        return {"size": size, "counts": counts.decode()}

    return list(map(encode, segments))


def polygon_mask(polygons: Sequence[Any], size: tuple[int, int]) -> Mask:
    """The RLE of the union of polygons [x1, y1, x2, y2, …] in an image of a (width, height)."""
    from pycocotools.mask import frPyObjects, merge

    # pycocotools takes four numbers for a box.
    outlines = [np.ravel(polygon).tolist() for polygon in polygons if np.size(polygon) >= 6]
    if not outlines:
        return encode_mask(np.zeros(size[::-1], bool))
    counts = merge(frPyObjects(outlines, size[1], size[0]))["counts"]
    return {"size": [size[1], size[0]], "counts": counts.decode()}


def decode_mask(mask: Mask, size: tuple[int, int] | None = None) -> np.ndarray:
    """(H, W) bool. With a (width, height), each new pixel takes the value under its centre."""
    (height, width), runs = mask["size"], mask_runs(mask["counts"])
    size = size or (width, height)
    columns = (2 * np.arange(size[0]) + 1) * width // (2 * size[0])
    rows = (2 * np.arange(size[1]) + 1) * height // (2 * size[1])
    # The old pixels are never laid out: each run's end moves to the first sample at or after it.
    columns, copies = np.unique(columns, return_inverse=True)
    column, row = np.divmod(runs.cumsum(), height)
    ends = np.searchsorted(columns, column) * len(rows)
    ends += np.isin(column, columns) * np.searchsorted(rows, row)
    pixels = np.repeat(np.arange(len(runs)) % 2 == 1, np.diff(ends, prepend=0))
    return pixels.reshape(len(columns), len(rows))[copies].T


def resize_mask(mask: Mask, size: tuple[int, int]) -> Mask:
    """The mask of the image once that is resized to a (width, height)."""
    return mask if list(size[::-1]) == mask["size"] else encode_mask(decode_mask(mask, size))


def mask_fault(mask: Any, size: tuple[int, int] | None) -> str | None:
    """Why this is no mask of an image of that (width, height), as a sentence's end; or None."""
    match mask:
        case {"size": [int(height), int(width)], "counts": str(counts)} if min(height, width) > 0:
            if size and size != (width, height):
                return f"has the size [{height}, {width}], and the image has {list(size[::-1])}"
            if height * width > MAX_PIXELS:
                return f"has over {MAX_PIXELS:,} pixels"
            runs = mask_runs(counts)
            if runs.min(initial=0) < 0 or runs.sum() != height * width:
                return f"has counts that do not add up to its {height} × {width} pixels"
            return None
    return 'is not COCO\'s compressed RLE, {"size": [height, width], "counts": "…"}'


def mask_runs(counts: str) -> np.ndarray:
    """The runs' lengths; none if the text is not RLE. pycocotools neither gives nor checks them.

    A character holds five bits of a signed number, lowest first, and a bit for "more follow".
    From the fourth on, a number is the difference to the run two places before.
    """
    codes = np.frombuffer(counts.encode(errors="replace"), np.uint8).astype(np.int64) - ord("0")
    if not (counts and counts.isascii()) or (codes >> 6).any() or codes[-1] & 32:
        return np.zeros(0, np.int64)
    ends = np.flatnonzero(codes < 32) + 1
    lengths = np.diff(ends, prepend=0)
    if lengths.max() > 7:
        return np.zeros(0, np.int64)
    starts = ends - lengths
    places = np.arange(len(codes)) - np.repeat(starts, lengths)
    runs = np.add.reduceat((codes & 31) << 5 * places, starts)
    runs -= (codes[ends - 1] >> 4) << 5 * lengths
    runs[1::2], runs[2::2] = runs[1::2].cumsum(), runs[2::2].cumsum()
    return runs
