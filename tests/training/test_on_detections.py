"""Runs whose objects are a detector's saved output."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from tests.helpers import HEAD, NEEDS, make_input, make_model, narrow_config
from tests.training.runs import LAYOUT

from hier_sgg.annotations import open_dataset
from hier_sgg.checkpoint.model_file import FINAL_MODEL, read_model_info, save_model
from hier_sgg.config import merge_settings
from hier_sgg.data import hold_out
from hier_sgg.errors import InputError
from hier_sgg.files.digests import changes
from hier_sgg.inference import SceneGraphPredictor
from hier_sgg.structures import Vocabulary, encode_mask, read_jsonl, write_jsonl
from hier_sgg.training import Trainer, evaluate, train
from hier_sgg.training.fingerprint import run_fingerprint


def detect(source, path, score=0.75, rename=str.upper):
    """The annotated objects as a detector's, a pixel off and with masks."""
    dataset, graphs = open_dataset(source), []
    names = Vocabulary(tuple(map(rename, dataset.vocabulary.objects)), ())
    for index, graph in enumerate(dataset):
        rows = np.arange(graph.height)[:, None].repeat(graph.width, 1)
        masks = (encode_mask(rows < box[3]) for box in graph.boxes)
        graph = replace(
            graph.select_relations(slice(0)),
            vocabulary=names,
            file_name=str(dataset.image_path(index)),
            boxes=graph.boxes + np.float32([1, 1, 0, 0]),
            scores=graph.scores * score,
            object_columns={"mask": np.fromiter(masks, object)},
        )
        graphs.append(graph)
    path.parent.mkdir(exist_ok=True)
    write_jsonl(path, graphs, names)
    return str(path)


@pytest.fixture(scope="module")
def saved(scenes, tmp_path_factory):
    return {x: detect(scenes[x], tmp_path_factory.mktemp(x) / "found.jsonl") for x in scenes}


@pytest.fixture
def on(config, scenes):
    def on(*files, path=LAYOUT, **settings):
        data = {"TEST": scenes["test"], "DETECTIONS": list(files)} | settings
        return config(settings={"DATASETS": data, "SOLVER.MAX_ITER": 2}, path=path, TASK="sgdet")

    return on


@pytest.mark.parametrize("path", [LAYOUT, "quickstart.yaml"])
def test_a_run_relates_the_detections_and_then_needs_boxes(path, on, saved, scenes, tmp_path):
    cfg = on(*saved.values(), path=path, LAYOUTS=scenes["train"])
    assert train(cfg)[scenes["test"]]["vg150"]["R@100"] > 0
    output = Path(cfg.OUTPUT_DIR, "inference/predictions.jsonl")
    for graph, given in zip(read_jsonl(output), read_jsonl(saved["test"]), strict=True):
        assert graph.label_names == [name.lower() for name in given.label_names]
        np.testing.assert_allclose(graph.boxes, given.boxes, atol=0.1)
        assert graph.scores.tolist() == given.scores.tolist()
        assert list(graph.object_columns["mask"]) == list(given.object_columns["mask"])

    evaluate(on(detect(scenes["test"], tmp_path / "other/found.jsonl", 0.5), path=path))
    assert {score for graph in read_jsonl(output) for score in graph.scores} == {0.5}
    with pytest.raises(InputError, match=r"needs DATASETS\.DETECTIONS"):
        evaluate(on(path=path))

    predictor = SceneGraphPredictor(cfg.OUTPUT_DIR)
    assert predictor(given.file_name, given).label_names == given.label_names
    with pytest.raises(InputError, match="needs boxes or a detector"):
        predictor(given.file_name)


def test_a_model_with_its_own_detector_is_tuned_on_anothers(on, saved, tiny_hub, tmp_path):
    first = narrow_config(tiny_hub | NEEDS["Detr"])
    save_model(weights := tmp_path / "first.safetensors", make_model(first), first)
    cfg = on(*saved.values(), path="quickstart.yaml", TEST=[], VAL_FRACTION=0.0)
    merge_settings(cfg, tiny_hub | NEEDS["Detr"] | {"MODEL.WEIGHTS": str(weights)}, "the test")
    train(cfg)
    predictor = SceneGraphPredictor(cfg.OUTPUT_DIR)
    assert predictor.needs_boxes
    given = next(read_jsonl(saved["test"]))
    assert len(predictor(given.file_name, given).pairs)


def test_boxes_without_relations_train_a_detector(config, saved):
    settings = {"MODEL.RELATION_ON": False, "SOLVER.MAX_ITER": 2, "TEST.NUM_PICTURES": 1}
    settings |= {"TEST.EVAL_PERIOD": 2, "TEST.BEST_METRIC": "bbox/AP50"}
    settings["DATASETS"] = {"TRAIN": saved["train"], "TEST": saved["test"]}
    cfg = config(settings=NEEDS["RCNN"] | settings, path="quickstart.yaml")
    assert "AP50" in train(cfg)[saved["test"]]["bbox"]
    assert "bbox/AP50" in read_model_info(Path(cfg.OUTPUT_DIR, FINAL_MODEL)).validation
    photo = next(read_jsonl(saved["test"])).file_name
    assert SceneGraphPredictor(cfg.OUTPUT_DIR)(photo).to_sentences() == []

    frozen = {"MODEL.FROZEN_DETECTOR": True, "MODEL.WEIGHTS": cfg.OUTPUT_DIR, "SOLVER.MAX_ITER": 2}
    train(config("head", NEEDS["RCNN"] | frozen, "quickstart.yaml"))


def test_the_layout_backbone_sees_nothing_of_the_annotations():
    model = make_model(
        narrow_config({"MODEL.SOURCE": "Detections", f"{HEAD}.TASK": "sgdet"}, LAYOUT)
    )
    inputs = make_input()
    first, second = model.eval()([inputs, inputs | {"instances": make_input(1)["instances"]}])
    assert len(first["relations"])
    assert torch.equal(first["relations"].values, second["relations"].values)


def test_the_fingerprint_goes_by_the_detections_content(on, saved, scenes, tmp_path):
    def fingerprint(**replaced):
        hold_out(cfg := on(*(saved | replaced).values()))
        return run_fingerprint(cfg)

    def changed(part, score):
        other = detect(scenes[part], tmp_path / part / "found.jsonl", score)
        return changes(fingerprint(), fingerprint(**{part: other}))

    assert changed("test", 0.75) == ""
    assert changed("test", 0.5) == "the detections of DATASETS.TEST"
    assert "the detections of DATASETS.TRAIN" in changed("train", 0.5)


def test_mistakes_are_refused_before_the_run(on, config, saved, scenes, tmp_path):
    strange = detect(scenes["test"], tmp_path / "a/found.jsonl", rename="not a {}".format)
    (tmp_path / "labels").mkdir()
    (tmp_path / "labels/a.txt").write_text("0 0.5 0.5 0.2 0.2 0.9")
    for cfg, cause in [
        (on(saved["train"]), "has nothing for any image of .*test"),
        (on(saved["train"], strange), "no detection on .* has a class of the data"),
        (config(settings={"DATASETS.DETECTIONS": saved["train"]}), "needs .*TASK sgdet"),
        (config(settings={"DATASETS.TRAIN": str(tmp_path / "labels")}), "in DATASETS.DETECTIONS"),
    ]:
        with pytest.raises(InputError, match=cause):
            Trainer(cfg)
