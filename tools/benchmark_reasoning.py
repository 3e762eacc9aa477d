"""Repeat the experiments of the HRN paper on a table, and print each as Markdown.

python tools/benchmark_reasoning.py zoo.csv table1 efficiency figure5 --plot figure5.png
"""

import argparse

import torch
from benchmarks.reasoning import Experiments, draw_figure5

from hier_sgg.errors import exit_on_bad_input
from hier_sgg.reasoning.table import read_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", help="a CSV file with a class column and at least 80 rows")
    parser.add_argument("experiments", nargs="+", choices=["table1", "figure5", "efficiency"])
    parser.add_argument("--seeds", type=int, help="default: 3 for table1, else 1")
    parser.add_argument(
        "--long-seeds", type=int, default=3, help="of table1's 200 epochs; 0 for none"
    )
    parser.add_argument("--threads", type=int, default=1, help="default: 1")
    parser.add_argument("--plot", metavar="PICTURE", help="where to draw figure5")
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    experiments = Experiments(read_table(args.table), args.seeds or 3)
    for name in args.experiments:
        print(
            f"\n{name}\n\n| Model | Questions | Epochs | Seeds | Accuracy | Seconds | CPU seconds |"
        )
        print("|---" * 7 + "|")
        run, rows = getattr(experiments, name), []
        for row in run(long_seeds=args.long_seeds) if name == "table1" else run(args.seeds or 1):
            rows.append(row)
            varied = name == "figure5" and row.name.startswith("UCHRN")
            model = f"{row.name}, m = {row.categories}" if varied else row.name
            spread = f" ({row.lowest:.1f}–{row.highest:.1f})" if row.seeds > 1 else ""
            print(
                f"| {model} | {row.share:.0%} | {row.epochs} | {row.seeds} "
                f"| {row.accuracy:.1f}{spread} | {row.seconds:.1f} | {row.cpu_seconds:.1f} |",
                flush=True,
            )
        if name == "figure5" and args.plot:
            draw_figure5(rows, args.plot)


if __name__ == "__main__":
    with exit_on_bad_input():
        main()
