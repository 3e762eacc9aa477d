"""`hier-sgg evaluate`: score one predictions file against ground truth, or compare two."""

import argparse
import logging
import math
from pathlib import Path
from typing import Any

import msgspec

from hier_sgg.annotations import open_dataset
from hier_sgg.errors import InputError
from hier_sgg.hierarchy import Hierarchy
from hier_sgg.metrics import PROTOCOLS, TASKS, GroundTruth, Protocol, Scorer, score_file
from hier_sgg.metrics.files import INCLUSIVE, read_triplet_list
from hier_sgg.metrics.intervals import Bootstrap
from hier_sgg.metrics.report import write_report
from hier_sgg.metrics.runs import Run

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--ground-truth", required=True, metavar="PATH", help="a data set's name, file or folder")
    add(
        "--predictions",
        required=True,
        nargs="+",
        action="extend",
        type=Path,
        metavar="FILE",
        help="a JSON Lines file, or two to compare",
    )
    add("--protocol", type=str.lower, choices=PROTOCOLS, default="vg150", help="default: vg150")
    add("--task", type=str.lower, choices=TASKS, default="sgdet", help="default: sgdet")
    add("--train", metavar="PATH", help="the training set, for zero-shot recall and the thirds")
    add("--zero-shot", metavar="FILE", help="a JSON list of [subject, predicate, object] instead")
    add("--hierarchy", metavar="FILE", help="a file or a shipped name, for parent-level figures")
    add(
        "--set",
        nargs="+",
        action="extend",
        default=[],
        metavar="RULE=VALUE",
        help=f"change a rule: {', '.join(PROTOCOLS['vg150'].rules)}",
    )
    add(
        "--inclusive-boxes",
        nargs="?",
        const="predictions",
        choices=("predictions", "both"),
        help="x2 and y2 are a box's last pixels, in the predictions or in the ground truth too",
    )
    add("--box-ap", action="store_true", help="also give COCO's AP of the objects")
    add("--report", type=Path, metavar="FILE.html", help="write a page on the misses and intervals")
    add("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    if len(args.predictions) > 2:
        raise InputError(f"give one or two predictions files, not {len(args.predictions)}")
    if args.report and args.report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report {args.report}: the name must end in .html")
    protocol = _protocol(args.protocol, args.set)
    truth = _ground_truth(args)

    scorers, summaries = [], []
    for path in args.predictions:
        scorer = Scorer(
            truth, [protocol], args.task, diagnose=bool(args.report), box_ap=args.box_ap
        )
        score_file(path, scorer, inclusive_boxes=bool(args.inclusive_boxes))
        scorers.append(scorer)
    results = [scorer.results()[protocol.title] for scorer in scorers]
    caveats = [_caveats(path, protocol, args.task) for path in args.predictions]
    for scorer, result, own in zip(scorers, results, caveats, strict=True):
        summaries.append(result.summary() | ({"bbox": scorer.box_ap()} if args.box_ap else {}))
        summaries[-1] |= own

    files = list(map(str, args.predictions))
    bootstrap = Bootstrap(results) if args.report or len(results) == 2 else None
    if bootstrap and args.report:
        warnings = [[*own.values(), *s.warnings()] for own, s in zip(caveats, scorers, strict=True)]
        write_report(args.report, bootstrap, files, args.ground_truth, warnings)
        logger.info("Wrote %s", args.report)

    difference = bootstrap.difference() if bootstrap and len(results) == 2 else {}
    if args.json:
        output = summaries[0]
        if difference:
            output = {key: output[key] for key in ("protocol", "task", "unit")}
            output["predictions"] = [{"file": f} | s for f, s in zip(files, summaries, strict=True)]
            output["difference"] = {name: value._asdict() for name, value in difference.items()}
        print(msgspec.json.encode(output).decode())
        return 0
    tables = [_table(f, s, r.figures()) for f, s, r in zip(files, summaries, results, strict=True)]
    if difference:
        cells = {name: interval.text(signed=True) for name, interval in difference.items()}
        tables.append(f"Second minus first, in points, with 95% intervals\n{_grid(cells)}")
    print("\n\n".join(tables))
    return 0


def _protocol(name: str, settings: list[str]) -> Protocol:
    rules = {}
    for setting in settings:
        rule, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"--set {setting}: expected RULE=VALUE")
        rules[rule.strip().lower().replace("-", "_")] = value
    return PROTOCOLS[name].with_rules(**rules)


def _caveats(path: Path, protocol: Protocol, task: str) -> dict[str, str]:
    """For a run's own predictions, how scoring them this way departs from the run."""
    caveats = {}
    saved = Run.of(path)
    if saved and saved.task != task:
        caveats["other_task"] = f"The run's task was {saved.task}; add --task {saved.task}."
    if saved and not saved.serves(protocol, task):
        caveats["approximate"] = (
            f"The run kept the triplets for {' and '.join(p.title for p in saved.protocols)}, and "
            f"{protocol.title} reads others. Exact figures need a run that uses it."
        )
    for sentence in caveats.values():
        logger.warning(f"warning: {path}: {sentence}")
    return caveats


def _ground_truth(args: argparse.Namespace) -> GroundTruth:
    dataset = open_dataset(args.ground_truth)
    if args.inclusive_boxes == "both" and dataset.format != "jsonl":
        raise InputError(
            f"{args.ground_truth} is not JSON Lines, and its reader converts the boxes already: "
            "use --inclusive-boxes without `both`"
        )
    truth = GroundTruth(
        dataset,
        train=open_dataset(args.train) if args.train else None,
        zero_shot=read_triplet_list(args.zero_shot) if args.zero_shot else None,
        hierarchy=Hierarchy.load(args.hierarchy) if args.hierarchy else None,
    )
    if not len(truth.predicates):
        raise InputError(f"{args.ground_truth} has no relations to score against")
    if truth.zero_shot is not None and not truth.zero_shot.any():
        logger.warning(f"warning: by {args.zero_shot or args.train}, no relation is zero-shot")
    if args.inclusive_boxes == "both":
        truth.boxes += INCLUSIVE
    return truth


def _table(file: str, summary: dict[str, Any], figures: dict[str, float]) -> str:
    facts = f"{summary['images']:,} images, {summary['relations']:,} relations"
    if "mean_recall_predicates" in summary:
        facts += f"; mR is over {summary['mean_recall_predicates']} predicates"
    figures = figures | {f"box {name}": value for name, value in summary.get("bbox", {}).items()}
    cells = {name: "n/a" if math.isnan(x) else f"{x:.2f}" for name, x in figures.items()}
    title = f"{file}: protocol {summary['protocol']}, task {summary['task']}, in percent"
    title += " (approximate)" if "approximate" in summary else ""
    return f"{title}\n{facts}\n{_grid(cells)}"


def _grid(cells: dict[str, str]) -> str:
    """A row for each figure, and a column for each K."""
    rows = {"": list(dict.fromkeys(name[name.index("@") :] for name in cells if "@" in name))}
    for name, text in cells.items():
        rows.setdefault(name.partition("@")[0], []).append(text)
    left, width = max(map(len, rows)), 3 + max(len(text) for row in rows.values() for text in row)
    return "\n".join(
        name.ljust(left) + "".join(text.rjust(width) for text in row) for name, row in rows.items()
    )
