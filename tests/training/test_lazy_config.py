import shutil
from pathlib import Path

import pytest
import torch
from detectron2.config import LazyConfig, instantiate
from detectron2.solver import LRMultiplier
from tests.conftest import ROOT

from hier_sgg import SceneGraphPredictor, Trainer
from hier_sgg.cli import main
from hier_sgg.config.lazy_configs import load_lazy_config
from hier_sgg.errors import InputError
from hier_sgg.modeling.classifiers import ParentFirst

EXAMPLE = ROOT / "configs/quickstart_lazy.py"


def test_the_example_trains_and_its_model_predicts_without_it(scenes, tmp_path):
    program, folder = Path(shutil.copy(EXAMPLE, tmp_path)), tmp_path / "run"
    overrides = {
        "model.classifier.logit_adjustment": 0.25,
        "train.max_iter": 2,
        "train.output_dir": folder,
        "settings.DATASETS.TRAIN": scenes["test"],
        "DATASETS.TEST": "[]",
        "SOLVER.IMS_PER_BATCH": 1,
    }
    line = [f"{key}={value}" for key, value in overrides.items()]
    assert main(["train", "--config-file", str(program), *line]) == 0
    program.unlink()
    predictor = SceneGraphPredictor(folder, min_score=0)
    assert isinstance(predictor.model.classifier, ParentFirst)
    assert predictor.model.classifier.logit_adjustment == 0.25
    assert len(predictor(Path(scenes["test"]).parent / "images/0000.png").pairs) > 0
    again = ["--config-file", str(folder / "config.yaml"), "--resume", "SOLVER.MAX_ITER", "3"]
    assert main(["train", *again]) == 0


@pytest.mark.parametrize(
    ("more", "overrides", "message"),
    [
        ("", ["SEED", "3"], "come as key=value"),
        ("", ["train.max_itr=3"], "a key of train is 'max_itr'"),
        ("", ["model.backbone.depth=3"], "build_timm_backbone takes no arguments"),
        ("", ["model.classifier.weight=3"], "ParentFirst.*unexpected keyword argument 'weight'"),
        ("model.classifier = L(print)()", [], "classifier must be a LazyCall of something in its"),
        ("model.classifier.criterion = L(print)()", [], "must be numbers, text or lists"),
        ("dataloader = {}", [], "in place of dataloader"),
        ("optimizer = L(print)()", [], "optimizer must be a LazyCall of SGD or AdamW"),
        ("", ["optimizer.amsgrad=true"], "and not amsgrad"),
        ("", ["optimizer.betas=[0.5,0.9]"], "betas must be"),
        ("", ["lr_multiplier.scheduler.end_value=0.1"], "must start at 1, and fall to 0"),
    ],
)
def test_what_a_saved_model_could_not_repeat_is_refused(more, overrides, message, scenes, tmp_path):
    (path := tmp_path / "mine.py").write_text(f"{EXAMPLE.read_text()}\n{more}")
    data = [f"DATASETS.TRAIN={scenes['test']}", "DATASETS.TEST=[]"]
    with pytest.raises(InputError, match=message):
        Trainer(load_lazy_config(str(path), [*data, *overrides]))


def test_given_objects_as_the_source_set_the_task(tmp_path):
    more = "from hier_sgg.modeling.sources import Given\nmodel.source = L(Given)()"
    (path := tmp_path / "mine.py").write_text(f"{EXAMPLE.read_text()}\n{more}")
    assert load_lazy_config(str(path)).MODEL.ROI_RELATION_HEAD.TASK == "predcls"


COMMON = """
from detectron2.model_zoo import get_config
from fvcore.common.param_scheduler import MultiStepParamScheduler
train, optimizer = get_config("common/train.py").train, get_config("common/optim.py").SGD
lr_multiplier = get_config("common/coco_schedule.py").lr_multiplier_1x
"""
STEPS = "lr_multiplier = L(MultiStepParamScheduler)(values=[1, 0.5, 0.25], num_updates=9, {})"


@pytest.mark.parametrize(
    "more", ["", COMMON, COMMON + STEPS.format("milestones=[2, 7]"), COMMON + STEPS.format("")]
)
def test_an_optimizer_and_a_multiplier_step_as_detectron2_would_make_them(more, tmp_path):
    (path := tmp_path / "mine.py").write_text(f"{EXAMPLE.read_text()}\n{more}")
    cfg = load_lazy_config(str(path), ["train.max_iter=180", "SOLVER.MAX_GRAD_NORM=0"])
    lazy, results = LazyConfig.load(str(path)), []
    for is_ours in True, False:
        torch.manual_seed(0)
        model = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.LayerNorm(3))
        if is_ours:
            optimizer = Trainer.build_optimizer(cfg, model)
            scheduler = Trainer.build_lr_scheduler(cfg, optimizer)
        else:
            lazy.optimizer.params.model = model
            optimizer = instantiate(lazy.optimizer)
            scheduler = LRMultiplier(optimizer, instantiate(lazy.lr_multiplier), 180)
        for _ in range(179):
            optimizer.zero_grad()
            (model(torch.eye(3)) - torch.eye(3)).square().mean().backward()
            optimizer.step()
            scheduler.step()
        results.append(model.state_dict())
    torch.testing.assert_close(*results)
