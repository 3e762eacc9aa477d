"""Drawn scenes of simple shapes: a data set that needs no download.

Every relation follows from the picture by `predicate_of`. Near-synonyms differ only in the
shapes involved, as "sitting on" and "standing on" do in real annotations.
"""

import colorsys
import logging
import random
import zlib
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw

from hier_sgg.files import atomic_write, cache_dir
from hier_sgg.structures import SceneGraph, Vocabulary, write_jsonl

SCENE_SETS = {"shapes_train": 2000, "shapes_val": 100, "shapes_test": 200}  # Images in each.
SIZE = 128
VOCABULARY = Vocabulary(
    ("ball", "block", "cone", "star", "cloud", "table", "frame", "ring"),
    (
        *("on", "sitting on", "standing on", "in", "inside", "under", "below"),
        *("above", "over", "next to", "left of", "right of"),
    ),
)
_SMALL = ("ball", "block", "cone", "star")
_ZOOM = 3  # Shapes are drawn larger and scaled down, for smooth edges.


class Shape(NamedTuple):
    name: str
    x1: int
    y1: int
    x2: int
    y2: int


def predicate_of(a: Shape, b: Shape) -> str | None:
    """How `a` lies towards `b`, if they are close enough to be related."""
    across = max(a.x1, b.x1) - min(a.x2, b.x2)  # Gaps; negative where the spans overlap.
    down = max(a.y1, b.y1) - min(a.y2, b.y2)
    if across < 0 and down < 0:
        holder = {"ring": "in", "frame": "inside", "table": "under"}.get(b.name)
        return holder if a.name in _SMALL else None
    if across <= -6 and down == 0 and a.y1 < b.y1:
        return {"ball": "sitting on", "cone": "standing on"}.get(a.name, "on")
    if across <= -6 and 4 <= down <= 30:
        return "below" if a.y1 > b.y1 else "over" if a.name == "cloud" else "above"
    if down <= -6 and 0 <= across <= 30:
        return "next to" if across <= 3 else "left of" if a.x1 < b.x1 else "right of"
    return None


