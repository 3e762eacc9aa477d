import shutil

import numpy as np
import pytest
from PIL import Image

from hier_sgg.annotations import Dataset, open_dataset, overlap
from hier_sgg.annotations.overlap import shared_images
from hier_sgg.structures import SceneGraph, Vocabulary

NAMES = Vocabulary(("cup",), ("on",))


def boxes(seed, count=4):
    rng = np.random.default_rng(seed)
    corners = rng.integers(0, 300, (count, 2))
    return np.hstack([corners, corners + rng.integers(20, 200, (count, 2))])


def dataset(folder, *images):
    """From (file name, boxes[, frame]) tuples."""
    graphs = [
        SceneGraph.build(NAMES, name, own, [0] * len(own), frame=(*frame, None)[0])
        for name, own, *frame in images
    ]
    return Dataset.from_graphs(graphs, NAMES, folder)


def photo(path, seed, side=500):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(seed).integers(0, 256, (5, 5, 3), np.uint8)
    Image.fromarray(pixels).resize((side, side)).save(path)


def test_a_copy_under_another_name_is_shared_and_another_photo_of_that_name_is_not(tmp_path):
    for path, seed in {"a/1.bmp": 1, "a/2.bmp": 2, "a/3.bmp": 3, "b/1.bmp": 4}.items():
        photo(tmp_path / path, seed)
    shutil.copy(tmp_path / "a/2.bmp", tmp_path / "b/copy.bmp")
    first = dataset(tmp_path / "a", *((f"{n}.bmp", boxes(n)) for n in (1, 2, 3)))
    second = dataset(tmp_path / "b", ("1.bmp", boxes(1)), ("copy.bmp", boxes(9)))
    assert shared_images(first, second).tolist() == [False, True, False]
    assert shared_images(first, second, first[2:]).tolist() == [False, True, True]
    assert shared_images(first, first[:0]).tolist() == [False] * 3
    assert shared_images(first[:0], first).tolist() == []


def test_files_that_differ_in_one_byte_are_not_the_same(tmp_path):
    (tmp_path / "a.jpg").write_bytes(bytes(20_000))
    (tmp_path / "b.jpg").write_bytes(bytes(19_999) + b"x")
    first, second = (dataset(tmp_path, (name, boxes(0))) for name in ("a.jpg", "b.jpg"))
    assert not shared_images(first, second).any()


def test_only_files_that_may_be_equal_are_read_whole(tmp_path, monkeypatch):
    read = []
    monkeypatch.setattr(overlap, "_digest", read.append)
    for number in range(4):
        photo(tmp_path / f"{number}.bmp", number)
    photos = dataset(tmp_path, *((f"{n}.bmp", boxes(n)) for n in range(4)))
    assert shared_images(photos[:3], photos[2:]).tolist() == [False, False, True]
    assert read == []


def test_a_resized_photo_of_the_same_name_is_shared(tmp_path):
    photo(tmp_path / "a/1.png", 1)
    photo(tmp_path / "b/1.jpg", 1, side=250)
    small = dataset(tmp_path / "b", ("1.jpg", boxes(1) // 2))
    assert shared_images(dataset(tmp_path / "a", ("1.png", boxes(1))), small).all()


@pytest.mark.parametrize("side", [500, 320])
def test_a_renamed_and_resaved_photo_needs_the_same_annotations_and_the_same_look(tmp_path, side):
    for number in range(4):
        photo(tmp_path / f"a/{number}.png", number)
    for number, seed in enumerate([0, 9, 2]):
        photo(tmp_path / f"b/copy{number}.jpg", seed, side)
    first = dataset(tmp_path / "a", *((f"{n}.png", boxes(n)) for n in range(4)))
    copies = [(boxes(seed)[::-1] * side / 500).round() for seed in (0, 1, 7, 3)]
    second = dataset(tmp_path / "b", *((f"copy{n}.jpg", own) for n, own in enumerate(copies)))
    assert shared_images(first, second).tolist() == [True, False, False, False]
    assert shared_images(second, first).tolist() == [True, False, False, False]


def test_photos_without_objects_are_not_twins(tmp_path):
    photo(tmp_path / "1.png", 1)
    photo(tmp_path / "2.jpg", 1)
    first, second = (dataset(tmp_path, (name, boxes(0, 0))) for name in ("1.png", "2.jpg"))
    assert not shared_images(first, second).any()


@pytest.mark.parametrize("scale", [1, 0.37, 2])
def test_without_photos_a_name_needs_boxes_in_common(tmp_path, scale):
    photo(tmp_path / "photos/1.jpg", 1)
    photos = dataset(tmp_path / "photos", *((f"{n}.jpg", boxes(n, n)) for n in (1, 5, 6, 7)))
    some = np.vstack([boxes(5, 5)[:2:-1], boxes(99)])
    images = {"x/1.jpg": boxes(1, 1), "5": some, "6.jpg": boxes(60), "8.jpg": boxes(7, 7)}
    layouts = dataset(tmp_path, *((name, (scale * b).round()) for name, b in images.items()))
    assert shared_images(photos, layouts).tolist() == [True, True, False, False]
    assert shared_images(layouts, photos).tolist() == [True, True, False, False]


@pytest.mark.parametrize(("box", "same"), [([7, 9, 80, 60], True), ([0, 0, 640, 480], False)])
def test_one_equal_box_is_enough_unless_any_photo_could_have_it(tmp_path, box, same):
    first, second = (dataset(tmp_path, ("1.jpg", np.vstack([box, boxes(n)]))) for n in (1, 2))
    assert shared_images(first, second).tolist() == [same]


def test_frames_count_singly(tmp_path):
    for name in ("clip.mp4", "copy.mp4"):
        (tmp_path / name).write_bytes(b"one video")
    first = dataset(tmp_path, *(("clip.mp4", boxes(0), frame) for frame in (0, 5, 10)))
    assert shared_images(first, dataset(tmp_path, ("copy.mp4", boxes(1), 5))).tolist() == [0, 1, 0]
    layout = dataset(tmp_path / "nowhere", ("clip.mp4", boxes(0), 10))
    assert shared_images(first, layout).tolist() == [0, 0, 1]


def test_a_name_that_every_folder_has_goes_by_its_folder(tmp_path):
    first = dataset(tmp_path, *((f"{clip}/1.jpg", boxes(0)) for clip in "abc"))
    second = dataset(tmp_path, *((f"/data/{clip}/1.jpg", boxes(0)) for clip in "cde"))
    assert shared_images(first, second).tolist() == [False, False, True]


def test_vrd_photos_are_found_in_the_test_annotations_only(real_data):
    photos = open_dataset(real_data / "vrd_photos" / "test")
    test, train = (open_dataset(real_data / f"vrd/annotations_{x}.json") for x in ("test", "train"))
    assert (shared_images(photos, test) == (photos.counts()[:, 0] > 0)).all()
    assert not shared_images(photos, train).any()
