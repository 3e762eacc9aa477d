"""The `hier-sgg` command.

Each command is the module of its name, with `add_arguments(parser)` and `run(args)`. Only the one
that is called gets imported. `run` returns the exit status.
"""

import argparse
import io
import logging
import sys
from collections.abc import Sequence
from importlib import import_module

from hier_sgg.errors import exit_on_bad_input

COMMANDS = {
    "train": "train and evaluate a model (the same as tools/train_net.py)",
    "predict": "turn photos into scene graphs",
    "search": "find photos and moments by what is happening in them",
    "models": "list the named models and their terms",
    "export": "write a model as one ONNX graph",
    "sweep": "train several configs over seeds, and compare them",
    "evaluate": "score a predictions file against ground truth",
    "visualize": "draw ground truth or saved predictions",
    "data": "check or convert a data set",
    "hierarchy": "build or show a predicate hierarchy",
    "reason": "train a Hierarchical Relation Network on questions about a table",
}


@exit_on_bad_input()
def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(prog="hier-sgg", description="Scene graphs from photos.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if argv and argv[0] == name:
            module = import_module(f"{__name__}.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Names in any script, on any terminal.
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("hier_sgg").setLevel(logging.INFO)
    return args.run(args)
