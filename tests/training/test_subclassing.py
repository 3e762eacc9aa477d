"""What a Detectron2 user expects of a `DefaultTrainer`."""

from pathlib import Path

import pytest
import torch
import yaml
from detectron2.data import build_detection_test_loader, build_detection_train_loader
from detectron2.engine import HookBase
from detectron2.evaluation import DatasetEvaluator, DatasetEvaluators
from detectron2.utils.events import JSONWriter
from tests.training.runs import final, results, stop_at
from torch.testing import assert_close

from hier_sgg import SceneGraphMapper, Trainer, training
from hier_sgg.checkpoint.loading import load_model, read_info


class Counting(DatasetEvaluator):
    def reset(self):
        self.marked = 0

    def process(self, inputs, outputs):
        self.marked += sum("marked" in x for x in inputs)

    def evaluate(self):
        return {"own": {"marked": self.marked}}


class Steps(HookBase):
    def __init__(self):
        self.files = []

    def after_step(self):
        self.files += [x["file_name"] for x in self.trainer._batch if "marked" in x]

    def state_dict(self):
        return {"files": self.files}

    def load_state_dict(self, state):
        self.files = state["files"]


def marking(mapper):
    return lambda record: mapper(record) | {"marked": True}


class OwnSchedule(Trainer):
    @classmethod
    def build_optimizer(cls, cfg, model):
        return torch.optim.RMSprop(model.parameters(), lr=0.001)

    @classmethod
    def build_lr_scheduler(cls, cfg, optimizer):
        return torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)

    def build_hooks(self):
        self.steps = Steps()
        return [self.steps, *super().build_hooks()]


class OwnEverything(OwnSchedule):
    @classmethod
    def build_train_loader(cls, cfg):
        return build_detection_train_loader(cfg, mapper=marking(SceneGraphMapper(cfg, True)))

    @classmethod
    def build_test_loader(cls, cfg, name):
        return build_detection_test_loader(cfg, name, mapper=marking(SceneGraphMapper(cfg, False)))

    @classmethod
    def build_evaluator(cls, cfg, dataset_name):
        return DatasetEvaluators([super().build_evaluator(cfg, dataset_name), Counting()])

    def build_writers(self):
        return [JSONWriter(f"{self.cfg.OUTPUT_DIR}/own.json")]


def test_every_override_takes_effect(config, scenes, capsys):
    settings = {"DATASETS": {"TEST": scenes["test"], "VAL_FRACTION": 0.9}}
    cfg = config(settings=settings | {"SOLVER.MAX_ITER": 4, "TEST.EVAL_PERIOD": 4})
    cfg.freeze()
    given, trainer = cfg.dump(), OwnEverything(cfg)
    trainer.resume_or_load()
    figures, folder = trainer.train(), Path(cfg.OUTPUT_DIR)

    train = trainer.splits.train
    assert len(trainer.steps.files) == 8
    assert set(trainer.steps.files) <= {str(train.image_path(i)) for i in range(len(train))}
    assert trainer.optimizer.param_groups[0]["lr"] == pytest.approx(0.001 / 16)
    assert '"own/marked": 90' in (folder / "own.json").read_text()  # From validation.
    assert not (folder / "metrics.json").exists()
    assert figures["own"] == {"marked": 8}
    assert "own/marked: 8" in capsys.readouterr().out
    assert figures["vg150"]["R@50"] == results(cfg)["vg150"]["R@50"]

    assert training.evaluate(cfg, trainer_class=OwnEverything) == {scenes["test"]: figures}
    assert Trainer.test(cfg, load_model(read_info(folder).cfg))["vg150"] == figures["vg150"]
    assert cfg.dump() == given
    assert yaml.safe_load((folder / "config.yaml").read_text())["DATASETS"]["TRAIN"] == [
        scenes["train"]
    ]


def test_a_users_schedule_and_hooks_resume(config, monkeypatch):
    def run(cfg):
        trainer = OwnSchedule(cfg)
        trainer.resume_or_load()
        trainer.steps.files.append(trainer.start_iter)
        trainer.train()
        return trainer

    whole, broken = config("whole"), config("broken")
    run(whole)
    stop_at(monkeypatch, 5)
    with pytest.raises(KeyboardInterrupt):
        run(broken)
    assert run(broken).steps.files == [0, 4]
    assert_close(final(broken), final(whole), rtol=0, atol=0)
