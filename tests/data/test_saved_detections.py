"""A photo gets its own detections or none, and they move with its boxes."""

import json

import numpy as np
import pytest
from detectron2.data import transforms as T
from PIL import Image
from tests.helpers import VOCABULARY
from torch.testing import assert_close

from hier_sgg.annotations import open_dataset
from hier_sgg.data import SavedDetections, SceneGraphMapper
from hier_sgg.data.catalog import Records
from hier_sgg.errors import InputError

BOX = [10, 10, 30, 20]


def photo(path, shade=0, size=(80, 40)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, (shade,) * 3).save(path)


def write(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(map(json.dumps, records)))
    return path


def line(name, label="cat", box=BOX, **more):
    return {"file_name": name, "objects": [{"label": label, "box": box}], **more}


def result(image_id, name):
    number = VOCABULARY.objects.index(name)
    return {
        "image_id": image_id,
        "category_id": number,
        "category_name": name,
        "bbox": [1, 1, 5, 5],
    }


@pytest.fixture
def sets(tmp_path):
    """Photos 1.jpg and 2.jpg in both data/images/train and data/images/test."""
    for shade, part in (0, "train"), (200, "test"):
        names = [f"images/{part}/{number}.jpg" for number in (1, 2)]
        for name in names:
            photo(tmp_path / "data" / name, shade)
        write(tmp_path / f"data/{part}.jsonl", *map(line, names))
    return [open_dataset(tmp_path / f"data/{part}.jsonl") for part in ("train", "test")]


def names_on(sets, *sources):
    saved = SavedDetections(sources, sets)
    return [" ".join(graph.label_names) for dataset in sets for graph in saved.on_each(dataset)]


def test_folders_tell_namesakes_apart(sets, tmp_path):
    records = line("/old/train/1.png", "hat"), line("C:\\old\\test\\1.jpg", "mat")
    moved = write(tmp_path / "out/moved.jsonl", *records, line("/old/train/2.jpg"))
    assert names_on(sets, moved) == ["hat", "cat", "mat", ""]
    assert names_on(sets[1:], moved) == ["mat", ""]  # Not those of train/2.jpg.


def test_a_name_or_id_that_fits_two_photos_is_refused(sets, tmp_path):
    bare = write(tmp_path / "out/bare.jsonl", line("1.jpg"))
    results = write(tmp_path / "out/results.json", [result(1, "cat")])
    for source in bare, results:
        with pytest.raises(InputError, match=r"those of .*test/1\.jpg or of .*train/1\.jpg"):
            names_on(sets, source)
        assert names_on(sets[:1], source) == ["cat", ""]
    with pytest.raises(InputError, match=r"1\.jpg could have the detections of .*bare.*results"):
        names_on(sets[:1], bare, results)


def test_yolo_labels_beside_their_photos_or_anywhere(sets, tmp_path, caplog):
    for root in "data", "elsewhere":
        write(tmp_path / root / "labels/test/2.txt").write_text("1 0.25 0.5 0.25 0.5 0.75")
        (tmp_path / root / "classes.txt").write_text("cat\nmat\n")
    assert names_on(sets, tmp_path / "data/labels/test") == ["", "", "", "mat"]
    _, graph = SavedDetections([tmp_path / "elsewhere/labels/test"], sets[1:]).on_each(sets[1])
    assert (graph.boxes.tolist(), graph.scores.tolist()) == ([[10, 10, 30, 30]], [0.75])
    assert not caplog.text


def test_mot_text_goes_by_the_frames_beside_it(sets, tmp_path):
    text = tmp_path / "data/images/test/det.txt"
    text.write_text("2,-1,10,10,20,10,0.5,-1,-1,-1\n")
    assert names_on(sets, text) == ["", "", "", "person"]


def test_one_frames_detections_never_stand_for_a_whole_video(tmp_path):
    frames = write(tmp_path / "data/frames.jsonl", *(line("clip.mp4", frame=n) for n in (0, 1)))
    first = write(tmp_path / "out/first.jsonl", line("clip.mp4", frame=0))
    with pytest.raises(InputError, match="frames saved as images"):
        names_on([open_dataset(frames)], first)


def test_copies_at_another_size_go_by_their_looks(sets, tmp_path):
    photo(tmp_path / "small/1.jpg", 200, (40, 20))
    small = write(tmp_path / "small/found.jsonl", line("1.jpg", width=40, height=20))
    assert names_on(sets, small) == ["", "", "cat", ""]
    assert names_on(sets[:1], small) == ["", ""]
    graph, _ = SavedDetections([small], sets).on_each(sets[1])
    assert graph.boxes.tolist() == [[20, 20, 60, 40]]


def test_another_shape_is_refused(sets, tmp_path):
    square = write(tmp_path / "out/square.jsonl", line("test/1.jpg", width=64, height=64))
    with pytest.raises(InputError, match=r"1\.jpg does not fit .*square\.jsonl.*another shape"):
        names_on(sets, square)


def test_coco_results_go_by_the_ids_of_coco_annotations(tmp_path):
    def annotated(*names):
        images = [{"id": i, "file_name": x, "width": 80, "height": 40} for i, x in enumerate(names)]
        content = {"images": images, "annotations": [], "categories": [{"id": 1, "name": "cat"}]}
        return [open_dataset(write(tmp_path / f"data/{names[0]}.json", content))]

    results = write(tmp_path / "out/results.json", [result(1, "hat"), result(42, "mat")])
    names = "a.jpg", "b.jpg", "COCO_val2014_000000000042.jpg"
    assert names_on(annotated(*names), results) == ["", "hat", "mat"]
    with pytest.raises(InputError, match="could be those of"):  # 2.jpg has the id 1.
        names_on(annotated("1.jpg", "2.jpg"), results)


@pytest.mark.parametrize("canvas", [None, 32])
@pytest.mark.parametrize("predicate", ["on", "to the left"])  # No flip can keep the second true.
def test_detections_move_with_the_annotated_boxes(canvas, predicate, tmp_path):
    photo(tmp_path / "a.jpg")
    boxes = {"cat": BOX, "mat": [5, 15, 70, 35]}
    objects = [{"label": name, "box": box} for name, box in boxes.items()]
    relations = [{"subject": 0, "object": 1, "predicate": predicate}]
    record = {"file_name": "a.jpg", "objects": objects, "relations": relations}
    truth = open_dataset(write(tmp_path / "truth.jsonl", record))
    rows = [("hat", BOX, 0.1), ("Mats", boxes["mat"], 0.5), ("cat", BOX, 0.8), ("dog", BOX, 0.9)]
    objects = [{"label": name, "box": [2 * x for x in box], "score": s} for name, box, s in rows]
    record = {"file_name": "a.jpg", "width": 160, "height": 80, "objects": objects}
    mapper = SceneGraphMapper(
        vocabulary=VOCABULARY.union(truth.vocabulary),
        augmentations=[T.RandomCrop("relative", (0.9, 0.9)), T.Resize((30, 50)), T.RandomFlip(1)],
        canvas=canvas,
        detections=SavedDetections([write(tmp_path / "out/found.jsonl", record)], [truth]),
        max_detections=2,
    )
    inputs = mapper(Records(truth)[0])
    detections, instances = inputs["detections"], inputs["instances"]
    assert detections.pred_classes.tolist() == [0, 1]
    np.testing.assert_allclose(detections.scores, [0.8, 0.5])
    assert_close(detections.pred_boxes.tensor, instances.gt_boxes.tensor)
