"""`hier-sgg sweep`."""

import argparse
from pathlib import Path

from hier_sgg.files import add_force_option, adopt, atomic_write, check_replaceable, writing_as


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
    add_force_option(parser)


def run(args: argparse.Namespace) -> int:
    from hier_sgg.training.sweep import sweep
    from hier_sgg.training.sweep_report import HEADER, plot, table

    table_file, plot_file = args.output / "table.md", args.output / "curves.png"
    with writing_as("sweep", force=args.force):
        if table_file.is_file() and table_file.read_bytes().startswith(HEADER.encode()):
            adopt(table_file, plot_file)  # A sweep's, from before there were records.
        check_replaceable(table_file, plot_file)
        rows = sweep(args.configs, args.seeds, args.output, args.set, args.force)
        with atomic_write(table_file) as temporary:
            temporary.write_text(table(rows), encoding="utf-8")
        plot(rows, plot_file)
    print(table(rows), end="")
    return 0
