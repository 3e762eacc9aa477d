"""Rehearse a run on generated files of VG150's size, and print what each phase costs.

The run is that of `hier-sgg train`, with a few steps. The model validates and is tested on a few
images, and the evaluator then scores generated predictions for the whole test set. The figures in
the run's tables mean nothing. Peak memory is read from Linux's /proc.
"""

import argparse
import os
import re
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from benchmarks.measure import alone
from benchmarks.vg150_files import write_vg150
from detectron2.config import CfgNode
from detectron2.structures import Boxes, Instances
from torch import nn

from hier_sgg import training
from hier_sgg.annotations import Dataset
from hier_sgg.checkpoint.model_file import save_model
from hier_sgg.config import load_config
from hier_sgg.data import Relations, build_test_loader, load_dataset
from hier_sgg.errors import exit_on_bad_input
from hier_sgg.training import Trainer

FEW = "SOLVER.MAX_ITER", 2, "SOLVER.IMS_PER_BATCH", 2, "DATALOADER.NUM_WORKERS", 0
SET_UP = "Check the data, count the frequency bias, and build the model"


class Phases:
    """CPU seconds and peak memory by name. What a phase within another costs counts only there."""

    def __init__(self) -> None:
        self.costs: dict[str, tuple[float, float]] = {}
        self._open: list[str] = []
        self._since = time.process_time()

    @contextmanager
    def __call__(self, name: str) -> Iterator[None]:
        self._charge()
        self._open.append(name)
        yield
        self._charge()
        self._open.pop()
        print(f"{name}: {self.costs[name][0]:.1f} CPU seconds so far", file=sys.stderr)

    def _charge(self) -> None:
        (kib,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
        Path("/proc/self/clear_refs").write_text("5")  # The peak starts anew.
        since, self._since = self._since, time.process_time()
        if self._open:
            seconds, peak = self.costs.get(self._open[-1], (0, 0))
            self.costs[self._open[-1]] = seconds + self._since - since, max(peak, int(kib) / 2**20)

    def table(self) -> str:
        rows = (f"| {name} | {cpu:.1f} | {peak:.1f} |" for name, (cpu, peak) in self.costs.items())
        return "\n".join(["| Phase | CPU seconds | Peak GiB |", "|---|---:|---:|", *rows])


def measured_trainer(phase: Phases, images: int) -> type[Trainer]:
    """A trainer whose model sees only the first `images` of the validation and test sets."""

    class MeasuredTrainer(Trainer):
        def __init__(self, cfg: CfgNode) -> None:
            with phase(SET_UP):
                super().__init__(cfg)
            self.splits = self.splits._replace(val=self.splits.val[:images])

        def resume_or_load(self, resume: bool = True) -> None:
            with phase(SET_UP):
                super().resume_or_load(resume)

        def take_folder(self, also: Sequence[str] = ()) -> None:
            with phase(SET_UP):
                super().take_folder(also)

        @classmethod
        def build_test_loader(cls, cfg: CfgNode, dataset_name: str) -> Any:
            return build_test_loader(cfg, load_dataset(dataset_name)[:images])

        def train(self) -> dict[str, Any]:
            with phase("Write checkpoints and the model, and calibrate"):
                return super().train()

        def run_step(self) -> None:
            solver = self.cfg.SOLVER
            with phase(f"Train {solver.MAX_ITER} steps of {solver.IMS_PER_BATCH} images"):
                super().run_step()

        def validate(self) -> Any:
            with phase(f"Validate the model on {images} of the images"):
                return super().validate()

        @classmethod
        def test(cls, cfg: CfgNode, model: nn.Module, evaluators: Any = None) -> dict[str, Any]:
            with phase("Set up the evaluator for the whole test set"):
                evaluator = cls.build_evaluator(cfg, cfg.DATASETS.TEST[0])
            with phase(f"Test the model on {images} of the images, with pictures"):
                super().test(cfg, model, evaluator)
            dataset = load_dataset(cfg.DATASETS.TEST[0])
            with phase(f"Score and write generated predictions for {len(dataset):,} images"):
                return WithoutPhotos.test(cfg, GeneratedOutputs(cfg, dataset), evaluator)

    return MeasuredTrainer


class WithoutPhotos(Trainer):
    @classmethod
    def build_test_loader(cls, cfg: CfgNode, dataset_name: str) -> Iterable[list[dict[str, Any]]]:
        return [[{"index": index}] for index in range(len(load_dataset(dataset_name)))]


class GeneratedOutputs(nn.Module):
    """Stands in for a model: the true objects, and random scores for every pair and predicate.

    In SGDet, shifted copies of the objects fill the image's detections.
    """

    def __init__(self, cfg: CfgNode, dataset: Dataset) -> None:
        super().__init__()
        self.dataset, detects = dataset, cfg.MODEL.ROI_RELATION_HEAD.TASK == "sgdet"
        self.detections = cfg.TEST.DETECTIONS_PER_IMAGE if detects else 0
        most = max(self.detections, dataset.counts()[:, 0].max())
        logits = 2 * torch.randn(most**2, len(dataset.vocabulary.predicates) + 1)
        self.scores = logits.softmax(1)[:, :-1].contiguous()
        self.pairs = [(1 - torch.eye(count)).nonzero() for count in range(most + 1)]

    def forward(self, batch: list[dict[str, Any]]) -> list[dict[str, Any]]:
        truth = self.dataset[batch[0]["index"]]
        count = self.detections or len(truth.labels)
        copy, rows = (
            torch.arange(count) // len(truth.labels),
            torch.arange(count) % len(truth.labels),
        )
        instances = Instances(
            (truth.height, truth.width),
            pred_boxes=Boxes(torch.tensor(truth.boxes)[rows] + 10 * copy[:, None]),
            pred_classes=torch.tensor(truth.labels, dtype=torch.int64)[rows],
            scores=torch.rand(count) / (1 + copy),
        )
        pairs = self.pairs[count]
        return [{"instances": instances, "relations": Relations(pairs, self.scores[: len(pairs)])}]


def write_detector(cfg: CfgNode) -> None:
    """Write MODEL.WEIGHTS at random, scaled so that the features are finite and objects abound."""
    cfg = cfg.clone()
    path, cfg.MODEL.WEIGHTS = Path(cfg.MODEL.WEIGHTS), ""
    cfg.MODEL.update(RELATION_ON=False, FROZEN_DETECTOR=False)
    cfg.MODEL.ROI_RELATION_HEAD.TASK = "sgdet"
    training.configure_from_data(cfg)
    torch.manual_seed(0)
    model = Trainer.build_model(cfg)
    factors = {"stem.conv1.norm.weight": 0.01, "conv3.norm.weight": 0.1, "cls_score.weight": 30}
    for name, values in model.state_dict().items():
        values *= next((factors[end] for end in factors if name.endswith(end)), 1)
    save_model(path, model, cfg)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config-file", default="vg150/neural_motifs.yaml", metavar="FILE")
    parser.add_argument(
        "--images", type=int, default=1, help="for the model to validate and test on"
    )
    parser.add_argument("--share", type=float, default=1.0, help="of VG150's size")
    parser.add_argument("settings", nargs="*", metavar="KEY VALUE")
    args, phase = parser.parse_args(), Phases()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(DETECTRON2_DATASETS=folder, HIER_SGG_CACHE=f"{folder}/cache")
        paths = "OUTPUT_DIR", f"{folder}/run", "MODEL.WEIGHTS", f"{folder}/detector.safetensors"
        cfg = load_config(args.config_file, [*FEW, *paths, *args.settings])
        alone(write_vg150, Path(folder), args.share)
        with phase("Read the HDF5 file's three splits, for the first time"):
            for name in *cfg.DATASETS.TRAIN, *cfg.DATASETS.VAL, *cfg.DATASETS.TEST:
                load_dataset(name)
        alone(write_detector, cfg)
        training.train(cfg, trainer_class=measured_trainer(phase, args.images))
        print(f"\n{phase.table()}", flush=True)


if __name__ == "__main__":
    with exit_on_bad_input():
        main()
