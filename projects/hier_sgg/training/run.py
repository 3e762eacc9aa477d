"""A run as the `train` command makes it: with a lock on its folder, a log and the rule on files."""

from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.engine.hooks import CallbackHook
from detectron2.utils import comm

from hier_sgg.checkpoint.model_file import FINAL_MODEL, locate
from hier_sgg.checkpoint.weights import Weights
from hier_sgg.config import check_same_model
from hier_sgg.data.splits import load_splits, with_given_names
from hier_sgg.errors import InputError
from hier_sgg.files import FolderLock, set_aside, writing_as
from hier_sgg.structures import Vocabulary

from .checks import (
    check_detections,
    check_object_counts,
    check_photos,
    check_test_sets,
    check_vocabulary,
)
from .configure import configure_from_data, follow_weights, use_scene_graph_model
from .fine_tuning import keep_ranking
from .launch import from_main_process
from .output_folder import CONFIG, LOG, TEST_FILES, adopt_run, files_in, log_to, saved_settings
from .output_words import has_output_words, score_in_data_words
from .trainer import Trainer


def train(
    cfg: CfgNode, resume: bool = False, force: bool = False, trainer_class: type[Trainer] = Trainer
) -> dict[str, Any]:
    """Train, write the model, and return the figures of each test set under its name.

    Args:
        force: also set aside files in the way that no run wrote.
    """
    torch.backends.cudnn.benchmark = cfg.CUDNN_BENCHMARK
    trainer = trainer_class(_as_started(cfg) if resume else cfg)
    folder, is_main = Path(trainer.cfg.OUTPUT_DIR), comm.is_main_process()
    with ExitStack() as stack:
        if is_main:
            lock = stack.enter_context(FolderLock(folder, "OUTPUT_DIR"))
            # Without the folder, TensorBoard's writer fails too, and says less.
            stack.callback(_check_in_place, lock)
            trainer.register_hooks([CallbackHook(after_step=lambda _: _check_in_place(lock))])
            trainer._hooks.insert(0, trainer._hooks.pop())  # Before any hook that writes.
        stack.enter_context(writing_as("train", force=force, folder=folder))
        trainer.resume_or_load(resume)
        if is_main:
            adopt_run(folder, resume)
        trainer.take_folder(also=[CONFIG] if trainer.start_iter else [LOG, CONFIG])
        if is_main:
            stack.enter_context(log_to(folder))
        results = trainer.train()
    if is_main:
        print(f"Model:        {folder / FINAL_MODEL}")
    return _by_name(cfg, results)


def evaluate(
    cfg: CfgNode, force: bool = False, trainer_class: type[Trainer] = Trainer
) -> dict[str, Any]:
    """Score the model in OUTPUT_DIR, or a MODEL.WEIGHTS other than those that it started from."""
    if not cfg.DATASETS.TEST:
        raise InputError("DATASETS.TEST is empty")
    weights, folder = Weights.read(_weights_to_score(cfg)), Path(cfg.OUTPUT_DIR)
    cfg = _for_scoring(cfg, weights)
    model = trainer_class.build_model(cfg)
    weights.load_into(model, complete=True)
    with ExitStack() as stack:
        stack.enter_context(writing_as("train", force=force, folder=folder))
        if comm.is_main_process():
            stack.enter_context(FolderLock(folder, "OUTPUT_DIR"))
            adopt_run(folder)
            set_aside(folder, files_in(folder, TEST_FILES))
        comm.synchronize()
        results = trainer_class.test(cfg, model)
    if comm.is_main_process():
        print(f"Model:        {weights.path}")
    return _by_name(cfg, results)


def _by_name(cfg: CfgNode, results: dict[str, Any]) -> dict[str, Any]:
    return {cfg.DATASETS.TEST[0]: results} if len(cfg.DATASETS.TEST) == 1 else results


def _check_in_place(lock: FolderLock) -> None:
    """A run that went on without its folder would forget its best weights."""
    if not lock.is_in_place():
        raise InputError(f"{lock.folder} was moved or deleted; --resume where it is now")


def _as_started(cfg: CfgNode) -> CfgNode:
    """A copy with what the run drew or took by default, and its first weights' new place."""
    cfg, folder = with_given_names(cfg), Path(cfg.OUTPUT_DIR)
    if saved := from_main_process(lambda: saved_settings(folder)):
        cfg.SEED = saved["SEED"] if cfg.SEED < 0 else cfg.SEED
        cfg.INPUT.FORMAT = saved["INPUT.FORMAT"]
        cfg.MODEL.DATA.OBJECTS = saved["MODEL.DATA.OBJECTS"]
        cfg.MODEL.DATA.SYNONYMS = saved.get("MODEL.DATA.SYNONYMS", False)
        cfg.MODEL.KEEP_WORDS = saved.get("MODEL.KEEP_WORDS", False)
        given, used = Path(locate(cfg.MODEL.WEIGHTS)), Path(saved["MODEL.WEIGHTS"])
        was_in_folder = cfg.MODEL.WEIGHTS and given.parent.resolve() == folder.resolve()
        if was_in_folder and used.match(f"previous/*/{given.name}"):
            cfg.MODEL.WEIGHTS = str(folder.joinpath(*used.parts[-3:]))
    return cfg


def _weights_to_score(cfg: CfgNode) -> str:
    given, own = cfg.MODEL.WEIGHTS, Path(cfg.OUTPUT_DIR, FINAL_MODEL)
    if own.exists() and given in (saved_settings(own.parent).get("MODEL.WEIGHTS"), ""):
        return str(own)
    if not given:
        raise InputError(f"there is no {own}; name a model with MODEL.WEIGHTS")
    return given


def _for_scoring(cfg: CfgNode, weights: Weights) -> CfgNode:
    """A frozen copy, checked, with the classes of `weights`."""
    cfg = with_given_names(cfg)
    cfg.MODEL.WEIGHTS = weights.path
    if weights.labels is None:
        configure_from_data(cfg)
    else:
        use_scene_graph_model(cfg)
        follow_weights(cfg, weights)
        weights.labels.write_to(cfg)
    if weights.info:
        trained = weights.info.cfg
        cfg.MODEL.SOURCE = cfg.MODEL.SOURCE or trained.MODEL.SOURCE
        head = cfg.MODEL.ROI_RELATION_HEAD
        head.IN_FEATURES = head.IN_FEATURES or trained.MODEL.ROI_RELATION_HEAD.IN_FEATURES
        if has_output_words(weights):
            keep_ranking(cfg, trained)
        check_same_model(cfg, trained)
    if has_output_words(weights):
        trained_words = Vocabulary((), ())
        with suppress(InputError):  # Scoring does not need DATASETS.TRAIN.
            trained_words = load_splits(cfg).train.vocabulary
        score_in_data_words(cfg, trained_words, weights)
    check_vocabulary(cfg)
    check_test_sets(cfg)
    check_photos(cfg, "TEST")
    check_detections(cfg, "TEST")
    check_object_counts(cfg)
    cfg.freeze()
    return cfg
