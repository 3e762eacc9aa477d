"""Where labels and arrows go on the photo. No two labels ever overlap.

Each label takes the cheapest of many candidate places that are free. All coordinates are the
panel's pixels. Shape letters: N objects, C candidates, L labels placed so far, M points of a curve.
NumPy is quick only along an axis that is long and lies in a row in memory, so that is kept for C.
"""

from dataclasses import dataclass

import numpy as np

from .canvas import grow, inside, rectangles

GAP = 3  # Between any two labels, and between a label and the panel's edge.

Tracks = list[int | None]
Kept = dict[int, np.ndarray]

_WITHIN = np.linspace(0.1, 0.9, 7)[:, None]  # Shares of a box's sides.
_AWAY = np.array([[0], [30], [75]])  # Pixels from a box.
_ALONG = np.array([0.5, 0.4, 0.6, 0.3, 0.7, 0.2])  # Shares of the way between two labels.
_ASIDE = np.array([0, 14, -14, 28, -28, 45, -45, 65, -65, 90, -90])  # Pixels from that way.


@dataclass(frozen=True)
class Arrow:
    """An (M, 2) path from the subject's label to the object's, and its own label's box."""

    path: np.ndarray
    plate: np.ndarray


class Places:
    """Where the labels of a video's last frame were, so that they move along with their objects.

    `tracks` has each object's track, and the results are labels' centres by object or by relation.
    """

    def __init__(self) -> None:
        self._offsets: dict[int | None, np.ndarray] = {}  # From the box's centre.
        # On the line between the two objects' labels: the share of the way, and pixels aside.
        self._on_line: dict[tuple[int | None, int | None], np.ndarray] = {}

    def of_objects(self, tracks: Tracks, boxes: np.ndarray) -> dict[int, np.ndarray]:
        return {
            index: _center(boxes[index]) + self._offsets[track]
            for index, track in enumerate(tracks)
            if track in self._offsets
        }

    def of_relations(
        self, tracks: Tracks, pairs: list[tuple[int, int]], centers: dict[int, np.ndarray]
    ) -> dict[int, np.ndarray]:
        return {
            index: centers[a] + self._on_line[key] @ _axes(centers[a], centers[b])
            for index, (a, b) in enumerate(pairs)
            if (key := (tracks[a], tracks[b])) in self._on_line and {a, b} <= centers.keys()
        }

    def remember(
        self,
        tracks: Tracks,
        boxes: np.ndarray,
        pairs: list[tuple[int, int]],
        centers: dict[int, np.ndarray],
        arrows: dict[int, Arrow],
    ) -> None:
        self._offsets = {tracks[i]: center - _center(boxes[i]) for i, center in centers.items()}
        self._on_line = {}
        for index, arrow in arrows.items():
            a, b = pairs[index]
            axes = _axes(centers[a], centers[b])
            along_axes = axes @ (_center(arrow.plate) - centers[a]) / (axes**2).sum(1)
            self._on_line[tracks[a], tracks[b]] = along_axes


