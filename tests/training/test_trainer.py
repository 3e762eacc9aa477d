import json
import logging
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from tests.annotations.miniatures import write_miniature_datasets
from tests.training.runs import PIXELS, final, stop_at
from torch.testing import assert_close

from hier_sgg import training
from hier_sgg.annotations.scenes import VOCABULARY
from hier_sgg.checkpoint.model_file import read_model_info
from hier_sgg.errors import InputError
from hier_sgg.structures import SceneGraph, write_jsonl
from hier_sgg.training import Trainer


def test_a_resumed_run_equals_an_unbroken_one_even_moved_and_with_workers(config, monkeypatch):
    whole, broken = config("whole", path=PIXELS), config("broken", path=PIXELS)
    training.train(whole)
    stop_at(monkeypatch, 5)
    with pytest.raises(KeyboardInterrupt):
        training.train(broken)
    moved = config("moved", {"DATALOADER.NUM_WORKERS": 2}, PIXELS)
    shutil.move(broken.OUTPUT_DIR, moved.OUTPUT_DIR)
    for _ in range(2):  # Resuming a finished run trains no further.
        training.train(moved, resume=True)
        assert_close(final(moved), final(whole), rtol=0, atol=0)


def test_the_best_weights_stay_the_best_across_a_resume(config, monkeypatch):
    cfg, scores, seen = config(settings={"TEST.EVAL_PERIOD": 2}), {2: 10.0, 4: 90.0}, {}

    def validate(self):
        seen[self.iter + 1] = {k: v.clone() for k, v in self.network.state_dict().items()}
        return {"vg150": {"R@20": scores.get(self.iter + 1, 20.0)}}

    monkeypatch.setattr(Trainer, "validate", validate)
    stop_at(monkeypatch, 5)
    with pytest.raises(KeyboardInterrupt):
        training.train(cfg)
    assert Path(cfg.OUTPUT_DIR, "last_checkpoint").read_text() == "model_0000003.pth"
    training.train(cfg, resume=True)
    assert list(seen) == [2, 4, 6, 8]
    assert_close(final(cfg), seen[4])
    info = read_model_info(Path(cfg.OUTPUT_DIR, "model_final.safetensors"))
    assert info.validation == {"vg150/R@20": 90, "iteration": 4}


def test_a_failed_save_leaves_the_old_checkpoint(config, monkeypatch):
    trainer = Trainer(config())
    trainer.checkpointer.save("a")
    folder = Path(trainer.cfg.OUTPUT_DIR)
    before = {path.name: path.read_bytes() for path in folder.iterdir()}

    def full_disk(path, data):
        with path.open("wb") as file:
            file.write(data[:100])
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full_disk)
    with pytest.raises(OSError, match="No space"):
        trainer.checkpointer.save("a")
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before


def test_a_second_run_sets_the_first_aside(config):
    cfg = config(settings={"SOLVER.MAX_ITER": 2})
    training.train(cfg)
    first = final(cfg)
    cfg.SEED = 1
    training.train(cfg)
    assert_close(load_file(Path(cfg.OUTPUT_DIR, "previous/1/model_final.safetensors")), first)
    assert any(not torch.equal(first[name], values) for name, values in final(cfg).items())


def test_the_backbone_rests_until_its_iteration(config):
    trainer = Trainer(config(settings={"SOLVER.BACKBONE_START_ITER": 3, "SOLVER.MAX_ITER": 6}))
    weight = next(trainer.network.backbone.parameters())
    start, moved = weight.clone(), []
    trainer.optimizer.register_step_post_hook(lambda *_: moved.append(not weight.equal(start)))
    trainer.train()
    assert moved == [False] * 3 + [True] * 3


def test_an_unreadable_image_is_skipped_in_training_and_missed_in_testing(
    config, scenes, tmp_path, caplog
):
    data = shutil.copytree(Path(scenes["test"]).parent, tmp_path / "data")
    (data / "images" / "0003.png").write_bytes(b"not a picture")
    with caplog.at_level(logging.WARNING):
        sets = {"DATASETS.TRAIN": str(data), "DATASETS.TEST": str(data)}
        cfg = config("run", sets, PIXELS, TASK="predcls")
        training.train(cfg)
    assert "Training skipped 1 unreadable images" in caplog.text
    lines = Path(cfg.OUTPUT_DIR, "inference/predictions.jsonl").read_text().splitlines()
    assert [bool(json.loads(line)["relations"]) for line in lines] == [i != 3 for i in range(8)]

    for path in (data / "images").iterdir():
        path.write_bytes(b"not a picture")
    with pytest.raises(InputError, match="images in a row are unreadable"):
        training.train(cfg)


