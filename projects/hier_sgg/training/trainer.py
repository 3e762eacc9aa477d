"""Detectron2's `DefaultTrainer`, mended where it fails silently."""

import logging
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.engine import (
    AMPTrainer,
    DefaultTrainer,
    HookBase,
    SimpleTrainer,
    TrainerBase,
    create_ddp_model,
    hooks,
)
from detectron2.evaluation import inference_on_dataset
from detectron2.modeling import build_model
from detectron2.utils import comm
from torch import Tensor, nn

from hier_sgg.annotations import Dataset
from hier_sgg.checkpoint.loading import check_model
from hier_sgg.checkpoint.weights import Weights
from hier_sgg.data import (
    build_test_loader,
    build_train_loader,
    configure_from_data,
    hierarchy_of,
    load_dataset,
    vocabulary_of,
)
from hier_sgg.errors import InputError, some_of
from hier_sgg.evaluation import SceneGraphEvaluator
from hier_sgg.modeling import SceneGraphRCNN

from .checkpointer import BEST_MODEL, AtomicCheckpointer
from .config_checks import check_test_sets, check_training
from .data_checks import check_object_counts
from .hooks import Results, ValidationHook
from .launch import copy_from_main_process, from_main_process
from .solver import build_optimizer

logger = logging.getLogger(__name__)


