"""`hier-sgg export`."""

import argparse
from pathlib import Path

from hier_sgg.errors import InputError
from hier_sgg.files import add_force_option, writing_as

from .model_options import add_model_options
from .recognition import is_exported_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--output", type=Path, required=True, metavar="FILE.onnx", help="the file to write")
    add_model_options(parser)
    add_force_option(parser)


def run(args: argparse.Namespace) -> int:
    if args.output.suffix.lower() != ".onnx" or args.output.is_dir():
        raise InputError(f"--output must be a file whose name ends in .onnx, not {args.output}")

    import hier_sgg.config  # noqa: F401  It says what to install if Detectron2 is missing.
    from hier_sgg.inference.export import export_onnx

    with writing_as("export", args.output, force=args.force, recognise=is_exported_model):
        export_onnx(args.output, args.weights, args.objects, args.predicates)
    print(f"Model: {args.output}")
    return 0
