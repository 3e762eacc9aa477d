"""Helpers for short runs in the tests' own process."""

import json
from pathlib import Path

from safetensors.torch import load_file

from hier_sgg.training import Trainer

LAYOUT, PIXELS = "study/hgfl_hgm.yaml", "quickstart.yaml"


def final(cfg):
    return load_file(Path(cfg.OUTPUT_DIR, "model_final.safetensors"))


def results(cfg):
    return json.loads(Path(cfg.OUTPUT_DIR, "inference/results.json").read_text())


def stop_at(monkeypatch, iteration):
    step = Trainer.run_step

    def run_step(self):
        if self.iter == iteration:
            monkeypatch.setattr(Trainer, "run_step", step)
            raise KeyboardInterrupt
        step(self)

    monkeypatch.setattr(Trainer, "run_step", run_step)