def place_objects(
    boxes: np.ndarray, sizes: np.ndarray, reach: np.ndarray, panel: np.ndarray, kept: Kept
) -> dict[int, np.ndarray]:
    """Put each object's label in or against its box, hiding as little as possible.

    Args:
        boxes: (N, 4).
        sizes: (N, 2) the labels' widths and heights.
        reach: (N, N) the width of the label that has to fit between two objects, or 0.
        panel: (2,) width and height.
        kept: centres that labels stay at, as long as those are free.

    Returns:
        The label's centre by object. One that finds no room at all is left out.
    """
    extents = np.maximum(boxes[:, 2:] - boxes[:, :2], 1)
    areas = extents.prod(1)
    related = np.argwhere(np.triu(reach)).tolist()
    placed: dict[int, np.ndarray] = {}
    for index, center in kept.items():
        taken = rectangles(np.reshape(list(placed.values()), (-1, 2)), sizes[list(placed)])
        if _free(center[None], sizes[index], taken, panel)[0]:
            placed[index] = center
    order = [index for index in np.argsort(areas, kind="stable").tolist() if index not in placed]
    # Small boxes have the fewest places, so they choose first. In the second round every label
    # knows where all the others are.
    settled: set[int] = set()  # Nothing has moved since these chose.
    for index in 2 * order:
        if index in settled:
            continue
        before = placed.pop(index, ())
        box, size, others = boxes[index], sizes[index], list(placed)
        centers = np.array([placed[other] for other in others]).reshape(-1, 2)
        taken = rectangles(centers, sizes[others])
        spots = _around(box, size, panel)
        spots = spots[_free(spots, size, taken, panel)]
        if not len(spots):
            spots = _anywhere(size, taken, panel)
        if not len(spots):
            continue
        plates = rectangles(spots, size)
        hidden = _overlaps(plates, boxes)
        cost = 4 * (hidden / areas).sum(1)
        # A label on a smaller box would seem to name that box.
        cost += 0.3 * (hidden[:, areas < areas[index] / 3] / size.prod()).max(1, initial=0)
        off_center = (spots - (box[:2] + box[2:]) / 2) / (extents[index] + size)
        cost += 3 * np.minimum((off_center**2).sum(1), 0.6)
        cost += _clearances(plates, box[None])[:, 0] / 30
        wanted = np.where(reach[index, others] > 0, 55 + reach[index, others] / 2, 22)
        cost += 3 * (np.maximum(1 - _clearances(plates, taken) / wanted, 0) ** 2).sum(1)
        # Stay out of the way of the arrows between other labels.
        if links := [(placed[a], placed[b]) for a, b in related if a in placed and b in placed]:
            starts, ends = np.array(links).transpose(1, 0, 2)[:, :, None]
            cost += 0.4 * _crossings(starts + _steps(12) * (ends - starts), grow(plates, 8))
        placed[index] = spots[np.argmin(cost)]
        settled = {index, *settled} if np.array_equal(before, placed[index]) else {index}
    return placed


def route_arrows(
    boxes: np.ndarray,
    plates: dict[int, np.ndarray],
    pairs: list[tuple[int, int]],
    sizes: list[np.ndarray],
    panel: np.ndarray,
    kept: Kept,
) -> dict[int, Arrow]:
    """Bend each arrow through a free place for its label, and clear of other labels.

    Args:
        boxes: (N, 4) the objects, which labels should not hide.
        plates: the (4,) rectangle of each object's label.
        pairs, sizes: each relation's two objects, and its label's width and height.
        panel: (2,) width and height.
        kept: as in `place_objects`.

    Returns:
        The arrow by relation. One that finds no room at all is left out.
    """
    centers = {index: _center(plate) for index, plate in plates.items()}
    lengths = {
        index: float(np.hypot(*(centers[a] - centers[b])))
        for index, (a, b) in enumerate(pairs)
        if a in plates and b in plates
    }
    areas = np.maximum(boxes[:, 2:] - boxes[:, :2], 1).prod(1)
    arrows: dict[int, Arrow] = {}
    order = sorted(lengths, key=lambda index: (index not in kept, lengths[index]))
    settled: set[int] = set()
    for index in order + [index for index in order if index not in kept]:
        if index in settled:
            continue
        before = arrows.pop(index, None)
        (a, b), size = pairs[index], sizes[index]
        obstacles = [plate for other, plate in plates.items() if other not in (a, b)]
        obstacles += [arrow.plate for arrow in arrows.values()]
        taken = np.array([plates[a], plates[b], *obstacles])
        spots = _between(centers[a], centers[b])
        if index in kept and _free(kept[index][None], size, taken, panel)[0]:
            spots = kept[index][None]
        spots = spots[_free(spots, size, taken, panel)]
        if not len(spots):
            spots = _anywhere(size, taken, panel)
            spots = spots[np.argsort(np.hypot(*(spots - (centers[a] + centers[b]) / 2).T))[:50]]
        if not len(spots):
            continue
        own = rectangles(spots, size)
        curves = _curves(centers[a], centers[b], spots, 24)
        travel = np.sqrt(((curves[1:] - curves[:-1]) ** 2).sum(2)).sum(0)
        cost = (travel - lengths[index]) / 60
        cost += np.hypot(*(spots - (centers[a] + centers[b]) / 2).T) / (lengths[index] + 60)
        cost += 2 * (_overlaps(own, boxes) / areas).max(1)
        # The arrow's tail, and above all its head, must show beside the label.
        cost += (np.maximum(1 - _clearances(own, taken[:2]) / [14, 26], 0) * [1.5, 4]).sum(1)
        cost += inside(curves, grow(taken[2:, None, None], 5)).any(1).sum(0)
        cost += 3 * (~inside(curves, np.array([0, 0, *panel]))).any(0)
        if arrows:
            paths = np.array([arrow.path for arrow in arrows.values()])
            cost += 0.8 * _crossings(paths, grow(own, 4))
        best = np.argmin(cost)
        if before and (before.plate == own[best]).all():
            arrows[index], settled = before, {index, *settled}
            continue
        path = _curves(centers[a], centers[b], spots[[best]], int(travel[best] / 2))[:, 0]
        path = path[~inside(path, plates[a]) & ~inside(path, grow(plates[b], 2))]
        evenly = (_steps(40)[:, 0] * (len(path) - 1)).round().astype(int)
        arrows[index], settled = Arrow(path[evenly], own[best]), {index}
    return arrows


