"""Any detector's objects go through the model, and come back in order with all that they had."""

import json

import numpy as np
import pytest
import torch
from PIL import Image
from tests.helpers import make_model, narrow_config
from tests.structures.test_detections import (
    BOXES,
    MASKS,
    NAMES,
    SCORES,
    instances,
    supervision,
    tensor,
    transformers,
    ultralytics,
)

from hier_sgg.checkpoint.model_file import save_model
from hier_sgg.cli import main
from hier_sgg.inference import SceneGraphPredictor
from hier_sgg.structures import decode_mask, encode_mask, read_jsonl

PHOTO = Image.new("RGB", (64, 32), "green")
XYWH = [[x1, y1, x2 - x1, y2 - y1] for x1, y1, x2, y2 in BOXES]
TRACKS = [7, 3]


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    cfg, path = narrow_config({"INPUT.MIN_SIZE_TEST": 48}), tmp_path_factory.mktemp("model")
    save_model(path / "model.safetensors", make_model(cfg), cfg)
    return path / "model.safetensors"


@pytest.fixture
def predict(weights, tmp_path):
    def predict(files, boxes):
        for name, text in files.items():
            (path := tmp_path / name).parent.mkdir(exist_ok=True)
            PHOTO.save(path) if text is None else path.write_text(text)
        options = ["--weights", weights, "--boxes", tmp_path / boxes, "--output", tmp_path / "out"]
        assert main(["predict", "--min-score", "0", *map(str, options)]) == 0
        return list(read_jsonl(tmp_path / "out/predictions.jsonl"))

    return predict


def assert_related(graph, columns=(), names=NAMES):
    assert (graph.label_names, graph.scores.tolist()) == (names, SCORES)
    assert (graph.boxes.tolist(), graph.size) == (BOXES, PHOTO.size)
    assert sorted(graph.pairs.tolist()) == [[0, 1], [1, 0]]
    assert set(graph.object_columns) == set(columns)
    if "mask" in columns:
        assert np.array_equal(list(map(decode_mask, graph.object_columns["mask"])), MASKS)
    if "track" in columns:
        assert graph.object_columns["track"].tolist() == TRACKS


def test_coco_results_with_masks(predict):
    keys = "category_id", "bbox", "score", "segmentation"
    rows = zip((1, 19), XYWH, SCORES, map(encode_mask, MASKS), strict=True)
    results = [dict(zip(keys, row, strict=True), image_id=9) for row in rows]
    files = {"results.json": json.dumps(results), "images/000000000009.jpg": None}
    (graph,) = predict(files, "results.json")
    assert graph.file_name == "000000000009.jpg"
    assert_related(graph, ["mask"])


def test_a_yolo_folder(predict):
    files = {"images/a.png": None, "data.yaml": "names: [horse, person]"}
    files["labels/a.txt"] = "1 0.25 0.25 0.25 0.5 0.75\n0 0.5 0.625 1 0.75 0.5\n"
    (graph,) = predict(files, "labels")
    assert_related(graph)


def test_mot_text_with_tracks(predict):
    objects = list(zip(TRACKS, XYWH, SCORES, (1, 2), strict=True))
    rows = [(frame, track, *box, *rest, 1) for frame in (1, 2) for track, box, *rest in objects]
    files = {"img1/000001.jpg": None, "img1/000002.jpg": None, "labels.txt": "person\nhorse"}
    files["tracks.txt"] = "\n".join(",".join(map(str, row)) for row in rows)
    graphs = predict(files, "tracks.txt")
    assert [(x.file_name, x.frame) for x in graphs] == [("000001.jpg", 0), ("000002.jpg", 1)]
    for graph in graphs:
        assert_related(graph, ["track"])


def test_boxes_without_names(predict):
    objects = [{"box": box, "score": x, "mine": x} for box, x in zip(BOXES, SCORES, strict=True)]
    files = {"a.png": None, "boxes.jsonl": json.dumps({"file_name": "a.png", "objects": objects})}
    (graph,) = predict(files, "boxes.jsonl")
    assert_related(graph, ["mine"], ["", ""])
    assert graph.object_columns["mine"].tolist() == SCORES


@pytest.mark.parametrize(
    ("objects", "names", "columns"),
    [
        (instances((1, 0), scores=tensor(SCORES), pred_masks=MASKS), NAMES[::-1], ["mask"]),
        ([transformers()], {1: "person", 19: "horse"}, []),
        (ultralytics(torch.tensor(MASKS), torch.tensor(TRACKS)), None, ["mask", "track"]),
        (supervision(tracker_id=np.array(TRACKS)), {3: "person", 5: "horse"}, ["track"]),
        ((np.array(BOXES), NAMES, np.array(SCORES)), None, []),
    ],
)
def test_other_libraries_objects(objects, names, columns, weights):
    predictor = SceneGraphPredictor(weights, min_score=0)
    assert_related(predictor(PHOTO, objects, names), columns)
    (graph,) = predictor.batch([PHOTO], [objects], names)
    assert_related(graph, columns)
