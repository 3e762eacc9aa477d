"""Each box's best match among others, without the table of all IoUs where that would be large.

Shape letters: N boxes, M others, P pairs of a box and another.
"""

from itertools import chain

import numpy as np

from hier_sgg.structures import box_iou

_SMALL_TABLE = 500_000  # Cells, which take less time than importing SciPy's tree does.
_GROUP_SPACING = 1e9  # Further than any two boxes are apart.


def best_matches(
    boxes: np.ndarray, others: np.ndarray, groups: tuple[np.ndarray, np.ndarray] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """For each box, the first of the others that it overlaps most, or -1; and that IoU.

    Args:
        groups: (N,) and (M,) whole numbers, such as classes. Only equal ones match.
    """
    rows, columns, overlaps = close_pairs(boxes, others, groups)
    order = np.lexsort((columns, -overlaps, rows))
    rows, first = np.unique(rows[order], return_index=True)
    matches, best = np.full(len(boxes), -1), np.zeros(len(boxes))
    matches[rows], best[rows] = columns[order[first]], overlaps[order[first]]
    return matches, best


def close_pairs(
    boxes: np.ndarray, others: np.ndarray, groups: tuple[np.ndarray, np.ndarray] | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Some (P,) boxes and (P,) others that overlap, and their IoUs. All best matches are there."""
    own, other = groups or (np.zeros(len(boxes)), np.zeros(len(others)))
    if len(boxes) * len(others) <= _SMALL_TABLE:
        rows, columns = np.nonzero(own[:, None] == other)
    else:
        rows, columns = _search(
            np.column_stack([boxes, own * _GROUP_SPACING]),
            np.column_stack([others, other * _GROUP_SPACING]),
        )
    overlaps = box_iou(boxes[rows], others[columns])
    return rows[overlaps > 0], columns[overlaps > 0], overlaps[overlaps > 0]


def _search(points: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pairs that might beat a first guess. A point is a box's four edges and its group.

    At an IoU, no edge is further from a box's own than its side times 1 / IoU − 1. At any overlap,
    none is further than the longer of the two sides, so the others are searched size by size.
    """
    from scipy.spatial import KDTree

    guesses = others[KDTree(others).query(points, p=np.inf)[1]]
    floor = box_iou(points, guesses) * (points[:, 4] == guesses[:, 4])
    sides, other_sides = ((x[:, 2:4] - x[:, :2]).max(axis=1) for x in (points, others))
    reach = sides * (1.001 / floor.clip(1e-9) - 1)  # With room for rounding.
    sizes, rows, columns = np.frexp(other_sides)[1], [], []
    for size in np.unique(sizes):
        members = np.flatnonzero(sizes == size)
        radii = np.minimum(reach, np.maximum(sides, 2.0**size))
        near = KDTree(others[members]).query_ball_point(points, radii, p=np.inf)
        rows.append(np.arange(len(points)).repeat(list(map(len, near))))
        columns.append(members[np.fromiter(chain.from_iterable(near), np.int64)])
    return np.concatenate(rows), np.concatenate(columns)
