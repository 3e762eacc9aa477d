"""Boxes and photos that do not go together as they are."""

import time

import numpy as np
import pytest
from PIL import Image
from tests.annotations import miniatures as mini
from tests.annotations.miniatures import Scene, make_scenes
from tests.annotations.test_images import save_turned

from hier_sgg.annotations import UnreadableImage, check, open_dataset, read_image
from hier_sgg.annotations.check import check_dataset
from hier_sgg.annotations.fit import same_shape
from hier_sgg.annotations.opening import open_leniently
from hier_sgg.annotations.problems import Kind
from hier_sgg.annotations.video import PhotoReader
from hier_sgg.errors import InputError

# The second box passes the border by a little, which once made the photo's size replace its own.
SCENE = Scene(1, 200, 100, [[120, 60, 160, 90], [180, 0, 204, 20]], [0, 1], [(0, 1, 0)])


def write(folder, size, writer=mini.write_jsonl):
    mini.write_images(folder, [SCENE])
    Image.open(folder / "1.jpg").resize(size).save(folder / "1.jpg")
    return writer(folder, [SCENE])


def test_any_resizing_keeps_the_shape_and_a_crop_does_not():
    rng = np.random.default_rng(0)
    for size, scale in zip(
        rng.integers(100, 6000, (500, 2)), rng.uniform(0.1, 3, 500), strict=True
    ):
        assert same_shape(size, np.floor(size * scale))
        assert same_shape(np.round(size * scale), size)
    assert not same_shape((640, 480), (640, 470))


@pytest.mark.parametrize("size", [(100, 50), (67, 33), (400, 200)])
def test_boxes_stay_on_their_objects_in_a_resized_photo(tmp_path, size):
    dataset = open_dataset(write(tmp_path, size))
    graph, path = dataset[0], dataset.image_path(0)
    assert (graph.size, graph.boxes[0].tolist()) == ((200, 100), SCENE.boxes[0])
    assert np.abs(read_image(path, graph.size)[70:80, 130:150] - np.array([255, 0, 0])).max() < 40
    photo = PhotoReader()(path, graph)
    assert (photo.size, photo.pixels.shape[1::-1]) == ((200, 100), size)
    report = check_dataset(dataset)
    assert report.ok
    assert report.problems[-1].kind == Kind.RESIZED


def test_a_resized_photo_that_was_annotated_before_rotation_stays_as_stored(tmp_path):
    assert read_image(save_turned(tmp_path / "a.jpg", 6), (60, 40)).shape == (40, 60, 3)


@pytest.mark.parametrize(
    ("writer", "size", "cause"),
    [
        (mini.write_jsonl, (100, 100), "says 200×100, but the image is 100×100, another shape"),
        (mini.write_vrd, (100, 50), r"\[120, 60, 160, 90\] lies mostly outside the 100×50 image"),
    ],
)
def test_boxes_that_do_not_fit_are_refused(tmp_path, writer, size, cause):
    path = write(tmp_path, size, writer)
    with pytest.raises(InputError, match=rf"1\.jpg.*{cause}"):
        open_dataset(path)
    dataset = open_leniently(path)
    with pytest.raises(UnreadableImage, match=cause):
        PhotoReader()(dataset.image_path(0), dataset[0])
    report = check_dataset(dataset)
    assert (report.ok, report.problems[-1].kind) == (False, Kind.MISFIT)


def test_one_misfit_among_many_does_not_close_the_set(tmp_path):
    mini.write_images(tmp_path, scenes := make_scenes(40))
    Image.new("RGB", (50, 50)).save(tmp_path / scenes[3].name)
    dataset = open_dataset(mini.write_jsonl(tmp_path, scenes))
    assert [problem.image for problem in check_dataset(dataset).problems] == [3]


def test_visual_genomes_wrong_sizes_are_put_right(tmp_path):
    Image.new("RGB", (170, 300)).save(tmp_path / "1.jpg")
    scene = Scene(1, 300, 170, SCENE.boxes[:1], [0], [])
    (graph,) = open_dataset(mini.write_scene_graphs(tmp_path, [scene]))
    assert (graph.size, graph.boxes.tolist()) == ((170, 300), scene.boxes)


@pytest.mark.parametrize(
    "writer", [mini.write_jsonl, mini.write_coco, mini.write_gqa, mini.write_svg]
)
@pytest.mark.parametrize("second", [[0.05, 0.5, 0.95, 1], [0.5, 0.7, 0.9, 0.4]])
def test_fractions_do_not_pass_as_pixels(tmp_path, writer, second):
    scene = Scene(1, 200, 100, [[0.1, 0.1, 0.3, 0.5], second], [0, 1], [(0, 1, 0)])
    path = writer(tmp_path, [scene])
    with pytest.raises(InputError, match="in fractions of the image"):
        open_dataset(path)
    assert not check_dataset(open_leniently(path)).ok


def test_large_photos_are_checked_one_at_a_time(tmp_path, monkeypatch):
    mini.write_images(tmp_path, scenes := make_scenes(16))
    decoding, read_photo = [], check.read_photo

    def with_room_for_one(path, **options):
        decoding.append(path)
        time.sleep(0.005)
        crowded = len(decoding) > 1
        decoding.remove(path)
        if crowded:
            raise UnreadableImage("no memory")
        return read_photo(path, **options)

    monkeypatch.setattr(check, "read_photo", with_room_for_one)
    monkeypatch.setattr(check, "_LARGE", 1000)
    assert not check_dataset(open_dataset(mini.write_jsonl(tmp_path, scenes))).problems
