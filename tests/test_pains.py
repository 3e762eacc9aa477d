"""What commonly goes wrong for the users of scene graph code, where no other test covers it."""

import gc
import importlib.metadata
import shutil
import subprocess
import sys
import tracemalloc
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
import torch
from detectron2.structures import Boxes, Instances
from PIL import Image
from tests.helpers import (
    VOCABULARY,
    backward,
    make_model,
    narrow_config,
    plain_iou,
    random_boxes,
)
from tests.training.processes import Run, command

from hier_sgg import SceneGraphPredictor
from hier_sgg.annotations import Dataset, open_dataset
from hier_sgg.checkpoint.model_file import save_model
from hier_sgg.cli import main
from hier_sgg.data import Relations, SceneGraphMapper
from hier_sgg.evaluation import SceneGraphEvaluator
from hier_sgg.structures import SceneGraph, Vocabulary, read_jsonl


def test_pip_never_builds_detectron2_and_its_absence_gets_advice():
    assert not any("detectron2" in x for x in importlib.metadata.requires("hier_sgg") or [])
    script = (
        "import sys; sys.modules['torch'] = sys.modules['detectron2'] = None;"
        "from hier_sgg.cli import main; main(['train', '--config-file', 'quickstart.yaml'])"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 1
    assert "conda install -c conda-forge detectron2" in result.stderr
    assert "Traceback" not in result.stderr


def test_a_model_from_a_gpu_predicts_with_no_gpu_no_training_data_and_no_cache(
    tmp_path, monkeypatch
):
    cfg = narrow_config({"DATASETS.TRAIN": "vg150_train"}, CUES={"FREQUENCY_BIAS": True})
    model, cfg.MODEL.DEVICE = make_model(cfg), "cuda"
    save_model(tmp_path / "a.safetensors", model, cfg)
    Image.effect_noise((64, 48), 80).save(tmp_path / "a.png")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    for name in ("DETECTRON2_DATASETS", "HIER_SGG_CACHE"):
        monkeypatch.setenv(name, str(tmp_path / "nothing"))
    files = [tmp_path / "a.png", "--weights", tmp_path / "a.safetensors", "--output", tmp_path]
    Run(["predict", *map(str, files), "--min-score", "0", "--no-draw"]).finish()
    (graph,) = read_jsonl(tmp_path / "predictions.jsonl")
    assert graph.predicate_names
    assert set(graph.predicate_names) <= set(VOCABULARY.predicates)


def test_named_weights_win_over_a_moved_folders_last_checkpoint(scenes, tmp_path):
    def predictions(folder, *flags, **settings):
        main(command(scenes, tmp_path / folder, *flags, settings=settings))
        return (tmp_path / folder / "inference/predictions.jsonl").read_bytes()

    own, other = predictions("first"), predictions("other", SEED=1)
    shutil.move(tmp_path / "first", tmp_path / "moved")
    assert (tmp_path / "moved/last_checkpoint").exists()
    named = {"MODEL.WEIGHTS": tmp_path / "other/model_final.safetensors"}
    assert predictions("moved", "--eval-only", **named) == other != own


def test_evaluation_keeps_no_images_scores(tmp_path):
    vocabulary = Vocabulary(("thing",), tuple(f"p{i}" for i in range(50)))
    boxes, pairs = random_boxes(80), torch.tensor(list(permutations(range(80), 2)))
    graph = SceneGraph.build(vocabulary, "", boxes.numpy(), [0] * 80, [(0, 1, 0)])
    truth = Dataset.from_graphs([replace(graph, file_name=str(i)) for i in range(12)], vocabulary)
    evaluator, held = SceneGraphEvaluator(truth, output_dir=tmp_path), []
    found = Instances(
        (150, 150),
        pred_boxes=Boxes(boxes),
        scores=torch.ones(80),
        pred_classes=torch.zeros(80).long(),
    )
    tracemalloc.start()
    for index in range(len(truth)):
        scores = np.random.default_rng(index).random((len(pairs), 50), np.float32) / 50
        output = {"instances": found, "relations": Relations(pairs, torch.from_numpy(scores))}
        evaluator.process([{"index": index}], [output])
        if index in (1, 11):
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert (held[1] - held[0]) / 10 < scores.nbytes / 50


@pytest.mark.parametrize("task", ["sgdet", "sgcls", "predcls"])
def test_two_boxes_of_which_clipping_removes_one(task):
    cfg = narrow_config(TASK=task)
    model, image = make_model(cfg), np.zeros((48, 64, 3), np.uint8)
    boxes = [[4, 4, 30, 30], [70, 4, 90, 30]]
    graph = SceneGraph.build(VOCABULARY, "a", boxes, [0, 1], [(0, 1, 0)])
    inputs = SceneGraphMapper(cfg, True).prepare(image, graph)
    assert (len(inputs["instances"]), len(inputs["relations"].pairs)) == (1, 0)
    assert all(loss.isfinite() for loss in backward(model, [inputs]).values())
    (output,) = model.eval()([SceneGraphMapper(cfg, False).prepare(image, graph)])
    assert output["relations"].values.isfinite().all()


def test_a_blank_picture_with_no_score_high_enough_is_an_empty_graph(trained_run, tmp_path):
    Image.new("RGB", (200, 150), "white").save(tmp_path / "blank.png")
    options = ["--weights", trained_run, "--min-score", 1, "--output", tmp_path / "out"]
    assert main(["predict", *map(str, [tmp_path / "blank.png", *options])]) == 0
    (graph,) = read_jsonl(tmp_path / "out/predictions.jsonl")
    assert (graph.file_name, len(graph.pairs)) == ("blank.png", 0)
    assert len(list((tmp_path / "out/visualizations").glob("blank*"))) == 1


def test_boxes_lie_on_their_objects_in_a_full_hd_photo(trained_run, scenes):
    dataset, predictor, overlaps = (
        open_dataset(scenes["test"]),
        SceneGraphPredictor(trained_run),
        [],
    )
    for index, truth in enumerate(dataset):
        scene = np.array(Image.open(dataset.image_path(index)).resize((1080, 1080)))
        graph = predictor(np.pad(scene, ((0, 0), (840, 0), (0, 0)), "edge"))
        assert graph.size == (1920, 1080)
        wanted = truth.boxes * 1080 / truth.width + [840, 0, 840, 0]
        overlaps += [max((plain_iou(x, box) for x in graph.boxes), default=0) for box in wanted]
    assert np.median(overlaps) > 0.5