def _group(rng: random.Random) -> list[Shape]:
    """Two or three shapes that belong together, around the origin."""

    def small(x: int, bottom: int) -> Shape:
        size = rng.randint(18, 26)
        return Shape(rng.choice(_SMALL), x - size // 2, bottom - size, x - size // 2 + size, bottom)

    kind = rng.choice(["table", "table", "holder", "stack", "row", "sky"])
    if kind == "table":
        half = rng.randint(25, 32)
        things = [small(rng.randint(-12, 12), 0), small(rng.randint(-5, 5), 36)]
        return [Shape("table", -half, 0, half, 36), *rng.sample(things, rng.choice([1, 1, 2]))]
    if kind == "holder":
        half = rng.randint(23, 27)
        return [Shape(rng.choice(["frame", "ring"]), -half, -half, half, half), small(0, 11)]
    if kind == "stack":
        return [Shape("block", -14, 0, 14, 28), small(rng.randint(-4, 4), 0)]
    first = small(0, 0)
    if kind == "sky":
        return [first, Shape("cloud", -21, -58, 21, -36)]
    second, shift = small(0, 0), rng.choice([1, 1, 16])
    shift += first.x2 - second.x1
    return [first, second._replace(x1=second.x1 + shift, x2=second.x2 + shift)]


def arrange(rng: random.Random) -> list[Shape]:
    """Up to three groups, at random places where they do not touch."""
    shapes: list[Shape] = []
    groups = rng.randint(2, 3)
    for _ in range(40):
        group = _group(rng)
        _, x1, y1, x2, y2 = zip(*group, strict=True)
        dx = rng.randint(2 - min(x1), SIZE - 2 - max(x2))
        dy = rng.randint(2 - min(y1), SIZE - 2 - max(y2))
        group = [Shape(s.name, s.x1 + dx, s.y1 + dy, s.x2 + dx, s.y2 + dy) for s in group]
        gaps = (
            max(a.x1 - b.x2, b.x1 - a.x2, a.y1 - b.y2, b.y1 - a.y2) for a in group for b in shapes
        )
        if groups and min(gaps, default=SIZE) >= 8:
            shapes, groups = shapes + group, groups - 1
    return shapes


def paint(shapes: list[Shape], rng: random.Random) -> Image.Image:
    def colour(saturation: float, value: float) -> tuple[int, ...]:
        return tuple(round(255 * x) for x in colorsys.hsv_to_rgb(rng.random(), saturation, value))

    image = Image.new("RGB", (SIZE * _ZOOM,) * 2, colour(0.08, 0.97))
    pen = ImageDraw.Draw(image)
    for shape in shapes:
        _paint_shape(pen, shape, colour(rng.uniform(0.5, 0.8), rng.uniform(0.55, 0.85)))
    return image.reduce(_ZOOM)


def _paint_shape(pen: ImageDraw.ImageDraw, shape: Shape, colour: tuple[int, ...]) -> None:
    def at(*shares: float) -> list[float]:
        """Points in the picture, from x, y, x, y… as shares of the shape's box."""
        spans = [(shape.x1, shape.x2), (shape.y1, shape.y2)] * (len(shares) // 2)
        return [_ZOOM * (a + t * (b - a)) for t, (a, b) in zip(shares, spans, strict=True)]

    whole = at(0, 0, 1, 1)
    match shape.name:
        case "ball":
            pen.ellipse(whole, colour)
        case "block":
            pen.rectangle(whole, colour)
        case "ring":
            pen.ellipse(whole, outline=colour, width=4 * _ZOOM)
        case "frame":
            pen.rectangle(whole, outline=colour, width=4 * _ZOOM)
        case "cone":
            pen.polygon(at(0.5, 0, 1, 1, 0, 1), colour)
        case "star":
            pen.polygon(at(0.5, 0, 0.68, 0.62, 0.32, 0.62), colour)
            pen.polygon(at(0, 0.38, 1, 0.38, 0.5, 0.76), colour)
            pen.polygon(at(0.4, 0.38, 0.6, 0.38, 0.81, 1, 0.5, 0.76, 0.19, 1), colour)
        case "cloud":
            for puff in [(0, 0.35, 0.45, 1), (0.22, 0, 0.78, 1), (0.55, 0.35, 1, 1)]:
                pen.ellipse(at(*puff), colour)
        case "table":
            for plank in [(0, 0, 1, 0.16), (0.03, 0, 0.11, 1), (0.89, 0, 0.97, 1)]:
                pen.rectangle(at(*plank), colour)


def make_scene(name: str, index: int) -> tuple[SceneGraph, Image.Image]:
    """Scene `index` of the set `name`. It is the same on every call."""
    rng = random.Random(f"{name}/{index}")
    shapes = arrange(rng)
    relations = [
        (i, j, VOCABULARY.predicate_index[predicate])
        for (i, a), (j, b) in permutations(enumerate(shapes), 2)
        if (predicate := predicate_of(a, b))
    ]
    boxes = [shape[1:] for shape in shapes]
    labels = [VOCABULARY.object_index[shape.name] for shape in shapes]
    graph = SceneGraph.build(
        VOCABULARY, f"{index:04d}.png", boxes, labels, relations, width=SIZE, height=SIZE
    )
    return graph, paint(shapes, rng)


def write_scenes(folder: Path, name: str, count: int) -> Path:
    """Draw `count` scenes into `folder`. The annotation file, which is returned, comes last."""
    (folder / "images").mkdir(parents=True, exist_ok=True)
    graphs = []
    for index in range(count):
        graph, image = make_scene(name, index)
        with atomic_write(folder / "images" / graph.file_name) as temporary:
            image.save(temporary, compress_level=1)
        graphs.append(graph)
    write_jsonl(folder / "scenes.jsonl", graphs, VOCABULARY)
    return folder / "scenes.jsonl"


def ensure_scenes(name: str) -> Path:
    """The annotation file of one of `SCENE_SETS`, which is drawn into the cache on first use."""
    folder = cache_dir("scenes") / f"{zlib.crc32(Path(__file__).read_bytes()):08x}" / name
    if not (folder / "scenes.jsonl").exists():
        logging.getLogger(__name__).info(f"Drawing {SCENE_SETS[name]:,} scenes for {name}")
        write_scenes(folder, name, SCENE_SETS[name])
    return folder / "scenes.jsonl"
