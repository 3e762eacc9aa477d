import shutil
from collections import defaultdict
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from PIL import Image, ImageColor
from tests.visualization.scenes import AWKWARD_NAMES, random_scene, scene

from hier_sgg.annotations import open_dataset, read_image
from hier_sgg.annotations.images import Photo
from hier_sgg.hierarchy import Hierarchy
from hier_sgg.structures import encode_mask
from hier_sgg.visualization import Palette, arrangement, draw_scene_graph, save_picture, select
from hier_sgg.visualization.canvas import Canvas
from hier_sgg.visualization.colors import PARENT_COLORS, object_color
from hier_sgg.visualization.overlay import draw_overlay

RIDER = scene([("person", [10, 5, 50, 60]), ("horse", [30, 40, 90, 90])], [(0, "ride", 1)])
needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")


class Panel:
    """What was really drawn on one canvas."""

    def __init__(self):
        self.labels, self.arrows, self.size = [], [], None

    @property
    def words(self):
        return [label.text.string for label, _ in self.labels]

    def name_at(self, point):
        """The object's label that a point touches."""
        (name,) = [
            label.text.string
            for label, box in self.labels
            if label.radius < 10 and np.abs(np.clip(point, box[:2], box[2:]) - point).max() < 1
        ]
        return name


@pytest.fixture
def panels(monkeypatch):
    """Draws a graph, and returns its photo panel and its diagram."""
    seen = defaultdict(Panel)

    def spy(method, record):
        original = getattr(Canvas, method)

        def wrapper(canvas, *args, **options):
            result = original(canvas, *args, **options)
            record(seen[canvas], result, *args)
            return result

        monkeypatch.setattr(Canvas, method, wrapper)

    spy("label", lambda panel, _, label, box: panel.labels.append((label, box)))
    spy("arrow", lambda panel, _, path, *style: panel.arrows.append(path))
    spy("finish", lambda panel, image: setattr(panel, "size", image.size))

    def draw(graph, image=None, **options):
        seen.clear()
        draw_scene_graph(graph, image, **options)
        return list(seen.values())[:2]

    return draw


@pytest.fixture
def without_dot(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    arrangement._warn.cache_clear()


def assert_readable(panel):
    for label, box in panel.labels:
        assert (box[:2] >= 0).all()
        assert (box[2:] <= panel.size).all()
        assert label.text.font.getbbox(label.text.string)[2] < box[2] - box[0] - 8
    for (_, a), (_, b) in combinations(panel.labels, 2):
        assert a[2] < b[0] or b[2] < a[0] or a[3] < b[1] or b[3] < a[1]


@pytest.mark.parametrize("seed", range(60))
def test_no_labels_overlap_and_both_panels_show_everything(panels, seed):
    graph = random_scene(seed)
    photo, diagram = panels(graph)
    assert_readable(photo)
    assert_readable(diagram)
    selection = select(graph)
    assert len(photo.labels) == len(selection.nodes) + len(selection.edges)
    assert set(photo.words) == set(diagram.words)


@pytest.mark.parametrize("seed", range(5))
def test_no_labels_overlap_at_the_most_relations_allowed(panels, seed):
    for panel in panels(random_scene(seed), max_relations=100):
        assert_readable(panel)


@pytest.mark.parametrize("dot", [pytest.param(True, marks=needs_dot), False])
@pytest.mark.parametrize("seed", range(10))
def test_the_diagrams_arrows_go_from_subject_to_object(panels, request, seed, dot):
    if not dot:
        request.getfixturevalue("without_dot")
    rng = np.random.default_rng(seed)
    relations = [(a, f"p{i}", b) for i, (a, b) in enumerate(rng.integers(7, size=(12, 2)))]
    _, diagram = panels(scene([(f"o{i}", [i, 0, i + 1, 9]) for i in range(7)], relations))
    assert_readable(diagram)
    read = set()
    for path in diagram.arrows:
        dense = np.linspace(path[:-1], path[1:], 20).reshape(-1, 2)
        (crossed,) = [
            label.text.string
            for label, box in diagram.labels
            if ((dense > box[:2] + 1) & (dense < box[2:] - 1)).all(1).any()
        ]
        read.add((diagram.name_at(path[0]), crossed, diagram.name_at(path[-1])))
    assert read == {(f"o{a}", p, f"o{b}") for a, p, b in relations}


def test_the_photos_arrow_goes_from_subject_to_object(panels):
    photo, _ = panels(RIDER)
    (path,) = photo.arrows
    boxes = {label.text.string: box for label, box in photo.labels}
    for point, name in ((path[0], "person"), (path[-1], "horse")):
        assert np.abs(np.clip(point, boxes[name][:2], boxes[name][2:]) - point).max() < 6


@needs_dot
def test_dot_draws_each_object_once(panels, caplog):
    _, diagram = panels(scene([("a", [0, 0, 5, 5])], [(0, "on", 0), (0, "in", 0)]))
    assert sorted(diagram.words) == ["a", "in", "on"]
    assert not caplog.text


@pytest.mark.parametrize("script", [None, "exit 1", "echo nonsense"])
def test_a_missing_or_broken_dot_costs_one_warning(panels, without_dot, tmp_path, caplog, script):
    if script:
        (tmp_path / "dot").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "dot").chmod(0o755)
    for _ in range(2):
        assert sorted(panels(RIDER)[1].words) == ["horse", "person", "ride"]
    assert caplog.text.count("Graphviz") == 1


