"""Laying out the node-and-edge diagram: by Graphviz's `dot` or, without it, one relation a row.

Only numbers go to `dot`, never a name, so there is nothing to escape. Coordinates are pixels from
the diagram's top left corner.
"""

import logging
import subprocess
from dataclasses import dataclass
from functools import cache

import numpy as np

logger = logging.getLogger(__name__)

_COLUMNS = 3  # Longer chains turn back, which keeps the diagram about as wide as the photo.
_POINTS = 72  # To the inch, which is `dot`'s unit.
_STEP = 30  # From a label to the next column's.
_ROW = 38

Pairs = list[tuple[int, int]]


@dataclass(frozen=True)
class Layout:
    """Places for a diagram.

    Attributes:
        size: (2,) width and height.
        objects: (object index, centre) for each label to draw. An object may come more than once.
        relations: each relation's label centre.
        paths: each relation's (M, 2) path from its subject, through its label, to its object.
    """

    size: np.ndarray
    objects: list[tuple[int, np.ndarray]]
    relations: list[np.ndarray]
    paths: list[np.ndarray]


def lay_out(pairs: Pairs, objects: list[np.ndarray], relations: list[np.ndarray]) -> Layout:
    """Place the relations and their objects, given the (2,) size of each one's label."""
    if not pairs:
        return Layout(np.zeros(2), [], [], [])
    try:
        return _with_dot(pairs, objects, relations)
    except FileNotFoundError:
        _warn("Graphviz's `dot` program is not installed (conda, apt or brew install graphviz)")
    except (OSError, subprocess.SubprocessError, ValueError, LookupError) as error:
        _warn(f"Graphviz's `dot` program failed ({type(error).__name__})")
    return _in_rows(pairs, objects, relations)


@cache
def _warn(cause: str) -> None:
    logger.warning("%s, so graphs are drawn one relation a row.", cause)


def _columns(pairs: Pairs) -> dict[int, int]:
    """A column for each object, unlike its neighbours', with subjects to the left if possible."""
    links = [(a, b) for a, b in pairs if a != b]
    pending = sorted({end for pair in pairs for end in pair})
    columns: dict[int, int] = {}
    while pending:
        node = min(pending, key=lambda n: sum(b == n and a not in columns for a, b in links))
        pending.remove(node)
        subjects = [columns[a] for a, b in links if b == node and a in columns]
        objects = [columns[b] for a, b in links if a == node and b in columns]
        free = set(range(len(columns) + _COLUMNS)) - {*subjects, *objects}
        wanted = max(subjects, default=-1) + 1
        columns[node] = min(free, key=lambda c: (c >= _COLUMNS, abs(c - wanted), c))
    return columns


def _with_dot(pairs: Pairs, objects: list[np.ndarray], relations: list[np.ndarray]) -> Layout:
    """Each relation's label is a node between its two objects, so `dot` keeps it clear too."""
    columns = _columns(pairs)
    sizes = {f"o{i}": objects[i] for i in columns} | {f"r{i}": s for i, s in enumerate(relations)}
    lines = [
        f"rankdir=LR; nodesep={14 / _POINTS:.3f}; ranksep={_STEP / _POINTS:.3f}",
        'node [shape=box, fixedsize=true, label=""]',
        "edge [dir=none, tailport=e, headport=w]",
    ]
    for name, size in sizes.items():
        lines.append("{} [width={:.3f}, height={:.3f}]".format(name, *size / _POINTS))
    for index, (a, b) in enumerate(pairs):
        left, right = sorted((a, b), key=columns.__getitem__)
        if a == b:
            lines.append(f"o{a} -> r{index} [headport=n]; o{a} -> r{index} [headport=s]")
        else:
            lines.append(f"o{left} -> r{index} -> o{right}")
    source = "digraph {\n" + "\n".join(lines) + "\n}"
    output = subprocess.run(
        ["dot", "-Tplain"], input=source, capture_output=True, text=True, check=True, timeout=20
    ).stdout

    rows = [line.split() for line in output.replace("\\\n", "").splitlines()]
    size = np.array(rows[0][2:4], float) * _POINTS

    def points(words: list[str]) -> np.ndarray:
        return np.array(words, float).reshape(-1, 2) * [_POINTS, -_POINTS] + [0, size[1]]

    centers = {row[1]: points(row[2:4])[0] for row in rows if row[0] == "node"}
    halves: dict[str, list[np.ndarray]] = {name: [] for name in sizes}
    for _, tail, head, count, *rest in (row for row in rows if row[0] == "edge"):
        curve = _bezier(points(rest[: 2 * int(count)]))
        halves[head if head[0] == "r" else tail].append(curve)
    paths = []
    for index, (a, b) in enumerate(pairs):
        first, second = sorted(halves[f"r{index}"], key=lambda curve: curve[0, 0])
        path = np.vstack([first, second[::-1] if a == b else second])
        paths.append(path[::-1] if columns[a] > columns[b] else path)
    placed = [(index, centers[f"o{index}"]) for index in columns]
    return Layout(size, placed, [centers[f"r{index}"] for index in range(len(pairs))], paths)


def _bezier(controls: np.ndarray) -> np.ndarray:
    """(M, 2) points along the cubic spline with (3n + 1, 2) control points."""
    t = np.linspace(0, 1, 16)[:, None]
    weights = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    return np.vstack([weights @ controls[i : i + 4] for i in range(0, len(controls) - 1, 3)])


def _in_rows(pairs: Pairs, objects: list[np.ndarray], relations: list[np.ndarray]) -> Layout:
    left, right = (max(objects[end][0] for end in ends) for ends in zip(*pairs, strict=True))
    middle = max(size[0] for size in relations) + 2 * _STEP
    layout = Layout(np.array([left + middle + right, _ROW * len(pairs)]), [], [], [])
    for row, (a, b) in enumerate(pairs):
        y = (row + 0.5) * _ROW
        layout.objects.append((a, np.array([left - objects[a][0] / 2, y])))
        layout.objects.append((b, np.array([left + middle + objects[b][0] / 2, y])))
        layout.relations.append(np.array([left + middle / 2, y]))
        layout.paths.append(np.linspace([left, y], [left + middle, y], 32))
    return layout
