"""Arranging the node-and-edge diagram: by Graphviz's `dot` or, without it, one relation a row.

Only numbers go to `dot`, never a name, so there is nothing to escape. Coordinates are pixels from
the diagram's top left corner.
"""

import logging
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from random import Random

import numpy as np

from .canvas import rectangles
from .dot import NoDot, lay_out

logger = logging.getLogger(__name__)

_COLUMNS = 3  # Longer chains turn back, which keeps the diagram narrower than the photo.
_STEP = 42  # From one column of labels to the next.
_PORT = 12  # Between the arrows on one side of an object.
_ROW = 36
_INCH = 72
_T = np.linspace(0, 1, 16)[:, None]
_BEZIER = np.hstack([(1 - _T) ** 3, 3 * _T * (1 - _T) ** 2, 3 * _T**2 * (1 - _T), _T**3])

Pairs = list[tuple[int, int]]
Sizes = list[np.ndarray]


@dataclass(frozen=True)
class Arrangement:
    """Places for a diagram.

    Attributes:
        size: (2,) width and height.
        objects: (object index, (4,) rectangle) for each label. An object may come more than once.
        relations: each relation's (4,) rectangle.
        paths: each relation's (M, 2) path from its subject, through its label, to its object.
    """

    size: np.ndarray
    objects: list[tuple[int, np.ndarray]]
    relations: list[np.ndarray]
    paths: list[np.ndarray]


def arrange(pairs: Pairs, objects: Sizes, relations: Sizes) -> Arrangement:
    """Place the relations and their objects, given the (2,) size of each one's label."""
    if not pairs:
        return Arrangement(np.zeros(2), [], [], [])
    try:
        return _in_columns(pairs, objects, relations)
    except NoDot as cause:
        _warn(str(cause))
        return _in_rows(pairs, objects, relations)


@cache
def _warn(cause: str) -> None:
    logger.warning("Graphs are drawn one relation a row, because Graphviz's `dot` %s.", cause)


def _assign_columns(pairs: Pairs) -> dict[int, int]:
    """A column for each object, unlike its neighbours', so that most arrows go one step right."""
    nodes = sorted({end for pair in pairs for end in pair})
    neighbours: dict[int, list[tuple[int, int]]] = {node: [] for node in nodes}
    for a, b in pairs:
        if a != b:
            neighbours[a].append((b, 1))
            neighbours[b].append((a, -1))

    def cost(node: int, column: int, columns: dict[int, int]) -> float:
        total: float = 100 * (column + 1 - _COLUMNS) if column >= _COLUMNS else 0
        for other, way in neighbours[node]:
            if other in columns:
                step = way * (columns[other] - column)
                total += step if step > 0 else 2 - step if step else np.inf
        return total

    rng = Random(0)

    def settle() -> dict[int, int]:
        columns: dict[int, int] = {}
        for node in 3 * rng.sample(nodes, len(nodes)):
            choices = rng.sample(range(_COLUMNS), _COLUMNS)
            choices += range(_COLUMNS, len(neighbours[node]) + 1)
            columns[node] = min(choices, key=lambda column: cost(node, column, columns))
        return columns

    attempts, least = [], sum(map(len, neighbours.values()))  # Every arrow goes one step right.
    for _ in range(12):
        columns = settle()
        attempts.append((sum(cost(node, columns[node], columns) for node in nodes), columns))
        if attempts[-1][0] == least:
            break
    return min(attempts, key=lambda attempt: attempt[0])[1]


