"""Other programs' detections, tracks and predictions."""

import numpy as np
import pytest
from PIL import Image
from tests.annotations.miniatures import dump

from hier_sgg.annotations import open_dataset
from hier_sgg.errors import InputError
from hier_sgg.structures import encode_mask

BOXES = [[20, 10, 60, 50], [10, 50, 190, 90]]  # In a photo of 200×100.
YOLO = "{} 0.2 0.3 0.2 0.4{}\n{} 0.5 0.7 0.9 0.4{}\n"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def photo(path, size=(200, 100)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size).save(path)
    return path


@pytest.mark.parametrize(
    ("labels", "images", "given"),
    [
        ("labels", "images", ["", "labels", "images", "data.yaml"]),
        ("labels/val", "images/val", ["", "labels/val", "images/val", "data.yaml:val"]),
        ("valid/labels", "valid/images", ["", "valid", "data.yaml:val"]),
        ("", "", [""]),
    ],
)
def test_yolo_in_each_of_its_layouts(tmp_path, labels, images, given):
    write(tmp_path / "data.yaml", "nc: 2\nnames: [no, tea cup]")
    write(tmp_path / labels / "a.1.txt", YOLO.format(1, "", 0, ""))
    path = photo(tmp_path / images / "a.1.png")
    for name in given:
        dataset = open_dataset(tmp_path / name)
        (graph,) = dataset
        np.testing.assert_allclose(graph.boxes, BOXES, atol=1e-4)
        assert (graph.file_name, graph.label_names) == ("a.1.png", ["tea cup", "no"])
        assert dataset.image_path(0) == path


def test_yolo_follows_its_names_its_files_and_its_photos(tmp_path):
    write(tmp_path / "labels/a.txt", "\ufeff" + YOLO.format(41, " 0.5", 60, " 0.25\r\n\r"))
    (graph,) = open_dataset(tmp_path)
    assert (graph.label_names, graph.scores.tolist()) == (["cup", "dining table"], [0.5, 0.25])
    photo(tmp_path / "images/a.jpg")
    write(tmp_path / "labels/b.txt", "")
    write(tmp_path / "labels/classes.txt", "".join(f"c{n}\r\n" for n in range(61)))
    first, second = open_dataset(tmp_path)
    assert (first.size, first.label_names, len(second.boxes)) == ((200, 100), ["c41", "c60"], 0)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("0 20 10 40 40", "line 1: .*fractions from 0 to 1"),
        ("0 .1 .1 .5 .1 .5 .5 .1 .5", "line 1: .*Polygons"),
        ("cup .5 .5 .1 .1", "line 1: 'cup' is not a number"),
        ("80 .5 .5 .1 .1", "has class 80"),
    ],
)
def test_yolo_refuses_what_is_no_box_of_a_known_class(tmp_path, line, cause):
    write(tmp_path / "labels/a.txt", line)
    with pytest.raises(InputError, match=rf"a\.txt.*{cause}"):
        open_dataset(tmp_path)


@pytest.mark.parametrize("names", ["", "cup\n\ntable"])
def test_a_list_of_names_with_a_gap_is_refused(tmp_path, names):
    write(tmp_path / "labels/a.txt", YOLO.format(0, "", 1, ""))
    write(tmp_path / "classes.txt", names)
    with pytest.raises(InputError, match=r"classes\.txt.* is empty"):
        open_dataset(tmp_path)


def test_yolo_does_not_choose_between_splits(tmp_path):
    for split in "train", "val":
        write(tmp_path / "labels" / split / "a.txt", YOLO.format(0, "", 1, ""))
    with pytest.raises(InputError, match=r"name one of: .*train, .*val"):
        open_dataset(tmp_path)


def results(folder, *classes, **more):
    rows = [
        {"image_id": 7, "category_id": c, "bbox": [20, 10, 40, 40], "score": 0.5, **more}
        for c in classes
    ]
    return dump(folder / "results.json", rows)


@pytest.mark.parametrize("name", ["000000000007.jpg", "COCO_val2014_000000000007.jpg", "7.png"])
def test_coco_results_find_their_photo_by_its_number(tmp_path, name):
    mask = encode_mask(np.tri(100, 200))
    open_dataset(path := results(tmp_path, 47, 90, segmentation=mask))
    photo(tmp_path / "images" / name)
    (graph,) = open_dataset(path)
    assert (graph.file_name, graph.label_names) == (name, ["cup", "toothbrush"])
    assert (graph.boxes[0].tolist(), graph.scores[0]) == (BOXES[0], 0.5)
    assert graph.object_columns["mask"][0] == mask
    assert open_dataset(results(tmp_path, 1, image_id="7"))[0].file_name == name