@pytest.mark.parametrize("name", [*AWKWARD_NAMES, "\\N", "a:b", "}"])
def test_names_stay_text(panels, name):
    for panel in panels(scene([(name, [0, 0, 9, 9]), (name, [20, 0, 29, 9])], [(0, name, 1)])):
        assert sorted(panel.words) == [name, f"{name} 1", f"{name} 2"]


@pytest.mark.parametrize("size", [(96, 96), (6000, 4000), (4000, 500), (400, 3000)])
def test_a_box_is_drawn_around_its_pixels_at_any_size(size):
    width, height = size
    image = np.zeros((height, width, 3), np.uint8)
    box = [width // 8, height // 4, width // 2, 3 * height // 4]
    image[box[1] : box[3], box[0] : box[2], 2] = 255
    graph = scene([("a", box)])
    pixels = np.asarray(draw_overlay(graph, Photo.of(image), select(graph), Palette()))

    def bounds(color):
        ys, xs = np.nonzero((pixels == color).all(2))
        return np.array([xs.min(), ys.min(), xs.max(), ys.max()])

    assert 300 <= min(pixels.shape[:2]) <= max(pixels.shape[:2]) <= 1400
    assert np.abs(bounds(ImageColor.getrgb(object_color(0))) - bounds((0, 0, 255))).max() <= 8


@pytest.mark.parametrize("shape", [None, (1, 1, 3), (1, 5000, 3), (5000, 1, 3), (20, 20)])
@pytest.mark.parametrize("boxes", [[], [[0, 0, 0, 0]], [[-9, -9, -1, -1], [1e9, 5, 1e30, 2]]])
def test_empty_graphs_and_absurd_boxes_are_drawn(panels, shape, boxes):
    graph = scene([("a", box) for box in boxes], [(0, "on", len(boxes) - 1)] if boxes else [])
    photo, _ = panels(graph, shape and np.zeros(shape, np.uint8))
    assert len(photo.labels) == len(boxes) + bool(boxes)


def test_a_parent_has_one_colour_in_every_picture_and_in_the_legend(panels):
    hierarchy = Hierarchy({"top": ["ride", "sit on"], "by": ["near"]}, ["ride", "sit on", "near"])
    objects = [("a", [0, 0, 9, 9]), ("b", [20, 0, 29, 9])]
    other = scene(objects, [(0, "near", 1), (1, "sit on", 0)])
    fills = defaultdict(set)
    for graph in (RIDER, other):
        for panel in panels(graph, hierarchy=hierarchy):
            for label, _ in panel.labels:
                fills[label.text.string].add(label.fill)
    (color,) = fills["ride"]
    assert fills["sit on"] == {color} != fills["near"]
    legend = np.asarray(draw_scene_graph(RIDER, None, hierarchy=hierarchy))[-60:]
    assert (legend == ImageColor.getrgb(color)).all(2).any()


def test_known_parents_differ_while_there_are_colours():
    names = ["on", *(f"group {g}" for g in range(len(PARENT_COLORS) - 1))]
    for palette in (Palette(Hierarchy({n: [n] for n in names}, names)), Palette(parents=names)):
        assert {palette[name] for name in names} == set(PARENT_COLORS)
        assert palette["on"] == Palette()["on"]


def test_drawing_is_repeatable_and_leaves_the_photo_alone():
    image = np.random.default_rng(0).integers(256, size=(96, 96, 3), dtype=np.uint8)
    before = image.copy()
    first, second = (draw_scene_graph(random_scene(1), image).tobytes() for _ in range(2))
    assert first == second
    assert (image == before).all()


def test_every_name_gets_its_own_file_below_the_folder(tmp_path):
    folder = tmp_path / "deep" / "out"
    names = ["a.jpg", "a.png", "a", "b/a.jpg", "../a.jpg", "b/../a.jpg", str(tmp_path / "a.jpg")]
    names += ["..\\a.jpg", "C:\\a.jpg", "", "..", "a\0.jpg", "\udcff.jpg", "é" * 300, "é" * 301]
    graphs = [replace(RIDER, file_name=name) for name in names]
    graphs += [replace(RIDER, frame=frame) for frame in (0, 1)]
    paths = [save_picture(graph, None, folder) for graph in graphs]
    assert sorted(paths) == sorted(path for path in tmp_path.rglob("*") if path.is_file())
    assert all(path.resolve().is_relative_to(folder.resolve()) for path in paths)
    assert paths[3] == folder / "b" / "a.jpg.graph.jpg"
    with Image.open(paths[0]) as saved:
        assert saved.size == draw_scene_graph(RIDER, None).size


def test_real_photos_are_readable(panels, real_data):
    dataset = open_dataset(real_data / "vrd_photos" / "val")
    for index in range(15):
        for panel in panels(dataset[index], read_image(dataset.image_path(index))):
            assert_readable(panel)


def test_a_mask_tints_its_own_pixels_and_an_unnamed_object_is_numbered():
    pixels = np.zeros((600, 800), bool)
    pixels[400:550, 50:250] = True
    columns = {"mask": [encode_mask(pixels)]}
    graph = replace(
        scene([("a", [10, 10, 790, 590])], object_columns=columns), labels=np.array([-1])
    )
    (node,) = select(graph).nodes
    assert (node.label, node.number) == ("object", 1)
    photo = Photo.of(np.zeros((600, 800, 3), np.uint8))
    tinted, plain = (
        np.asarray(draw_overlay(x, photo, select(x), Palette()))
        for x in (graph, replace(graph, object_columns={}))
    )
    rows, columns = np.nonzero((tinted != plain).any(2))
    extent = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
    assert extent * 800 / tinted.shape[1] == pytest.approx([50, 400, 250, 550], abs=1)
    assert len(rows) == np.prod(extent[2:] - extent[:2])
