"""`hier-sgg train`, which `tools/train_net.py` runs with its own `Trainer`."""

import argparse
import logging
import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from hier_sgg.errors import exit_on_bad_input
from hier_sgg.files import add_force_option

if TYPE_CHECKING:
    from detectron2.config import CfgNode

    from hier_sgg.training import Trainer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--config-file", required=True, metavar="FILE", help="YAML, Python or a shipped config")
    add("--resume", action="store_true", help="go on from the last checkpoint in OUTPUT_DIR")
    add("--eval-only", action="store_true", help="score MODEL.WEIGHTS, or the model in OUTPUT_DIR")
    add("--num-gpus", type=int, default=1, metavar="N", help="GPUs, or CPU processes, a machine")
    add("--num-machines", type=int, default=1, metavar="N")
    add("--machine-rank", type=int, default=0, metavar="N")
    add("--dist-url", default="auto", metavar="URL", help="tcp://HOST:PORT of machine 0")
    add_force_option(parser)
    add(
        "settings",
        nargs=argparse.REMAINDER,
        metavar="KEY VALUE",
        help="override the config; key=value for a Python one",
    )


@exit_on_bad_input()
def main(trainer_class: "type[Trainer]") -> int:
    """The command, for a script that has a subclass of `Trainer` at its top level."""
    parser = argparse.ArgumentParser(description="Train and evaluate a scene graph model.")
    add_arguments(parser)
    return run(parser.parse_args(), trainer_class)


def run(args: argparse.Namespace, trainer_class: "type[Trainer] | None" = None) -> int:
    cfg = _config(args)  # First, as it says what to install without Detectron2.
    from hier_sgg.training import Trainer
    from hier_sgg.training.launch import launch

    cluster = args.num_gpus, args.num_machines, args.machine_rank, args.dist_url
    launch(
        partial(_work, cfg, args, trainer_class or Trainer, os.getpid()), cfg.MODEL.DEVICE, *cluster
    )
    return 0


def _config(args: argparse.Namespace) -> "CfgNode":
    from hier_sgg.config import load_config
    from hier_sgg.config.lazy_configs import load_lazy_config
    from hier_sgg.training.output_folder import is_a_runs_config

    if args.config_file.endswith(".py"):
        return load_lazy_config(args.config_file, args.settings)
    cfg, path = load_config(args.config_file, args.settings), Path(args.config_file)
    goes_on = (args.resume or args.eval_only) and is_a_runs_config(path)
    if goes_on and "OUTPUT_DIR" not in args.settings[::2]:
        cfg.OUTPUT_DIR = str(path.parent)  # It may have moved since the config was written.
    return cfg


def _work(
    cfg: "CfgNode", args: argparse.Namespace, trainer_class: "type[Trainer]", parent: int
) -> None:
    """One process's part. Several processes each start here afresh."""
    from detectron2.utils import comm

    from hier_sgg import data, training

    data.register_standard_datasets()
    if args.config_file.endswith(".py") and os.getpid() != parent:
        _config(args)  # The program may register stages and data sets.
    logging.basicConfig(format="%(message)s")
    level = logging.INFO if comm.is_main_process() else logging.WARNING
    for name in ("hier_sgg", "detectron2.utils.events", "detectron2.evaluation.evaluator"):
        logging.getLogger(name).setLevel(level)
    # The loop logs a traceback for every error, and then raises it all the same.
    logging.getLogger("detectron2.engine.train_loop").disabled = True
    with exit_on_bad_input():
        if args.eval_only:
            training.evaluate(cfg, args.force, trainer_class)
        else:
            training.train(cfg, args.resume, args.force, trainer_class)
