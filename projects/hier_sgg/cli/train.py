"""`hier-sgg train`, which is also `tools/train_net.py`."""

import argparse
import logging
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from hier_sgg.errors import exit_on_bad_input

if TYPE_CHECKING:
    from detectron2.config import CfgNode


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--config-file", required=True, metavar="FILE", help="a YAML file, or a shipped config")
    add("--resume", action="store_true", help="go on from the last checkpoint in OUTPUT_DIR")
    add("--eval-only", action="store_true", help="score MODEL.WEIGHTS, or the model in OUTPUT_DIR")
    add("--num-gpus", type=int, default=1, metavar="N", help="GPUs, or CPU processes, a machine")
    add("--num-machines", type=int, default=1, metavar="N")
    add("--machine-rank", type=int, default=0, metavar="N")
    add("--dist-url", default="auto", metavar="URL", help="tcp://HOST:PORT of machine 0")
    add("settings", nargs=argparse.REMAINDER, metavar="KEY VALUE", help="override the config")


def run(args: argparse.Namespace) -> int:
    device = _config(args).MODEL.DEVICE  # First, as it says what to install without Detectron2.
    from hier_sgg.training.launch import launch

    cluster = args.num_gpus, args.num_machines, args.machine_rank, args.dist_url
    launch(partial(_work, args), device, *cluster)
    return 0


def _config(args: argparse.Namespace) -> "CfgNode":
    from hier_sgg.checkpoint.model_file import FINAL_MODEL
    from hier_sgg.config import load_config
    from hier_sgg.training.checkpointer import POINTER
    from hier_sgg.training.output_folder import CONFIG, saved_settings

    cfg, path = load_config(args.config_file, args.settings), Path(args.config_file)
    is_a_runs = path.name == CONFIG and any(
        path.with_name(x).exists() for x in (POINTER, FINAL_MODEL)
    )
    if (args.resume or args.eval_only) and is_a_runs and "OUTPUT_DIR" not in args.settings[::2]:
        cfg.OUTPUT_DIR = str(path.parent)  # It may have moved since the config was written.
    folder = Path(cfg.OUTPUT_DIR)
    if args.eval_only and (folder / FINAL_MODEL).exists():
        started_from = saved_settings(folder).get("WEIGHTS")
        if started_from == cfg.MODEL.WEIGHTS:
            cfg.MODEL.WEIGHTS = ""  # The run's own model is meant.
    return cfg


def _work(args: argparse.Namespace) -> None:
    """One process's part. Several processes each start here afresh."""
    from detectron2.utils import comm

    from hier_sgg import training

    logging.basicConfig(format="%(message)s")
    level = logging.INFO if comm.is_main_process() else logging.WARNING
    for name in ("hier_sgg", "detectron2.utils.events", "detectron2.evaluation.evaluator"):
        logging.getLogger(name).setLevel(level)
    # The loop logs a traceback for every error, and then raises it all the same.
    logging.getLogger("detectron2.engine.train_loop").disabled = True
    with exit_on_bad_input():
        if args.eval_only:
            training.evaluate(_config(args))
        else:
            training.train(_config(args), args.resume)
