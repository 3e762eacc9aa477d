"""The whole picture, and the file that it is saved in."""

import base64
import hashlib
import html
import io
import re
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from hier_sgg.annotations.images import Photo
from hier_sgg.files import StrPath, atomic_write
from hier_sgg.hierarchy import Hierarchy
from hier_sgg.structures import SceneGraph

from .colors import INK, PAPER, Palette
from .diagram import draw_diagram, draw_legend
from .overlay import draw_overlay
from .selection import MAX_RELATIONS, select
from .text import typeset, write

_MARGIN = 20
_TITLE = 44
# Never a photo's own name, even if pictures are saved beside the photos.
PICTURE_SUFFIX = ".graph.jpg"
PICTURES = "visualizations"  # Their folder, beside a predictions file.
_JPEG = {"quality": 92, "subsampling": 0}  # Full colour detail keeps text sharp.
_UNSAFE = re.compile(r'[\x00-\x1f\ud800-\udfff<>:"\\|?*]')


def draw_scene_graph(
    graph: SceneGraph,
    image: np.ndarray | Photo | None,
    *,
    hierarchy: Hierarchy | None = None,
    max_relations: int = MAX_RELATIONS,
    min_score: float | None = None,
    palette: Palette | None = None,
) -> Image.Image:
    """Draw boxes and labelled arrows over the photo, beside a node-and-edge graph.

    Args:
        graph: ground truth or a prediction, with boxes in the pixels of `image`.
        image: (H, W, 3) uint8 RGB, a reduced `Photo`, or None for a plain background.
        hierarchy: gives the parents that `graph.parents` does not. Colours go by parent.
        max_relations: the most relations to show, up to 100.
        min_score: the lowest triplet score to show. By default it follows the image's best.
        palette: the parents' colours; by default `Palette(hierarchy)`.
    """
    selection = select(graph, hierarchy, max_relations, min_score)
    palette = palette or Palette(hierarchy)
    photo = draw_overlay(
        graph, Photo.of(image) if isinstance(image, np.ndarray) else image, selection, palette
    )
    diagram = draw_diagram(selection, palette)

    if photo.width > 2.2 * photo.height:  # A panorama has its graph below it.
        width = max(photo.width, diagram.width)
        height = photo.height + _MARGIN + diagram.height
        photo_at = ((width - photo.width) // 2, 0)
        diagram_at = ((width - diagram.width) // 2, photo.height + _MARGIN)
    else:
        width, height = photo.width + _MARGIN + diagram.width, max(photo.height, diagram.height)
        photo_at = (0, 0)
        diagram_at = (photo.width + _MARGIN, (height - diagram.height) // 2)
    legend = draw_legend(selection, palette, width)

    picture = Image.new("RGB", (width + 2 * _MARGIN, _TITLE + height + legend.height + 24), PAPER)
    for panel, (x, y) in ((photo, photo_at), (diagram, diagram_at), (legend, (0, height + 12))):
        picture.paste(panel, (_MARGIN + x, _TITLE + y))
    frame = "" if graph.frame is None else f", frame {graph.frame}"
    title = typeset(graph.file_name, 15, width - 150, bold=True, suffix=frame)
    write(picture, _MARGIN, _TITLE - 15, title, INK)
    return picture


def picture_path(graph: SceneGraph, folder: StrPath, suffix: str = PICTURE_SUFFIX) -> Path:
    """Where below `folder` the graph's picture goes: `a/b.png` gives `a/b.png.graph.jpg`.

    A name that is not a plain relative path keeps its last part, with a hash of the whole.
    """
    name = graph.file_name
    parts = name.split("/")
    if _UNSAFE.search(name) or not all(p.strip(". ") and len(p.encode()) <= 200 for p in parts):
        digest = hashlib.sha256(ascii(name).encode()).hexdigest()[:12]
        last = _UNSAFE.sub("_", re.split(r"[/\\]", name)[-1])[-48:].lstrip(".")
        parts = [f"{last or 'image'}.{digest}"]
    frame = "" if graph.frame is None else f".frame{graph.frame:06d}"
    return Path(folder, *parts[:-1], parts[-1] + frame + suffix)


def save_picture(
    graph: SceneGraph, image: np.ndarray | Photo | None, folder: StrPath, **options: Any
) -> Path:
    """Draw the graph with `draw_scene_graph`'s options, and save it at its `picture_path`."""
    jpeg, path = picture_jpeg(graph, image, **options), picture_path(graph, folder)
    with atomic_write(path) as temporary:
        temporary.write_bytes(jpeg)
    return path


def picture_jpeg(graph: SceneGraph, image: np.ndarray | Photo | None, **options: Any) -> bytes:
    """The content of the file that `save_picture` writes."""
    return to_jpeg(draw_scene_graph(graph, image, **options), **_JPEG)


def picture_html(graph: SceneGraph) -> str:
    """An `<img>` of the graph over its own `image`, if it has one."""
    photo = None if graph.image is None else Photo.of(graph.image, graph.size)
    source = data_url(picture_jpeg(graph, photo))
    return f'<img alt="{html.escape(repr(graph))}" style="max-width: 100%" src="{source}">'


def to_jpeg(image: Image.Image, **options: Any) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", **options)
    return buffer.getvalue()


def data_url(jpeg: bytes) -> str:
    """An address that holds the image, which a page shows with no file or network."""
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
