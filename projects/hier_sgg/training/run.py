"""A whole run, as `tools/train_net.py` makes it."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import torch
from detectron2.config import CfgNode
from detectron2.engine.hooks import CallbackHook
from detectron2.utils import comm

from hier_sgg.annotations import Dataset
from hier_sgg.checkpoint.model_file import FINAL_MODEL, read_model_info, save_model
from hier_sgg.checkpoint.weights import Weights
from hier_sgg.data import configure_from_data, load_splits
from hier_sgg.data.splits import set_model_data
from hier_sgg.errors import InputError
from hier_sgg.files import atomic_write
from hier_sgg.modeling import SceneGraphRCNN

from .calibration import calibrate
from .checkpointer import BEST_MODEL
from .config_checks import check_same_model, check_test_sets
from .data_checks import check_object_counts, check_vocabulary
from .final_scores import score_test_sets
from .hooks import Results
from .launch import copy_from_main_process, from_main_process
from .output_folder import (
    CONFIG,
    RESULT_FILES,
    RUN_FILES,
    TEST_FILES,
    Claim,
    log_to,
    rewind_metrics,
    saved_settings,
    set_aside,
)
from .trainer import Trainer

logger = logging.getLogger(__name__)


def train(
    cfg: CfgNode,
    resume: bool = False,
    score: Callable[[CfgNode, SceneGraphRCNN, Dataset], dict[str, Results]] = score_test_sets,
) -> dict[str, Results]:
    """Train, choose and calibrate on VAL, write the model, and return each test set's figures.

    Args:
        score: gives those figures, from the completed config, the model and its training set.
    """
    torch.backends.cudnn.benchmark = cfg.CUDNN_BENCHMARK
    trainer = Trainer(_as_started(cfg) if resume else cfg)
    cfg, model, folder = trainer.cfg, trainer.network, Path(cfg.OUTPUT_DIR)
    is_main, validation = comm.is_main_process(), None
    with ExitStack() as stack:
        if is_main:
            claim = stack.enter_context(Claim(folder))
            trainer.register_hooks([CallbackHook(after_step=lambda _: claim.check())])
        trainer.resume_or_load(resume)
        comm.synchronize()  # Every rank has read what it needs from the folder.
        if is_main:
            _prepare(folder, cfg, trainer.start_iter)
            stack.enter_context(log_to(folder))
        logger.info(f"Training on {trainer.splits.train}, validating on {trainer.splits.val}")
        try:
            trainer.train()
        finally:  # Without the folder, TensorBoard's writer fails too, and says less.
            if is_main:
                claim.check()
        if is_main and trainer.validates and (best := folder / BEST_MODEL).exists():
            validation = read_model_info(best).validation
            Weights.read(str(best)).load_into(model, complete=True)
            logger.info(f"Keeping the weights that validated best: {validation}")
        copy_from_main_process(model)
        calibration = calibrate(cfg, model, trainer.splits.val)
        if is_main:
            save_model(folder / FINAL_MODEL, model, cfg, calibration, validation)
        results = score(cfg, model, trainer.splits.train)
    if is_main:
        print(f"Model:        {folder / FINAL_MODEL}")
    return results


def _as_started(cfg: CfgNode) -> CfgNode:
    """`cfg` with the seed that the run drew, and the place that it set its first weights aside."""
    cfg, folder = cfg.clone(), Path(cfg.OUTPUT_DIR)
    if saved := from_main_process(lambda: saved_settings(folder)):
        if cfg.SEED < 0:
            cfg.update(SEED=saved["SEED"])
        given, used = Path(cfg.MODEL.WEIGHTS), Path(saved["WEIGHTS"])
        if given.parent.resolve() == folder.resolve() and used.match(f"previous/*/{given.name}"):
            cfg.MODEL.update(WEIGHTS=str(folder.joinpath(*used.parts[-3:])))
    return cfg


def _prepare(folder: Path, cfg: CfgNode, start_iter: int) -> None:
    moved = set_aside(folder, RESULT_FILES if start_iter else RUN_FILES)
    weights = Path(cfg.MODEL.WEIGHTS)
    if not start_iter and (place := moved.get(weights.parent.resolve() / weights.name)):
        cfg.MODEL.update(WEIGHTS=str(place))
    with atomic_write(folder / CONFIG) as temporary:
        temporary.write_text(cfg.dump())
    rewind_metrics(folder, start_iter)


def evaluate(cfg: CfgNode) -> dict[str, Results]:
    """Score MODEL.WEIGHTS, or else the model in OUTPUT_DIR, and return each test set's figures."""
    cfg, folder = cfg.clone(), Path(cfg.OUTPUT_DIR)
    cfg.defrost()
    if not cfg.DATASETS.TEST:
        raise InputError("DATASETS.TEST is empty")
    if not cfg.MODEL.WEIGHTS and not (folder / FINAL_MODEL).exists():
        raise InputError(f"there is no {folder / FINAL_MODEL}; name a model with MODEL.WEIGHTS")
    cfg.MODEL.WEIGHTS = cfg.MODEL.WEIGHTS or str(folder / FINAL_MODEL)
    weights = Weights.read(cfg.MODEL.WEIGHTS)
    if weights.data is None:
        configure_from_data(cfg)
    else:
        set_model_data(cfg, weights.data)
    if weights.path.endswith(".safetensors"):
        check_same_model(cfg, read_model_info(weights.path).cfg)
    check_vocabulary(cfg)
    check_test_sets(cfg)
    check_object_counts(cfg)
    model = Trainer.build_model(cfg)
    weights.load_into(model, complete=True)
    try:
        seen = load_splits(cfg).train
    except InputError as error:
        seen = None
        logger.info(f"Zero-shot recall is left out, as it needs the training set: {error}")
    with ExitStack() as stack:
        if comm.is_main_process():
            stack.enter_context(Claim(folder))
            set_aside(folder, TEST_FILES)
        comm.synchronize()
        results = score_test_sets(cfg, model, seen)
    if comm.is_main_process():
        print(f"Model:        {weights.path}")
    return results
