"""Smooth lines, arrows and labels on Pillow. Points are (x, y) in the picture's pixels."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from .colors import INK, PAPER, object_color
from .selection import Edge, Node
from .text import Text, typeset

_SCALE = 2  # Pillow does not smooth edges, so shapes are drawn this much larger and then reduced.


@dataclass(frozen=True)
class Label:
    """Text on a rounded plate, followed by a `note` in smaller type."""

    text: Text
    fill: str
    outline: str
    ink: str
    height: float
    radius: float
    note: Text | None = None

    @property
    def size(self) -> np.ndarray:
        """(2,) width and height."""
        note = self.note.width + 5 if self.note else 0
        return np.array([np.ceil(self.text.width + note) + 16, self.height])


def object_label(node: Node, index: int) -> Label:
    suffix = "" if node.number is None else f" {node.number}"
    text = typeset(node.label, 14, bold=True, suffix=suffix)
    return Label(text, object_color(index, node.track), INK, INK, height=24, radius=5)


def relation_label(edge: Edge, color: str, *, scored: bool = False) -> Label:
    """A solid pill, or a hollow one for a relation that stepped back to its parent."""
    note = None
    if scored and edge.score is not None:
        note = typeset(f"{edge.score:.2f}" if edge.score >= 0.005 else "<0.01", 11)
    fill, ink = (PAPER, color) if edge.stepped_back else (color, PAPER)
    return Label(typeset(edge.predicate, 14), fill, ink, ink, height=22, radius=11, note=note)


def rectangles(centers: np.ndarray, size: np.ndarray) -> np.ndarray:
    """(..., 4) boxes from (..., 2) centres and sizes."""
    return np.concatenate([centers - size / 2, centers + size / 2], axis=-1)


def grow(boxes: np.ndarray, margin: float) -> np.ndarray:
    return boxes + margin * np.array([-1, -1, 1, 1])


def inside(points: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Whether (..., 2) points lie in (..., 4) boxes; leading dimensions broadcast."""
    x, y = points[..., 0], points[..., 1]
    return (x > boxes[..., 0]) & (x < boxes[..., 2]) & (y > boxes[..., 1]) & (y < boxes[..., 3])


class Canvas:
    """Collects shapes and text. All text ends up above all shapes, at its own sharp size."""

    def __init__(self, background: Image.Image) -> None:
        size = (background.width * _SCALE, background.height * _SCALE)
        self._image = background.resize(size, Image.Resampling.NEAREST)
        self._draw = ImageDraw.Draw(self._image)
        self._texts: list[tuple[float, float, Text, str]] = []

    def line(self, points: np.ndarray, color: str, width: float) -> None:
        scaled = (points * _SCALE).ravel().tolist()
        self._draw.line(scaled, color, round(width * _SCALE), joint="curve")

    def frame(
        self, box: np.ndarray, color: str, width: float, fill: str | None = None, radius: float = 3
    ) -> None:
        """A rounded rectangle whose outline lies inside `box`."""
        left, top, right, bottom = np.round(box * _SCALE).tolist()
        corners = (left, top, max(left, right - 1), max(top, bottom - 1))
        self._draw.rounded_rectangle(corners, radius * _SCALE, fill, color, round(width * _SCALE))

    def arrow(self, path: np.ndarray, color: str, width: float, halo: str | None = None) -> None:
        """Follow (M, 2) points, with the arrow's tip at the last."""
        tip, length = path[-1], 6 + 2.5 * width
        far = np.flatnonzero(np.hypot(*(path - tip).T) >= length)
        shaft = path[: far[-1] + 1 if len(far) else 1]
        back = (shaft[-1] - tip) * length / max(np.hypot(*(shaft[-1] - tip)), 1e-6)
        side = 0.42 * np.array([-back[1], back[0]])
        head = np.array([tip + back, tip + back + side, tip, tip + back - side, tip + back])
        shaft = np.vstack([shaft, tip + 0.9 * back])
        if halo:
            self.line(shaft, halo, width + 2)
            self.line(head, halo, 2.5)
        self.line(shaft, color, width)
        self._draw.polygon((head * _SCALE).ravel().tolist(), color)

    def label(self, label: Label, box: np.ndarray) -> None:
        box = np.round(box + 0.01)  # The nudge sends both ends of a side the same way.
        self.frame(box, label.outline, 1, label.fill, label.radius)
        x, y = box[0] + 8, (box[1] + box[3]) / 2
        self._texts.append((x, y, label.text, label.ink))
        if label.note:
            self._texts.append((x + label.text.width + 5, y + 1, label.note, label.ink))

    def text(self, x: float, y: float, text: Text, color: str) -> None:
        """Write from `x` rightwards, centred on `y`."""
        self._texts.append((x, y, text, color))

    def finish(self) -> Image.Image:
        image = self._image.reduce(_SCALE)
        draw = ImageDraw.Draw(image)
        for x, y, text, color in self._texts:
            baseline = round(y + 0.33 * text.font.size)
            draw.text((round(x), baseline), text.string, color, text.font, anchor="ls")
        return image
