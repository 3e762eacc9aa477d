"""`hier-sgg sweep`."""

import argparse
from pathlib import Path

from hier_sgg.files import atomic_write


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "configs",
        nargs="+",
        metavar="CONFIG",
        help="the first is what the others are compared with",
    )
    add("--output", type=Path, required=True, metavar="DIR", help="finished runs in it are reused")
    add("--seeds", type=int, default=3, metavar="N", help="runs of each config (default: 3)")
    add("--set", nargs="+", default=[], metavar="KEY VALUE", help="override every config")


def run(args: argparse.Namespace) -> int:
    import hier_sgg.config  # noqa: F401  It says what to install if Detectron2 is missing.
    from hier_sgg.training.sweep import sweep
    from hier_sgg.training.sweep_report import plot, table

    rows = sweep(args.configs, args.seeds, args.output, args.set)
    with atomic_write(args.output / "table.md") as temporary:
        temporary.write_text(table(rows), encoding="utf-8")
    plot(rows, args.output / "curves.png")
    print(table(rows), end="")
    return 0