def test_coco_results_take_names_from_beside_them_and_never_guess_the_first_number(tmp_path):
    write(tmp_path / "classes.txt", "ant\nbee\ncow\n")
    assert open_dataset(results(tmp_path, 0, 1))[0].label_names == ["ant", "bee"]
    assert open_dataset(results(tmp_path, 1, 3))[0].label_names == ["ant", "cow"]
    with pytest.raises(InputError, match="from 0 or from 1"):
        open_dataset(path := results(tmp_path, 1))
    listing = {"images": [{"id": 7, "file_name": "x.jpg"}], "categories": [{"id": 1, "name": "y"}]}
    dump(tmp_path / "instances_val.json", listing)
    (graph,) = open_dataset(path)
    assert (graph.file_name, graph.label_names) == ("x.jpg", ["y"])


def test_mot_counts_frames_from_one_and_keeps_tracks(tmp_path):
    for name in "clip.mp4", "clip2.mp4":
        (tmp_path / name).touch()
    rows = "3,5,20,10,40,40,0.5,-1,-1,-1\n1,5,1,2,3,4,-1,-1,-1,-1\n3,-1,10,50,180,40,0.25,-1,-1,-1"
    first, last = open_dataset(write(tmp_path / "clip2_tracks.txt", rows))
    assert (first.file_name, first.frame, first.scores.tolist()) == ("clip2.mp4", 0, [1])
    assert (last.frame, last.boxes.tolist(), last.scores.tolist()) == (2, BOXES, [0.5, 0.25])
    assert last.object_columns["track"].tolist() == [5, None]
    with pytest.raises(InputError, match=r"any of clip\.mp4, clip2\.mp4"):
        open_dataset(write(tmp_path / "tracks.txt", rows))


def test_mot_ground_truth_beside_its_frames(tmp_path):
    frames = [photo(tmp_path / "img1" / f"00000{n}.jpg") for n in (1, 2)]
    rows = "2,1,20,10,40,40,1,1,1\n2,2,5,5,9,9,0,7,1\n"
    write(tmp_path / "gt/gt.txt", rows)
    dataset = open_dataset(tmp_path)
    assert (dataset.image_path(0), dataset[0].label_names) == (frames[1], ["person"])
    write(tmp_path / "gt/gt.txt", rows + "2,3,5,5,9,9,1,2,1")
    with pytest.raises(InputError, match=r"labels\.txt"):
        open_dataset(tmp_path)
    write(tmp_path / "gt/labels.txt", "cow\ndog")
    assert open_dataset(tmp_path)[0].label_names == ["cow", "dog"]


@pytest.mark.parametrize(("size", "scale"), [((200, 100), 5), ((200, 300), 3)])
def test_scene_graph_benchmarks_boxes_return_to_the_photos_size(tmp_path, size, scale):
    info = {"idx_to_files": ["/gone/a.jpg"], "ind_to_classes": ["__background__", "cup", "table"]}
    dump(tmp_path / "custom_data_info.json", info | {"ind_to_predicates": ["__background__", "on"]})
    boxes = {"bbox": np.multiply(BOXES, scale).tolist(), "bbox_labels": [1, 2]}
    relations = {"rel_pairs": [[0, 1]], "rel_labels": [1], "rel_scores": [0.75]}
    dump(tmp_path / "custom_prediction.json", {"0": boxes | relations | {"bbox_scores": [1, 0.5]}})
    with pytest.raises(InputError, match="--images"):
        open_dataset(tmp_path)
    photo(tmp_path / "a.jpg", size)
    (graph,) = open_dataset(tmp_path)
    assert (graph.boxes.tolist(), graph.to_sentences()) == (BOXES, ["cup on table"])
    assert graph.triplet_scores.tolist() == [0.375]


def test_real_detections_and_tracks(real_data):
    tracks = open_dataset(real_data / "tracks")
    assert (len(tracks), len(tracks.labels()), tracks.image_path(0).name) == (71, 359, "campus.mp4")
    assert len({track for graph in tracks for track in graph.object_columns["track"]}) == 8
    assert open_dataset(real_data / "samples/coco_results.json")[0].label_names == ["dog"]