def _in_columns(pairs: Pairs, objects: Sizes, relations: Sizes) -> Arrangement:
    """Columns of objects, with columns of relation labels between them.

    A relation is a chain of nodes, one in each column that it meets, so it crosses no label.
    """
    columns = _assign_columns(pairs)
    sizes = {f"o{i}": objects[i].copy() for i in sorted(columns)}
    chains = []
    for index, (a, b) in enumerate(pairs):
        stops = {f"r{index}": relations[index]}
        for stop in range(2 * abs(columns[a] - columns[b]) - 2):
            stops[f"r{index}_{stop}"] = np.array([1, 1])
        sizes |= stops
        chains.append([f"o{a}", *stops, f"o{b}"])

    # Links run from left to right, and each has a port of its own at an object, so that
    # arrowheads never merge. A self-relation goes out to its label and back.
    links: list[tuple[str, str]] = []
    ports = defaultdict(list)
    for index, ((a, b), chain) in enumerate(zip(pairs, chains, strict=True)):
        ports[chain[0], columns[a] <= columns[b]].append((index, 0))
        ports[chain[-1], columns[a] >= columns[b]].append((index, -1))
        links += pairwise(chain[:2] if a == b else chain[:: 1 if columns[a] < columns[b] else -1])
    for (name, _), ends in ports.items():
        sizes[name][1] = max(sizes[name][1], _PORT * len(ends) + 4)
    size, centers = _run_dot(sizes, links)
    boxes = {name: rectangles(centers[name], sizes[name]) for name in sizes}

    stops_at = [np.array([centers[name] for name in chain]) for chain in chains]
    for (name, on_right), ends in ports.items():
        ends.sort(key=lambda end: stops_at[end[0]][-2 if end[1] else 1, 1])
        for rank, (index, end) in enumerate(ends):
            y = centers[name][1] + _PORT * (rank - (len(ends) - 1) / 2)
            stops_at[index][end] = boxes[name][2 if on_right else 0], y

    half_widths: dict[int, float] = defaultdict(float)
    column_of = {name: round(x / 20) for name, (x, _) in centers.items()}
    for name, column in column_of.items():
        half_widths[column] = max(half_widths[column], sizes[name][0] / 2)
    paths = []
    for chain, points in zip(chains, stops_at, strict=True):
        spans = [(centers[name][0], half_widths[column_of[name]]) for name in chain]
        paths.append(_path(points, spans))
    placed = [(index, boxes[f"o{index}"]) for index in columns]
    return Arrangement(size, placed, [boxes[chain[1]] for chain in chains], paths)


def _path(points: np.ndarray, spans: list[tuple[float, float]]) -> np.ndarray:
    """Join (S, 2) points: level within each one's column (centre, half width), bent in between."""
    if spans[0] == spans[-1]:  # A self-relation's two lines enter its label side by side.
        x, y = points[1]
        points = np.array([points[0], [x, y - 5], [x, y + 5], points[2]])
        spans = [spans[0], spans[1], spans[1], spans[2]]
    parts = [points[:1]]
    for step, (start, end) in enumerate(pairwise(points), 1):
        (x0, half0), (x1, half1) = spans[step - 1 : step + 1]
        way = np.sign(x1 - x0)
        x0, x1 = x0 + way * half0, x1 - way * half1
        if step == len(points) - 1:  # The arrowhead needs a level stretch.
            x1 = way * min(way * x1, way * end[0] - 11)
        middle = (x0 + x1) / 2
        controls = [[x0, start[1]], [middle, start[1]], [middle, end[1]], [x1, end[1]]]
        parts += [_BEZIER @ np.array(controls), end[None]]
    return np.vstack(parts)


def _run_dot(
    sizes: dict[str, np.ndarray], links: list[tuple[str, str]]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The (2,) size of the drawing and each node's centre, with links running left to right."""
    lines = [
        f"digraph {{ rankdir=LR; splines=false; nodesep={17 / _INCH}; ranksep={_STEP / _INCH}",
        'node [shape=box, fixedsize=true, label=""]',
        *(f"{name} [width={w / _INCH}, height={h / _INCH}]" for name, (w, h) in sizes.items()),
        *(f"{tail} -> {head}" for tail, head in links),
        "}",
    ]
    rows = lay_out("\n".join(lines))
    try:
        size = np.array(rows[0][2:4], float) * _INCH
        nodes = {row[1]: np.array(row[2:4], float) * _INCH for row in rows if row[0] == "node"}
        return size, {name: np.array([nodes[name][0], size[1] - nodes[name][1]]) for name in sizes}
    except (ValueError, LookupError) as error:
        raise NoDot(f"failed: {error}") from None


def _in_rows(pairs: Pairs, objects: Sizes, relations: Sizes) -> Arrangement:
    left, right = (max(objects[end][0] for end in ends) for ends in zip(*pairs, strict=True))
    middle = max(size[0] for size in relations) + 60
    arrangement = Arrangement(np.array([left + middle + right, _ROW * len(pairs)]), [], [], [])
    for row, (a, b) in enumerate(pairs):
        y = (row + 0.5) * _ROW
        for end, x in ((a, left - objects[a][0] / 2), (b, left + middle + objects[b][0] / 2)):
            arrangement.objects.append((end, rectangles(np.array([x, y]), objects[end])))
        arrangement.relations.append(rectangles(np.array([left + middle / 2, y]), relations[row]))
        arrangement.paths.append(np.array([[left, y], [left + middle, y]]))
    return arrangement
