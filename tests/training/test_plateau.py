from pathlib import Path

import pytest
from tests.training.runs import stop_at

from hier_sgg import training
from hier_sgg.errors import InputError
from hier_sgg.training import Trainer

SOLVER = {
    "BASE_LR": 0.01,
    "LR_SCHEDULER_NAME": "WarmupMultiStepLR",
    "WARMUP_ITERS": 0,
    "MAX_ITER": 20,
    "PLATEAU": {"PATIENCE": 2, "THRESHOLD": 0.1, "LAST": 3},
}


def test_the_rate_falls_at_plateaus_and_the_last_ends_training_even_resumed(config, monkeypatch):
    cfg, rates = config(settings={"SOLVER": SOLVER, "TEST.EVAL_PERIOD": 1}), {}
    figures = [10, 9, 11, 11.05, 11.09, 12, 12, 12, 12, 12]
    monkeypatch.setattr(Trainer, "validate", lambda self: {"vg150": {"R@20": figures[self.iter]}})
    step = Trainer.run_step

    def run_step(self):
        rates[self.iter] = self.optimizer.param_groups[0]["lr"]
        step(self)

    monkeypatch.setattr(Trainer, "run_step", run_step)
    stop_at(monkeypatch, 7)
    with pytest.raises(KeyboardInterrupt):
        training.train(cfg)
    for _ in range(2):  # Resuming a run that has ended trains no further.
        training.train(cfg, resume=True)
        assert list(rates.values()) == pytest.approx([1e-2] * 5 + [1e-3] * 3 + [1e-4] * 2)
    assert Path(cfg.OUTPUT_DIR, "model_final.safetensors").exists()


def test_plateaus_need_validation(config):
    with pytest.raises(InputError, match=r"PATIENCE needs TEST\.EVAL_PERIOD"):
        Trainer(config(settings={"SOLVER": SOLVER}))
