"""The photo panel: masks, boxes, their labels, and labelled arrows between those."""

import cv2
import numpy as np
from PIL import Image

from hier_sgg.annotations.fit import Size
from hier_sgg.annotations.images import Photo
from hier_sgg.structures import SceneGraph, box_areas, decode_mask

from .canvas import BOLD, THIN, Canvas, blank, object_label, rectangles, relation_label
from .colors import BACKDROP, INK, PAPER, Palette, object_color
from .placement import Places, place_objects, route_arrows
from .selection import Selection

# Every photo is scaled to about the same area, so that one size of type suits all.
_AREA = 820 * 615
_LARGEST = np.array([1400, 900])
_SMALLEST = np.array([420, 300])  # A narrower photo gets margins, which labels may use.
_MASK_OPACITY = 0.4


def draw_overlay(
    graph: SceneGraph, photo: Photo | None, selection: Selection, palette: Palette
) -> Image.Image:
    extent = extent_of(graph, photo.size if photo else None)
    scale = min(np.sqrt(_AREA / extent.prod()), *(_LARGEST / extent))
    size = np.maximum(np.round(extent * scale), 1).astype(int)
    panel = np.maximum(size, _SMALLEST)
    corner = (panel - size) // 2
    background = blank(int(panel[0]), int(panel[1]), BACKDROP)
    (left, top), (right, bottom) = corner, corner + size
    window = background[top:bottom, left:right]
    if photo is not None:
        window[:] = resize(photo.pixels, *size.tolist())

    points = np.array([node.box for node in selection.nodes], np.float64).reshape(-1, 2, 2)
    boxes = (np.clip(np.sort(points, axis=1) * scale, 0, size) + corner).reshape(-1, 4)
    for index in np.argsort(-box_areas(boxes), kind="stable").tolist():  # Small ones go on top.
        if mask := selection.nodes[index].mask:
            color = object_color(index, selection.nodes[index].track)
            _tint(window, decode_mask(mask, tuple(size.tolist())), color)
    canvas = Canvas(background)
    annotate(canvas, boxes, selection, palette, panel, Places())
    return canvas.finish()


def extent_of(graph: SceneGraph, photo_size: Size | None) -> np.ndarray:
    """Width and height: the photo's, else as recorded, else just enough for all the boxes."""
    if photo_size is not None:
        return np.array(photo_size, np.float64)
    if graph.width and graph.height and min(graph.width, graph.height) > 0:
        return np.array([graph.width, graph.height], np.float64)
    corners = graph.boxes[np.isfinite(graph.boxes).all(1), 2:].astype(np.float64)
    return np.maximum(corners.max(0), 1) * 1.01 if len(corners) else np.array([4.0, 3.0])


def resize(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """A new (height, width, 3) uint8 RGB array."""
    if image.shape[2:] != (3,):
        image = np.asarray(Image.fromarray(image).convert("RGB"))
    # OpenCV averages quickly only when it halves.
    while image.shape[1] >= 2 * width and image.shape[0] >= 2 * height:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    method = cv2.INTER_CUBIC if width > image.shape[1] else cv2.INTER_LINEAR
    return cv2.resize(image, (width, height), interpolation=method)


def _tint(pixels: np.ndarray, mask: np.ndarray, color: str) -> None:
    """Colour what an (H, W) bool mask covers: a little inside, and fully along its edge."""
    x, y, width, height = cv2.boundingRect(mask := mask.astype(np.uint8, order="C"))
    if not width:
        return
    pixels, mask = pixels[y : y + height, x : x + width], mask[y : y + height, x : x + width]
    paint = blank(width, height, color)
    tinted = cv2.addWeighted(paint, _MASK_OPACITY, pixels, 1 - _MASK_OPACITY, 0)
    around = np.pad(mask, 1)
    inner = mask & around[:-2, 1:-1] & around[2:, 1:-1] & around[1:-1, :-2] & around[1:-1, 2:]
    cv2.copyTo(cv2.copyTo(tinted, inner, paint), mask, pixels)


def annotate(
    canvas: Canvas,
    boxes: np.ndarray,
    selection: Selection,
    palette: Palette,
    panel: np.ndarray,
    places: Places,
) -> None:
    """Draw the selection, whose (N, 4) boxes are in the pixels of a panel of (2,) size."""
    edges = selection.edges
    names = [object_label(node, index) for index, node in enumerate(selection.nodes)]
    pills = [relation_label(edge, palette[edge.parent]) for edge in edges]
    pairs = [(edge.subject, edge.object) for edge in edges]
    reach = np.zeros((len(names), len(names)))
    for (a, b), pill in zip(pairs, pills, strict=True):
        reach[a, b] = reach[b, a] = max(reach[a, b], pill.size[0])
    sizes = np.array([name.size for name in names]).reshape(-1, 2)
    tracks = [node.track for node in selection.nodes]
    centers = place_objects(boxes, sizes, reach, panel, places.of_objects(tracks, boxes))
    plates = {index: rectangles(center, sizes[index]) for index, center in centers.items()}
    kept = places.of_relations(tracks, pairs, centers)
    arrows = route_arrows(boxes, plates, pairs, [pill.size for pill in pills], panel, kept)
    places.remember(tracks, boxes, pairs, centers, arrows)

    for box, name in zip(boxes, names, strict=True):
        canvas.frame(box, name.fill)
    for index, center in centers.items():
        # A label that had to leave its box is tied to it.
        nearest = np.clip(center, boxes[index, :2], boxes[index, 2:])
        canvas.line(np.array([center, nearest]), INK, BOLD)
        canvas.line(np.array([center, nearest]), names[index].fill, THIN)
    for index, arrow in arrows.items():
        canvas.arrow(arrow.path, palette[edges[index].parent], BOLD, halo=PAPER)
    for index, arrow in arrows.items():
        canvas.label(pills[index], arrow.plate)
    for index, plate in plates.items():
        canvas.label(names[index], plate)
