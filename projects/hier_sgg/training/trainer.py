"""Detectron2's `DefaultTrainer`, mended where it fails silently."""

import logging
import os
import warnings
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from functools import cached_property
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
from detectron2.evaluation import DatasetEvaluator, inference_on_dataset, verify_results
from detectron2.modeling import build_model
from detectron2.solver import LRMultiplier
from detectron2.utils import comm
from torch import Tensor, nn

from hier_sgg.checkpoint.model_file import FINAL_MODEL, read_model_info, save_model
from hier_sgg.checkpoint.transfer import carry_over
from hier_sgg.checkpoint.weights import Weights
from hier_sgg.config import check_model
from hier_sgg.data import (
    LabelSpace,
    OutputWords,
    build_test_loader,
    build_train_loader,
    load_dataset,
    load_splits,
)
from hier_sgg.data.samplers import check_sampler
from hier_sgg.data.splits import (
    count_trained_on,
    held_out_config,
    validation_name,
    with_given_names,
)
from hier_sgg.errors import InputError, some_of
from hier_sgg.evaluation import SceneGraphEvaluator
from hier_sgg.files.digests import Fingerprint, changes
from hier_sgg.modeling import SceneGraphRCNN

from .calibration import calibrate
from .checkpointer import BEST_MODEL, AtomicCheckpointer
from .checks import (
    check_detections,
    check_object_counts,
    check_photos,
    check_test_sets,
    check_training,
)
from .configure import configure_from_data, first_weights
from .fine_tuning import FineTuning
from .fingerprint import training_fingerprint
from .hooks import LateWriter, Results, ValidationHook
from .launch import copy_from_main_process, from_main_process
from .output_folder import start_run
from .plateau import LastPlateau, PlateauHook
from .solver import build_optimizer
from .summary import results_folder, show_results

logger = logging.getLogger(__name__)

Batch = list[dict[str, Any]]


