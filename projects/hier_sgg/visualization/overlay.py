"""The photo panel: masks, boxes, their labels, and labelled arrows between those."""

import numpy as np
from PIL import Image

from hier_sgg.annotations.images import Photo
from hier_sgg.structures import SceneGraph, box_areas, decode_mask

from .canvas import Canvas, grow, object_label, rectangles, relation_label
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
    extent = extent_of(graph, photo)
    scale = min(np.sqrt(_AREA / extent.prod()), *(_LARGEST / extent))
    size = np.maximum(np.round(extent * scale), 1).astype(int)
    panel = np.maximum(size, _SMALLEST)
    corner = (panel - size) // 2
    background = Image.new("RGB", panel.tolist(), BACKDROP)
    if photo is not None:
        background.paste(resize(photo.pixels, *size.tolist()), tuple(corner.tolist()))

    points = np.array([node.box for node in selection.nodes], np.float64).reshape(-1, 2, 2)
    boxes = (np.clip(np.sort(points, axis=1) * scale, 0, size) + corner).reshape(-1, 4)
    for index in np.argsort(-box_areas(boxes), kind="stable").tolist():  # Small ones go on top.
        if mask := selection.nodes[index].mask:
            pixels = decode_mask(mask, tuple(size.tolist()))
            color = object_color(index, selection.nodes[index].track)
            background.paste(color, tuple(corner.tolist()), _stencil(pixels))
    canvas = Canvas(background)
    annotate(canvas, boxes, selection, palette, panel, Places())
    return canvas.finish()


def extent_of(graph: SceneGraph, photo: Photo | None) -> np.ndarray:
    """Width and height: the photo's, else as recorded, else just enough for all the boxes."""
    if photo is not None:
        return np.array(photo.size, np.float64)
    if graph.width and graph.height and min(graph.width, graph.height) > 0:
        return np.array([graph.width, graph.height], np.float64)
    corners = graph.boxes[np.isfinite(graph.boxes).all(1), 2:].astype(np.float64)
    return np.maximum(corners.max(0), 1) * 1.01 if len(corners) else np.array([4.0, 3.0])


def resize(image: np.ndarray, width: int, height: int) -> Image.Image:
    # Skipping pixels first spares a large photo a full copy; enough remain to average over.
    step = max(image.shape[1] // (2 * width), 1)
    photo = Image.fromarray(image[::step, ::step]).convert("RGB")
    return photo.resize((width, height), Image.Resampling.BICUBIC)


def _stencil(pixels: np.ndarray) -> Image.Image:
    """How much colour an (H, W) bool mask takes: a tint inside, and all of it along its edge."""
    around = np.pad(pixels, 1)
    inner = pixels & around[:-2, 1:-1] & around[2:, 1:-1] & around[1:-1, :-2] & around[1:-1, 2:]
    opacity = np.where(inner, np.uint8(255 * _MASK_OPACITY), pixels * np.uint8(255))
    return Image.fromarray(opacity)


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
        canvas.frame(grow(box, 1), INK, 3.5)
        canvas.frame(grow(box, 0.5), name.fill, 2.5)
    for index, center in centers.items():
        # A label that had to leave its box is tied to it.
        nearest = np.clip(center, boxes[index, :2], boxes[index, 2:])
        canvas.line(np.array([center, nearest]), INK, 3)
        canvas.line(np.array([center, nearest]), names[index].fill, 2)
    for index, arrow in arrows.items():
        canvas.arrow(arrow.path, palette[edges[index].parent], 3, halo=PAPER)
    for index, arrow in arrows.items():
        canvas.label(pills[index], arrow.plate)
    for index, plate in plates.items():
        canvas.label(names[index], plate)
