"""Smooth lines, arrows and labels on a picture. Points are (x, y) in the picture's pixels."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageColor, ImageDraw

from .colors import INK, PAPER, object_color
from .selection import Edge, Node
from .text import Text, typeset, write

_SCALE = 4  # Pillow does not smooth edges, so plates are drawn this much larger and then reduced.
_BITS = 4  # OpenCV takes points as whole numbers, with this many bits for the fraction.
# A smooth line in OpenCV has one of few widths: about 1.5, 3 or 5 pixels for these thicknesses.
THIN, BOLD, _HALO = 1, 2, 4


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
    half = size / 2
    return np.concatenate([centers - half, centers + half], axis=-1)


def grow(boxes: np.ndarray, margin: float) -> np.ndarray:
    return boxes + np.array([-margin, -margin, margin, margin])


def inside(points: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Whether (..., 2) points lie in (..., 4) boxes; leading dimensions broadcast."""
    x, y = points[..., 0], points[..., 1]
    return (x > boxes[..., 0]) & (x < boxes[..., 2]) & (y > boxes[..., 1]) & (y < boxes[..., 3])


def blank(width: int, height: int, color: str) -> np.ndarray:
    """(H, W, 3) uint8 RGB of one colour."""
    return np.tile(np.array(ImageColor.getrgb(color) * width, np.uint8), height).reshape(
        height, width, 3
    )


class Canvas:
    """Draws on the (H, W, 3) uint8 RGB array it is given. Plates cover lines, and text both."""

    def __init__(self, pixels: np.ndarray) -> None:
        self._pixels = pixels
        self._plates: list[tuple[Image.Image, tuple[int, int]]] = []
        self._texts: list[tuple[float, float, Text, str]] = []

    def line(self, points: np.ndarray, color: str, thickness: int) -> None:
        rgb = ImageColor.getrgb(color)
        cv2.polylines(self._pixels, [_fixed(points)], False, rgb, thickness, cv2.LINE_AA, _BITS)

    def frame(self, box: np.ndarray, color: str) -> None:
        """A line of this colour along the box's sides, with a dark edge on its outside."""
        left, top, right, bottom = np.round(box).astype(int).tolist()
        for inset, shade in enumerate((INK, color, color, color), -2):
            corners = (left + inset, top + inset), (right - 1 - inset, bottom - 1 - inset)
            cv2.rectangle(self._pixels, *corners, ImageColor.getrgb(shade))

    def arrow(self, path: np.ndarray, color: str, thickness: int, halo: str | None = None) -> None:
        """Follow (M, 2) points, with the arrow's tip at the last."""
        tip, length = path[-1], 7 + 3 * thickness
        far = np.flatnonzero(np.hypot(*(path - tip).T) >= length)
        shaft = path[: far[-1] + 1 if len(far) else 1]
        back = (shaft[-1] - tip) * length / max(np.hypot(*(shaft[-1] - tip)), 1e-6)
        side = 0.38 * np.array([-back[1], back[0]])
        head = np.array([tip + back + side, tip, tip + back - side, tip + back + side])
        shaft = np.vstack([shaft, tip + 0.9 * back])
        if halo:
            self.line(shaft, halo, _HALO)
            self.line(head, halo, BOLD)
        self.line(shaft, color, thickness)
        cv2.fillConvexPoly(self._pixels, _fixed(head), ImageColor.getrgb(color), cv2.LINE_AA, _BITS)

    def plate(self, box: np.ndarray, outline: str, fill: str, radius: float) -> None:
        """A rounded rectangle that fills a box of whole pixels."""
        left, top, right, bottom = box.astype(int).tolist()
        plate = _plate(right - left, bottom - top, outline, fill, radius)
        self._plates.append((plate, (left, top)))

    def label(self, label: Label, box: np.ndarray) -> None:
        box = np.round(box + 0.01)  # The nudge sends both ends of a side the same way.
        self.plate(box, label.outline, label.fill, label.radius)
        x, y = box[0] + 8, (box[1] + box[3]) / 2
        self._texts.append((x, y, label.text, label.ink))
        if label.note:
            self._texts.append((x + label.text.width + 5, y + 1, label.note, label.ink))

    def text(self, x: float, y: float, text: Text, color: str) -> None:
        """Write from `x` rightwards, centred on `y`."""
        self._texts.append((x, y, text, color))

    def finish(self) -> Image.Image:
        image = Image.fromarray(self._pixels)
        for plate, corner in self._plates:
            image.paste(plate, corner, plate)
        for x, y, text, color in self._texts:
            write(image, round(x), round(y + 0.33 * text.font.size), text, color)
        return image


def _fixed(points: np.ndarray) -> np.ndarray:
    """OpenCV's whole numbers are the pixels' centres, where ours are their corners."""
    return np.rint((points - 0.5) * 2**_BITS).astype(np.int32)


@lru_cache(maxsize=2048)
def _plate(width: int, height: int, outline: str, fill: str, radius: float) -> Image.Image:
    large = Image.new("RGBA", (width * _SCALE, height * _SCALE))
    corners = 0, 0, large.width - 1, large.height - 1
    ImageDraw.Draw(large).rounded_rectangle(corners, radius * _SCALE, fill, outline, _SCALE)
    return large.reduce(_SCALE)