class Trainer(DefaultTrainer):
    """Trains on DATASETS.TRAIN and validates on VAL. A resumed run equals an unbroken one.

    Attributes:
        network: the model, without the wrapper for several processes.
        skipped: the training images that this process could not read.
    """

    def __init__(self, cfg: CfgNode) -> None:
        TrainerBase.__init__(self)
        cfg = self.auto_scale_workers(cfg, comm.get_world_size()).clone()
        cfg.defrost()
        check_training(cfg)
        if cfg.SEED < 0:
            cfg.SEED = int(comm.shared_random_seed())
        # A warm-up as long as the run would climb towards the schedule's last rate, which is 0.
        cfg.SOLVER.WARMUP_ITERS = min(cfg.SOLVER.WARMUP_ITERS, cfg.SOLVER.MAX_ITER // 2)
        self.splits = configure_from_data(cfg)
        check_test_sets(cfg)
        check_object_counts(cfg, self.splits.val)
        cfg.SOLVER.STEPS = tuple(step for step in cfg.SOLVER.STEPS if step < cfg.SOLVER.MAX_ITER)
        cfg.freeze()
        self.cfg, self.max_iter = cfg, cfg.SOLVER.MAX_ITER
        self.skipped: set[str] = set()
        self._batch: list[dict[str, Any]] = []

        torch.manual_seed(cfg.SEED)
        self.network = self.build_model(cfg)
        self.network.fit_priors(self.splits.train)
        optimizer = self.build_optimizer(cfg, self.network)
        on_gpu = self.network.device.type == "cuda"
        devices = {} if on_gpu else {"device_ids": None}
        model = create_ddp_model(self.network, broadcast_buffers=False, **devices)
        loop = AMPTrainer if cfg.SOLVER.AMP.ENABLED and on_gpu else SimpleTrainer
        self._trainer = loop(model, self._batches(), optimizer)
        self.scheduler = self.build_lr_scheduler(cfg, optimizer)
        self.checkpointer = AtomicCheckpointer(
            model, cfg.OUTPUT_DIR, save_to_disk=comm.is_main_process(), trainer=weakref.proxy(self)
        )

    @classmethod
    def build_model(cls, cfg: CfgNode) -> SceneGraphRCNN:
        check_model(cfg)
        return build_model(cfg)

    @classmethod
    def build_optimizer(cls, cfg: CfgNode, model: nn.Module) -> torch.optim.Optimizer:
        return build_optimizer(cfg, model)

    @classmethod
    def build_test_loader(cls, cfg: CfgNode, dataset_name: str) -> Any:
        return build_test_loader(cfg, load_dataset(dataset_name))

    @classmethod
    def build_evaluator(
        cls, cfg: CfgNode, dataset: Dataset | str, **options: Any
    ) -> SceneGraphEvaluator:
        return SceneGraphEvaluator(
            dataset,
            vocabulary_of(cfg),
            task=cfg.MODEL.ROI_RELATION_HEAD.TASK,
            protocols=cfg.TEST.PROTOCOLS,
            hierarchy=hierarchy_of(cfg),
            **options,
        )

    def build_hooks(self) -> list[HookBase]:
        cfg, found = self.cfg, [hooks.IterationTimer(), hooks.LRScheduler()]
        if self.validates:
            best = Path(cfg.OUTPUT_DIR, BEST_MODEL)
            found.append(
                ValidationHook(cfg.TEST.EVAL_PERIOD, self.validate, cfg.TEST.BEST_METRIC, best)
            )
        if comm.is_main_process():
            period = cfg.SOLVER.CHECKPOINT_PERIOD
            found.append(hooks.PeriodicWriter(self.build_writers(), period=20))
            found.append(hooks.PeriodicCheckpointer(self.checkpointer, period))
        return found

    @property
    def validates(self) -> bool:
        return self.cfg.TEST.EVAL_PERIOD > 0 and bool(self.splits.val.counts()[:, 1].any())

    def validate(self) -> Results:
        copy_from_main_process(self.network)  # Its norms are those that get saved.
        evaluator = self.build_evaluator(self.cfg, self.splits.val)
        loader = build_test_loader(self.cfg, self.splits.val)
        return inference_on_dataset(self.network, loader, evaluator)

    def resume_or_load(self, resume: bool = True) -> None:
        """Go on from the last checkpoint if asked to and there is one, else load MODEL.WEIGHTS."""
        if resume and (weights := from_main_process(self.checkpointer.read_last)):
            if weights.data != dict(self.cfg.MODEL.DATA):
                raise InputError(f"{weights.path} was trained on other data, so it cannot resume")
            weights.load_into(self.network, complete=True)
            self.load_state_dict(weights.extras["trainer"])
            self.start_iter = self.iter + 1
            logger.info(f"Resuming from {weights.path}, after {self.start_iter} iterations")
            return
        if resume:
            logger.info(f"There is no checkpoint in {self.cfg.OUTPUT_DIR}, so this is the start")
        if self.cfg.MODEL.WEIGHTS:
            weights = Weights.read(self.cfg.MODEL.WEIGHTS)
            weights.for_data(self.cfg.MODEL.DATA).load_into(self.network, complete=False)
        elif self.cfg.MODEL.FROZEN_DETECTOR:
            raise InputError("MODEL.FROZEN_DETECTOR needs a trained detector in MODEL.WEIGHTS")

    def state_dict(self) -> dict[str, Any]:
        return {
            "iteration": self.iter,
            "loop": self._trainer.state_dict(),
            "data": dict(self.cfg.MODEL.DATA),
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.iter = state_dict["iteration"]
        settings = [dict(group) for group in self.optimizer.param_groups]
        self._trainer.load_state_dict(state_dict["loop"])
        # Rates and schedule come from the config, so that a resumed run can change them.
        self.scheduler.last_epoch = min(self.iter + 1, self.max_iter - 1)
        groups = zip(self.optimizer.param_groups, settings, self.scheduler.get_lr(), strict=True)
        for group, fresh, rate in groups:
            group.update(fresh, lr=rate)

    def train(self) -> None:
        """Run the remaining iterations. Nothing is written to OUTPUT_DIR before this call."""
        if self.start_iter < self.max_iter:
            self.register_hooks(self.build_hooks())
            TrainerBase.train(self, self.start_iter, self.max_iter)
        if skipped := sorted(set().union(*comm.all_gather(self.skipped))):
            logger.warning(f"Training skipped {len(skipped)} unreadable images: {some_of(skipped)}")

    def run_step(self) -> None:
        try:
            with self.network.register_forward_hook(self._check_losses):
                super().run_step()
        except FloatingPointError as error:  # From the RPN, whose boxes are not finite.
            raise self._diverged(self._file_names(), str(error)) from None

    def _check_losses(self, _: nn.Module, __: Any, losses: dict[str, Tensor]) -> None:
        """Detectron2 checks in the main process alone, which knows only its own images."""
        finite = torch.stack([x.detach().float() for x in losses.values()]).isfinite().tolist()
        bad = [name for name, is_finite in zip(losses, finite, strict=True) if not is_finite]
        ranks = comm.all_gather((bad, self._file_names() if bad else []))
        if bad := sorted({name for names, _ in ranks for name in names}):
            images = [image for _, images in ranks for image in images]
            raise self._diverged(images, f"no finite {', '.join(bad)}")

    def _file_names(self) -> list[str]:
        return [inputs["file_name"] for inputs in self._batch]

    def _diverged(self, images: list[str], cause: str) -> InputError:
        where = f"on {', '.join(images)} at iteration {self.iter}"
        return InputError(f"training diverged {where}: {cause}")

    def _batches(self) -> Iterator[list[dict[str, Any]]]:
        """Starts at the first step, when `start_iter` is known, and seeds each step's sampling."""
        for batch in build_train_loader(self.cfg, self.splits.train, self.start_iter):
            self.skipped.update(name for inputs in batch for name in inputs["skipped"])
            seeds = np.random.SeedSequence([self.cfg.SEED, self.iter, comm.get_rank()])
            torch.manual_seed(int(seeds.generate_state(1)[0]))
            self._batch = batch
            yield batch