def test_a_loss_that_is_not_finite_names_its_images(config):
    trainer = Trainer(config(TASK="predcls"))
    trainer.network.relation_head.fine.cues.classifier.bias.data.fill_(torch.nan)
    with pytest.raises(InputError, match=r"diverged on .*\d{4}\.png"):
        trainer.train()


def test_a_detector_trains_alone_and_then_serves_frozen(config, scenes):
    heads = {"NAME": "StandardROIHeads", "IN_FEATURES": ["stage2"], "SCORE_THRESH_TEST": 0.0}
    box_head = {"NAME": "FastRCNNConvFCHead", "NUM_FC": 1, "FC_DIM": 16, "POOLER_RESOLUTION": 2}
    both = {
        "MODEL": {"ROI_HEADS": heads, "ROI_BOX_HEAD": box_head},
        "DATASETS.TEST": scenes["test"],
    }
    both |= {"TEST.DETECTIONS_PER_IMAGE": 10, "SOLVER.MAX_ITER": 2}
    detector = config("detector", {**both, "MODEL.RELATION_ON": False}, PIXELS)
    alone = training.train(detector)[scenes["test"]]
    relations = config("relations", {**both, "MODEL.FROZEN_DETECTOR": True}, PIXELS)
    with pytest.raises(InputError, match="needs a trained detector"):
        training.train(relations)
    relations.MODEL.WEIGHTS = f"{detector.OUTPUT_DIR}/model_final.safetensors"
    assert training.train(relations)[scenes["test"]]["bbox"] == pytest.approx(alone["bbox"])
    assert_close({name: final(relations)[name] for name in final(detector)}, final(detector))


@pytest.mark.parametrize("name", ["vg150", "vg_msdn", "vg_drnet", "vg_h"])
def test_standard_data_sets_train_evaluate_and_draw_by_name(name, config, tmp_path, monkeypatch):
    monkeypatch.setenv("DETECTRON2_DATASETS", str(tmp_path / "datasets"))
    write_miniature_datasets(tmp_path / "datasets")
    names = {"DATASETS.TRAIN": f"{name}_train", "DATASETS.TEST": f"{name}_test"}
    cfg = config(
        "run", {**names, "SOLVER.MAX_ITER": 1, "TEST.NUM_PICTURES": 1}, PIXELS, TASK="predcls"
    )
    assert "R@50" in training.train(cfg)[f"{name}_test"]["vg150"]
    lines = Path(cfg.OUTPUT_DIR, "inference/predictions.jsonl").read_text().splitlines()
    assert all(json.loads(line)["relations"] for line in lines)
    assert len(list(Path(cfg.OUTPUT_DIR, "inference/visualizations").rglob("*.jpg"))) == 1


def test_a_finished_run_can_go_on_at_another_rate_and_keeps_its_first_model(config):
    steady = {"SOLVER.LR_SCHEDULER_NAME": "WarmupMultiStepLR", "SOLVER.WARMUP_ITERS": 0}
    cfg = config(
        settings={**steady, "SOLVER.MAX_ITER": 2, "SOLVER.STEPS": [2], "TEST.EVAL_PERIOD": 2}
    )
    training.train(cfg)
    first = final(cfg)
    cfg = config(settings={**steady, "SOLVER.MAX_ITER": 4, "SOLVER.BASE_LR": 1e-6})
    training.train(cfg, resume=True)
    assert_close(load_file(Path(cfg.OUTPUT_DIR, "previous/1/model_final.safetensors")), first)
    name = "relation_head.fine.cues.classifier.weight"
    assert 0 < (final(cfg)[name] - first[name]).abs().max() < 1e-5


def test_weights_that_are_not_finite_replace_no_checkpoint(config):
    trainer = Trainer(config(TASK="predcls"))
    trainer.checkpointer.save("a")
    trainer.network.relation_head.fine.cues.classifier.bias.data[0] = torch.inf
    with pytest.raises(InputError, match=r"fine\.cues\.classifier\.bias is not finite"):
        trainer.checkpointer.save("a")
    assert all(x.isfinite().all() for x in trainer.checkpointer.read_last().tensors.values())


@pytest.mark.parametrize("split", ["VAL", "TEST"])
def test_too_many_objects_to_score_are_refused_before_training(split, config, tmp_path):
    boxes = [[0, 0, 9, 9]] * 1001
    graph = SceneGraph.build(VOCABULARY, "crowd.png", boxes, [0] * 1001, [(0, 1, 0)])
    write_jsonl(tmp_path / "crowd.jsonl", [graph], VOCABULARY)
    with pytest.raises(InputError, match=r"crowd\.png: 1,001 objects are over the limit of 1,000"):
        Trainer(config(settings={f"DATASETS.{split}": f"{tmp_path}/crowd.jsonl"}, TASK="predcls"))
