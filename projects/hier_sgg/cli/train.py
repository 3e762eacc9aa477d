"""`hier-sgg train`, which is also `tools/train_net.py`."""

import argparse
import logging

from hier_sgg.errors import InputError, exit_on_bad_input


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--config-file", required=True, metavar="FILE", help="a YAML file, or a shipped config")
    add("--resume", action="store_true", help="go on from the last checkpoint in OUTPUT_DIR")
    add("--eval-only", action="store_true", help="score MODEL.WEIGHTS, or the model in OUTPUT_DIR")
    add("--num-gpus", type=int, default=1, metavar="N", help="GPUs on each machine")
    add("--num-machines", type=int, default=1, metavar="N")
    add("--machine-rank", type=int, default=0, metavar="N")
    add("--dist-url", default="auto", metavar="URL", help="tcp://HOST:PORT of machine 0")
    add("settings", nargs=argparse.REMAINDER, metavar="KEY VALUE", help="override the config")


def run(args: argparse.Namespace) -> int:
    import hier_sgg.config  # noqa: F401  It says what to install if Detectron2 is missing.

    # isort: split
    import torch
    from detectron2.engine import launch

    if args.num_gpus > max(torch.cuda.device_count(), 1):
        raise InputError(f"--num-gpus is {args.num_gpus}; there are {torch.cuda.device_count()}")
    launch(_work, args.num_gpus, args.num_machines, args.machine_rank, args.dist_url, (args,))
    return 0


def _work(args: argparse.Namespace) -> None:
    """One process's part. Several processes each start here afresh."""
    from detectron2.utils import comm

    from hier_sgg import engine
    from hier_sgg.config import load_config
    from hier_sgg.engine.run import started_from

    logging.basicConfig(format="%(message)s")
    level = logging.INFO if comm.is_main_process() else logging.WARNING
    for name in ("hier_sgg", "detectron2.utils.events", "detectron2.evaluation.evaluator"):
        logging.getLogger(name).setLevel(level)
    # The loop logs a traceback for every error, and then raises it all the same.
    logging.getLogger("detectron2.engine.train_loop").disabled = True
    with exit_on_bad_input():
        cfg = load_config(args.config_file, args.settings)
        if args.eval_only:
            if "MODEL.WEIGHTS" not in args.settings[::2] and started_from(cfg):
                cfg.MODEL.WEIGHTS = ""  # The run's own model is meant.
            engine.evaluate(cfg)
        else:
            engine.train(cfg, args.resume)
