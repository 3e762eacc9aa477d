"""A whole run, as `tools/train_net.py` makes it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from detectron2.config import CfgNode
from detectron2.utils import comm

from hier_sgg.data import configure_from_data, load_splits
from hier_sgg.data.splits import set_model_data
from hier_sgg.errors import InputError
from hier_sgg.files import atomic_write

from .calibration import calibrate
from .checkpoint import BEST_MODEL, FINAL_MODEL, RESULT_FILES, RUN_FILES, TEST_FILES, set_aside
from .checks import check_same_model, check_test_sets
from .hooks import Results
from .model_file import read_model_info, save_model
from .testing import score_test_sets
from .trainer import Trainer
from .weights import Weights

logger = logging.getLogger(__name__)


def train(cfg: CfgNode, resume: bool = False) -> dict[str, Results]:
    """Train, choose and calibrate on VAL, write the model, and return each test set's figures."""
    torch.backends.cudnn.benchmark = cfg.CUDNN_BENCHMARK
    trainer = Trainer(cfg)
    trainer.resume_or_load(resume)
    cfg, model, folder = trainer.cfg, trainer.network, Path(cfg.OUTPUT_DIR)
    comm.synchronize()  # Every rank has read what it needs from the folder.
    if comm.is_main_process():
        set_aside(folder, RESULT_FILES if trainer.start_iter else RUN_FILES)
        with atomic_write(folder / "config.yaml") as temporary:
            temporary.write_text(cfg.dump())
    with _log_to(folder / "log.txt"):
        logger.info(f"Training on {trainer.splits.train}, validating on {trainer.splits.val}")
        trainer.train()
        validation = None
        if comm.is_main_process() and trainer.validates and (best := folder / BEST_MODEL).exists():
            validation = read_model_info(best).validation
            Weights.read(str(best)).load_into(model, complete=True)
            logger.info(f"Keeping the weights that validated best: {validation}")
        if comm.get_world_size() > 1:  # Ranks may not share a disk, and their norms differ.
            for tensor in model.state_dict().values():
                torch.distributed.broadcast(tensor, 0)
        calibration = calibrate(cfg, model, trainer.splits.val)
        if comm.is_main_process():
            save_model(folder / FINAL_MODEL, model, cfg, calibration, validation)
        results = score_test_sets(cfg, model, trainer.splits.train)
    if comm.is_main_process():
        print(f"Model:        {folder / FINAL_MODEL}")
    return results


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
    check_test_sets(cfg)
    model = Trainer.build_model(cfg)
    weights.load_into(model, complete=True)
    try:
        seen = load_splits(cfg).train
    except InputError as error:
        seen = None
        logger.info(f"Zero-shot recall is left out, as it needs the training set: {error}")
    if comm.is_main_process():
        set_aside(folder, TEST_FILES)
    comm.synchronize()
    results = score_test_sets(cfg, model, seen)
    if comm.is_main_process():
        print(f"Model:        {weights.path}")
    return results


def started_from(cfg: CfgNode) -> bool:
    """Whether OUTPUT_DIR holds a finished run for which MODEL.WEIGHTS were the starting point."""
    folder = Path(cfg.OUTPUT_DIR)
    if not ((folder / FINAL_MODEL).exists() and (folder / "config.yaml").exists()):
        return False
    return (
        CfgNode.load_yaml_with_base(str(folder / "config.yaml"))["MODEL"]["WEIGHTS"]
        == cfg.MODEL.WEIGHTS
    )


@contextmanager
def _log_to(path: Path) -> Iterator[None]:
    if not comm.is_main_process():
        yield
        return
    handler = logging.FileHandler(path, encoding="utf-8")
    handler.setFormatter(logging.Formatter("[%(asctime)s] %(message)s"))
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
        handler.close()