class Trainer(DefaultTrainer):
    """Trains on DATASETS.TRAIN, validates on VAL, saves the model and scores it on TEST.

    Override the `build_…` methods as in any Detectron2 project. The config that they get has the
    data's classes, and names in DATASETS.TRAIN and LAYOUTS only images that may be trained on.

    Attributes:
        network: the model, without the wrapper for several processes.
        tuning: if the run goes on from a trained model, and keeps what that knew.
        skipped: the training images that this process could not read.
    """

    def __init__(self, cfg: CfgNode) -> None:
        # `DefaultTrainer.__init__` cannot wrap a model for several CPU processes, and its
        # checkpointer runs the code in a weights file. These are its steps, in its order.
        TrainerBase.__init__(self)
        cfg = self.auto_scale_workers(cfg, comm.get_world_size())
        cfg, self._first_weights, self.tuning = _for_training(cfg)
        self.cfg = cfg
        self.splits, self.max_iter = load_splits(cfg), cfg.SOLVER.MAX_ITER
        self.skipped: set[str] = set()
        self._batch: Batch = []
        self._has_folder = False

        torch.manual_seed(cfg.SEED)
        np.random.seed([cfg.SEED, comm.get_rank()])  # noqa: NPY002  Detectron2's loaders use it.
        self.network = self.build_model(cfg)
        self.network.fit_priors(self.splits.train)
        if self.tuning:
            self.tuning.prepare(self.network, self._build_for)
        optimizer = self.build_optimizer(cfg, self.network)
        batches = self._seeding_each_step(self.build_train_loader(cfg))
        on_gpu = self.network.device.type == "cuda"
        devices = {} if on_gpu else {"device_ids": None}
        model = create_ddp_model(self.network, broadcast_buffers=False, **devices)
        loop = AMPTrainer if cfg.SOLVER.AMP.ENABLED and on_gpu else SimpleTrainer
        self._trainer = loop(model, batches, optimizer)
        self.scheduler = self.build_lr_scheduler(cfg, optimizer)
        self.checkpointer = AtomicCheckpointer(
            model, cfg.OUTPUT_DIR, save_to_disk=comm.is_main_process(), trainer=weakref.proxy(self)
        )
        self.register_hooks(self.build_hooks())

    @classmethod
    def build_model(cls, cfg: CfgNode) -> SceneGraphRCNN:
        if not cfg.MODEL.DATA.OBJECTS:
            configure_from_data(cfg := with_given_names(cfg))
        check_model(cfg)
        return build_model(cfg)

    @classmethod
    def build_optimizer(cls, cfg: CfgNode, model: nn.Module) -> torch.optim.Optimizer:
        return build_optimizer(cfg, model)

    @classmethod
    def build_train_loader(cls, cfg: CfgNode) -> Iterable[Batch]:
        return build_train_loader(cfg)

    @classmethod
    def build_test_loader(cls, cfg: CfgNode, dataset_name: str) -> Iterable[Batch]:
        return build_test_loader(cfg, dataset_name)

    @classmethod
    def build_evaluator(cls, cfg: CfgNode, dataset_name: str) -> DatasetEvaluator:
        """For a set of DATASETS.TEST, it writes its results, and compares the set with TRAIN."""
        dataset, options = load_dataset(dataset_name), dict[str, Any]()
        if dataset_name in cfg.DATASETS.TEST:
            options["output_dir"] = results_folder(cfg, dataset_name)
            try:
                cfg = held_out_config(cfg)
                options.update(
                    train=load_splits(cfg).train, trained_on=count_trained_on(cfg, dataset)
                )
            except InputError as error:
                logger.warning(f"No zero-shot recall, and no count of images trained on: {error}")
        words = OutputWords.of(cfg)
        return SceneGraphEvaluator(
            dataset,
            words.vocabulary,
            task=cfg.MODEL.ROI_RELATION_HEAD.TASK,
            protocols=cfg.TEST.PROTOCOLS,
            hierarchy=words.hierarchy,
            **options,
        )

    def build_hooks(self) -> list[HookBase]:
        cfg, built = self.cfg, [hooks.IterationTimer(), hooks.LRScheduler()]
        if self.validates:
            best = Path(cfg.OUTPUT_DIR, BEST_MODEL)
            built.append(
                ValidationHook(cfg.TEST.EVAL_PERIOD, self.validate, cfg.TEST.BEST_METRIC, best)
            )
        if cfg.SOLVER.PLATEAU.PATIENCE:
            if not self.validates:
                raise InputError(
                    "SOLVER.PLATEAU.PATIENCE needs TEST.EVAL_PERIOD and validation data"
                )
            built.append(PlateauHook(cfg))
        if comm.is_main_process():
            built.append(
                hooks.PeriodicCheckpointer(self.checkpointer, cfg.SOLVER.CHECKPOINT_PERIOD)
            )
            built.append(LateWriter(self.build_writers))
        return built

    @property
    def validates(self) -> bool:
        objects, relations = self.splits.val.counts().any(0).tolist()
        is_annotated = relations if self.cfg.MODEL.RELATION_ON else objects
        return self.cfg.TEST.EVAL_PERIOD > 0 and is_annotated

    def validate(self) -> Results:
        copy_from_main_process(self.network)  # Its norms are those that get saved.
        cfg, name = self.cfg, validation_name(self.cfg)
        loader, evaluator = self.build_test_loader(cfg, name), self.build_evaluator(cfg, name)
        return inference_on_dataset(self.network, loader, evaluator)

    @classmethod
    def test(
        cls,
        cfg: CfgNode,
        model: nn.Module,
        evaluators: Sequence[DatasetEvaluator] | DatasetEvaluator | None = None,
    ) -> dict[str, Any]:
        """Score DATASETS.TEST, and show the figures. Those of several sets are keyed by name."""
        cfg, results = _with_names_of(getattr(model, "module", model), cfg), {}
        evaluators = [evaluators] if isinstance(evaluators, DatasetEvaluator) else evaluators
        names = cfg.DATASETS.TEST
        chosen = evaluators or (cls.build_evaluator(cfg, name) for name in names)
        for name, evaluator in zip(names, chosen, strict=True):
            results[name] = inference_on_dataset(model, cls.build_test_loader(cfg, name), evaluator)
            if comm.is_main_process():
                show_results(cfg, name, results[name], evaluator)
        return results[names[0]] if len(names) == 1 else results

    def resume_or_load(self, resume: bool = True) -> None:
        """Go on from the last checkpoint if asked to and there is one, else load MODEL.WEIGHTS."""
        first, self._first_weights = self._first_weights, None  # Free them once they are loaded.
        if resume and (weights := from_main_process(self.checkpointer.read_last)):
            self._check_same_data(weights)
            weights.load_into(self.network, complete=True)
            self.load_state_dict(weights.extras["trainer"])
            self.start_iter = self.iter + 1
            logger.info(f"Resuming from {weights.path}, after {self.start_iter} iterations")
            return
        if resume:
            logger.info(f"There is no checkpoint in {self.cfg.OUTPUT_DIR}, so this is the start")
        if self.tuning:
            self.tuning.carried.load_into(self.network, complete=False)
        elif self.cfg.MODEL.WEIGHTS:
            weights = first or Weights.read(self.cfg.MODEL.WEIGHTS)
            weights = carry_over(weights, self.network, self._build_for)
            weights.load_into(self.network, complete=False)
        elif self.cfg.MODEL.FROZEN_DETECTOR:
            raise InputError("MODEL.FROZEN_DETECTOR needs a trained detector in MODEL.WEIGHTS")

    def _build_for(self, labels: LabelSpace) -> SceneGraphRCNN:
        """This run's model, for other names."""
        cfg = with_given_names(self.cfg)
        cfg.MODEL.DEVICE, cfg.TEST.OBJECTS, cfg.TEST.PREDICATES = "cpu", [], []
        labels.write_to(cfg)
        return self.build_model(cfg)

    @cached_property
    def fingerprint(self) -> Fingerprint:
        return training_fingerprint(self.cfg)

    def _check_same_data(self, checkpoint: Weights) -> None:
        earlier = checkpoint.extras.get("trainer", {}).get("fingerprint")
        changed = from_main_process(lambda: changes(earlier, self.fingerprint) if earlier else "")
        if changed or checkpoint.labels != self.network.labels:
            raise InputError(
                f"{checkpoint.path} was trained on other data, so it cannot resume: "
                f"{changed or 'the classes, their counts or the hierarchy'} changed since. "
                "To start a new run from it, give it as MODEL.WEIGHTS, without --resume"
            )

    def state_dict(self) -> dict[str, Any]:
        state = TrainerBase.state_dict(self)
        state.get("hooks", {}).pop("LRScheduler", None)
        return state | {
            "loop": self._trainer.state_dict(),
            "data": dict(self.cfg.MODEL.DATA),
            "fingerprint": self.fingerprint,
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Rates and schedule come from the config, so that a resumed run can change them."""
        TrainerBase.load_state_dict(self, state_dict)
        steps = min(self.iter + 1, self.max_iter - 1)
        if isinstance(self.scheduler, LRMultiplier):  # Its rate depends on the iteration alone.
            self.scheduler.last_epoch, steps = steps - 1, 1
        with warnings.catch_warnings(action="ignore"):  # That the optimizer has not stepped.
            for _ in range(steps):
                self.scheduler.step()
        settings = [dict(group) for group in self.optimizer.param_groups]
        self._trainer.load_state_dict(state_dict["loop"])
        for group, fresh in zip(self.optimizer.param_groups, settings, strict=True):
            group.update(fresh)

    def take_folder(self, also: Sequence[str] = ()) -> None:
        """The first writing to OUTPUT_DIR, which `train` does if need be. See `start_run`."""
        comm.synchronize()  # Every rank has read what it needs from the folder.
        if comm.is_main_process():
            self.fingerprint  # noqa: B018  Of the data as it is now, not at the first checkpoint.
            cfg = self.tuning.as_asked(self.cfg) if self.tuning else self.cfg
            start_run(with_given_names(cfg), self.start_iter, also)
        self._has_folder = True

    def train(self) -> dict[str, Any]:
        """Run the remaining iterations, write the final model, and return what `test` gives."""
        if not self._has_folder:
            self.take_folder()
        logger.info(f"Training on {self.splits.train}, validating on {self.splits.val}")
        if self.start_iter < self.max_iter:
            with suppress(LastPlateau):
                TrainerBase.train(self, self.start_iter, self.max_iter)
        if skipped := sorted(set().union(*comm.all_gather(self.skipped))):
            logger.warning(f"Training skipped {len(skipped)} unreadable images: {some_of(skipped)}")
        self._save_final_model()
        results = self.test(self.cfg, self.network)
        if comm.is_main_process():
            verify_results(self.cfg, results)
        return results

    def _save_final_model(self) -> None:
        """The weights that validated best, or else the last, calibrated on the same images."""
        cfg, folder, validation = self.cfg, Path(self.cfg.OUTPUT_DIR), None
        if comm.is_main_process() and self.validates and (best := folder / BEST_MODEL).exists():
            validation = read_model_info(best).validation
            Weights.read(str(best)).load_into(self.network, complete=True)
            logger.info(f"Keeping the weights that validated best: {validation}")
        copy_from_main_process(self.network)
        calibration = calibrate(cfg, self.network, self.splits.val)
        if self.tuning:
            cfg, calibration = self.tuning.for_saving(cfg, calibration)
        if comm.is_main_process():
            save_model(folder / FINAL_MODEL, self.network, cfg, calibration, validation)

    def run_step(self) -> None:
        try:
            shares = self.tuning.shares.applied() if self.tuning else nullcontext()
            with shares, self.network.register_forward_hook(self._check_losses):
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
        return [str(inputs.get("file_name")) for inputs in self._batch]

    def _diverged(self, images: list[str], cause: str) -> InputError:
        where = f"on {', '.join(images)} at iteration {self.iter}"
        return InputError(f"training diverged {where}: {cause}")

    def _seeding_each_step(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            self.skipped.update(name for inputs in batch for name in inputs.get("skipped", ()))
            seeds = np.random.SeedSequence([self.cfg.SEED, self.iter, comm.get_rank()])
            torch.manual_seed(int(seeds.generate_state(1)[0]))
            self._batch = batch
            yield batch


def _for_training(cfg: CfgNode) -> tuple[CfgNode, Weights | None, FineTuning | None]:
    """A frozen copy, checked, with a seed, the data's classes and the held-out images left out.

    MODEL.WEIGHTS come with it, if they had to be read for that.
    """
    cfg = with_given_names(cfg)
    check_training(cfg)
    cfg.OUTPUT_DIR = os.path.expanduser(cfg.OUTPUT_DIR)
    if cfg.SEED < 0:
        cfg.SEED = int(comm.shared_random_seed())
    check_photos(cfg, "TRAIN", "VAL", "TEST")
    splits = configure_from_data(cfg, weights := first_weights(cfg))
    tuning = FineTuning.configure(cfg, splits.train, weights)
    # A warm-up as long as the run would climb towards the schedule's last rate, which is 0.
    cfg.SOLVER.WARMUP_ITERS = min(cfg.SOLVER.WARMUP_ITERS, cfg.SOLVER.MAX_ITER // 2)
    cfg.SOLVER.STEPS = tuple(step for step in cfg.SOLVER.STEPS if step < cfg.SOLVER.MAX_ITER)
    check_sampler(cfg, len(splits.train))
    check_test_sets(cfg)
    check_detections(cfg, "TRAIN", "VAL", "TEST")
    check_object_counts(cfg, splits.val)
    cfg.freeze()
    return cfg, weights, tuning


def _with_names_of(model: nn.Module, cfg: CfgNode) -> CfgNode:
    """A frozen copy with a model's own names, and without the held-out images if it has TRAIN."""
    try:
        cfg = held_out_config(cfg).clone()
        cfg.defrost()
    except InputError:  # Without a split, as when VAL is TRAIN, all of TRAIN counts as trained on.
        cfg = with_given_names(cfg)
        cfg.DATASETS.VAL, cfg.DATASETS.VAL_FRACTION = (), 0.0
    if isinstance(model, SceneGraphRCNN):
        model.labels.write_to(cfg)
        if (words := model.decoder.words.vocabulary) != OutputWords.of(cfg).vocabulary:
            cfg.TEST.OBJECTS, cfg.TEST.PREDICATES = list(words.objects), list(words.predicates)
    cfg.freeze()
    return cfg
