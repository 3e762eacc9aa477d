"""The node-and-edge panel, and the legend."""

import numpy as np
from PIL import Image

from .arrangement import arrange
from .canvas import THIN, Canvas, blank, object_label, relation_label
from .colors import INK, MUTED, PAPER, Palette
from .selection import Selection
from .text import typeset

_BORDER = 8
_MIN_WIDTH = 300


def draw_diagram(selection: Selection, palette: Palette) -> Image.Image:
    """The related objects as a graph, with the other objects in rows below it."""
    edges = selection.edges
    names = [object_label(node, index) for index, node in enumerate(selection.nodes)]
    pills = [relation_label(edge, palette[edge.parent], scored=True) for edge in edges]
    pairs = [(edge.subject, edge.object) for edge in edges]
    arrangement = arrange(pairs, [name.size for name in names], [pill.size for pill in pills])

    width = max(arrangement.size[0], _MIN_WIDTH)
    related = {index for index, _ in arrangement.objects}
    lone = [name for index, name in enumerate(names) if index not in related]
    corners, lone_height = _flow([name.size[0] for name in lone], width, 10, 34)
    heading = "other objects" if edges else "no relations to show"
    top = arrangement.size[1] + (62 if edges else 36)
    height = top + lone_height if lone or not edges else arrangement.size[1]

    canvas = Canvas(blank(int(width) + 2 * _BORDER, int(height) + 2 * _BORDER, PAPER))
    for edge, path in zip(edges, arrangement.paths, strict=True):
        canvas.arrow(path + _BORDER, palette[edge.parent], THIN)
    for pill, box in zip(pills, arrangement.relations, strict=True):
        canvas.label(pill, box + _BORDER)
    for index, box in arrangement.objects:
        canvas.label(names[index], box + _BORDER)
    if lone or not edges:
        canvas.text(_BORDER, _BORDER + top - 16, typeset(heading, 13), MUTED)
    for name, (x, y) in zip(lone, corners, strict=True):
        canvas.label(name, np.array([0, 0, *name.size]) + np.tile([x, top + y], 2) + _BORDER)
    return canvas.finish()


def draw_legend(selection: Selection, palette: Palette, width: int) -> Image.Image:
    """A swatch for each parent that is shown, and a line on what is not shown."""
    parents = sorted({edge.parent for edge in selection.edges})
    entries = [(typeset(parent, 14), palette[parent], palette[parent]) for parent in parents]
    if any(edge.stepped_back for edge in selection.edges):
        entries.append((typeset("only the parent is predicted", 14, width), MUTED, PAPER))
    corners, height = _flow([28 + text.width for text, _, _ in entries], width, 22, 26)

    canvas = Canvas(blank(width, int(height) + 26, PAPER))
    for (text, outline, fill), (x, y) in zip(entries, corners, strict=True):
        canvas.plate(np.array([x, y + 6, x + 22, y + 18]), outline, fill, radius=6)
        canvas.text(x + 28, y + 12, text, INK)
    canvas.text(0, height + 13, typeset(caption(selection), 13, width), MUTED)
    return canvas.finish()


def caption(selection: Selection) -> str:
    """Such as "12 relations shown, 46 left out, 1 repeat merged · 9 objects shown"."""

    def count(number: int, noun: str) -> str:
        return f"{number:,} {noun}{'' if number == 1 else 's'}"

    relations = f"{count(len(selection.edges), 'relation')} shown"
    if selection.left_out:
        relations += f", {selection.left_out:,} left out"
    if selection.repeats:
        relations += f", {count(selection.repeats, 'repeat')} merged"
    objects = f"{count(len(selection.nodes), 'object')} shown"
    if selection.objects_left_out:
        objects += f", {selection.objects_left_out:,} left out"
    return f"{relations}  ·  {objects}"


def _flow(
    widths: list[float], limit: float, gap: float, row: float
) -> tuple[list[tuple[float, float]], float]:
    """Set items in rows, as words are. Returns their top left corners and the total height."""
    corners, x, y = [], 0.0, 0.0
    for width in widths:
        if x and x + width > limit:
            x, y = 0, y + row
        corners.append((x, y))
        x += width + gap
    return corners, y + row if widths else 0