def _center(box: np.ndarray) -> np.ndarray:
    return (box[:2] + box[2:]) / 2


def _axes(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """(2, 2): the step from one point to another, and a step of one pixel across it."""
    along = end - start if (end != start).any() else np.array([1.0, 0.0])
    return np.array([along, [along[1], -along[0]] / np.hypot(*along)])


def _grid(xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
    points = np.empty((len(ys), len(xs), 2))
    points[..., 0], points[..., 1] = xs, ys[:, None]
    return points.reshape(-1, 2)


def _steps(count: int) -> np.ndarray:
    """(count, 1) from 0 to 1, in a fraction of the time that `linspace` takes."""
    return np.arange(count)[:, None] / max(count - 1, 1)


def _around(box: np.ndarray, size: np.ndarray, panel: np.ndarray) -> np.ndarray:
    """(C, 2) centres for a label within a box, against its sides, and a little way off."""
    low, high, half = box[:2], box[2:], size / 2
    within = low + (high - low) * _WITHIN
    away = half + _AWAY
    steps = np.vstack([low - away, within, high + away])
    return np.clip(_grid(*steps.T), half + GAP, panel - half - GAP)


def _between(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """(C, 2) centres for a label on the line between two points, and to either side of it."""
    length = np.hypot(*(end - start))
    along = (end - start) / length if length else np.array([1.0, 0.0])
    return start + _grid(_ALONG * length, _ASIDE) @ np.array([along, [along[1], -along[0]]])


def _anywhere(size: np.ndarray, taken: np.ndarray, panel: np.ndarray) -> np.ndarray:
    """(C, 2) free centres all over the panel."""
    spots = _grid(np.arange(0, panel[0], 20.0), np.arange(0, panel[1], 14.0))
    return spots[_free(spots, size, taken, panel)]


def _curves(start: np.ndarray, end: np.ndarray, through: np.ndarray, count: int) -> np.ndarray:
    """(count, C, 2) parabolas through each of (C, 2) points, or loops if the ends are one."""
    t, out = _steps(count), (through - start).T[:, None]
    origin, way = start[:, None, None], (end - start)[:, None, None]
    if not way.any():
        across = np.array([-out[1], out[0]])
        curves = origin + out * np.sin(np.pi * t) + 0.45 * across * np.sin(2 * np.pi * t)
    else:
        before, after = np.hypot(*out), np.hypot(*(out - way))
        at = before / (before + after)
        bulge = np.ascontiguousarray((out - at * way) / (at * (1 - at)))
        curves = origin + t * way + t * (1 - t) * bulge
    return curves.transpose(1, 2, 0)


def _crossings(paths: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(C,) how many of (L, M, 2) paths have a point in each of (C, 4) boxes."""
    return inside(paths[:, :, None], np.asfortranarray(boxes)).any(1).sum(0)


def _spans(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(2, L, C) width and height of the boxes' intersections; negative where they are apart."""
    a, b = np.ascontiguousarray(a.T)[:, None], b.T[:, :, None]
    return np.minimum(a[2:], b[2:], order="C") - np.maximum(a[:2], b[:2], order="C")


def _overlaps(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(C, L) areas."""
    width, height = np.maximum(_spans(a, b), 0)
    return (width * height).T


def _clearances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(C, L) distances."""
    across, down = np.minimum(_spans(a, b), 0) ** 2
    return np.sqrt(across + down).T


def _free(spots: np.ndarray, size: np.ndarray, taken: np.ndarray, panel: np.ndarray) -> np.ndarray:
    """(C,) whether a label there lies within the panel and clear of all (L, 4) taken places."""
    plates = rectangles(spots, size)
    left, top, right, bottom = plates.T
    within = (np.minimum(left, top) >= 1) & (right <= panel[0] - 1) & (bottom <= panel[1] - 1)
    return within & (_clearances(plates, taken) >= GAP).all(1)
