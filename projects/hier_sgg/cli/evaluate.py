"""`hier-sgg evaluate`: score one predictions file against ground truth, or compare two."""

import argparse
import logging
from pathlib import Path
from typing import Any

import msgspec

from hier_sgg.annotations import open_dataset
from hier_sgg.annotations.opening import open_ground_truth
from hier_sgg.annotations.overlap import shared_images
from hier_sgg.errors import InputError
from hier_sgg.files import add_force_option, writing_as
from hier_sgg.hierarchy import Hierarchy
from hier_sgg.metrics import PROTOCOLS, TASKS, GroundTruth, Protocol, Scorer, score_file
from hier_sgg.metrics.files import INCLUSIVE, read_triplet_list
from hier_sgg.metrics.intervals import Bootstrap, Interval
from hier_sgg.metrics.misses import count_outcomes
from hier_sgg.metrics.report import write_report
from hier_sgg.metrics.runs import Run
from hier_sgg.metrics.tables import Scored, grid, latex_table, markdown_table, text_table
from hier_sgg.words import read_aliases

from .recognition import is_report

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
        help="a file of predictions, or two to compare",
    )
    add("--images", metavar="DIR", help="where the photos or PSG's masks are, if a file needs them")
    add("--protocol", type=str.lower, choices=PROTOCOLS, default="vg150", help="default: vg150")
    add("--task", type=str.lower, choices=TASKS, default="sgdet", help="default: sgdet")
    add("--train", metavar="PATH", help="the training set, for zero-shot recall, thirds and leaks")
    add("--zero-shot", metavar="FILE", help="a JSON list of [subject, predicate, object] instead")
    add("--hierarchy", metavar="FILE", help="a file or a shipped name, for parent-level figures")
    add("--aliases", metavar="FILE", help="names that count as the same, such as `couch,sofa`")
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
    add_force_option(parser)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--json", action="store_true", help="print one JSON object")
    add("--markdown", action="store_true", help="print a table for a paper, a row for each file")
    add("--latex", action="store_true", help="the same in LaTeX")


def run(args: argparse.Namespace) -> int:
    if len(args.predictions) > 2 and (args.report or not (args.markdown or args.latex)):
        raise InputError(
            f"give one or two predictions files, not {len(args.predictions)}; "
            "only the tables of --markdown and --latex take more"
        )
    if args.report and args.report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report {args.report}: the name must end in .html")
    with writing_as("evaluate", args.report, force=args.force, recognise=is_report):
        _evaluate(args)
    return 0


def _evaluate(args: argparse.Namespace) -> None:
    protocol, for_paper = _protocol(args.protocol, args.set), args.markdown or args.latex
    truth, trained_on = _ground_truth(args)
    files = [_score(path, truth, protocol, trained_on, args) for path in args.predictions]

    compared = len(files) == 2 and not for_paper
    bootstrap = Bootstrap([file.result for file in files]) if args.report or compared else None
    if bootstrap and args.report:
        write_report(args.report, bootstrap, files, args.ground_truth)
        logger.info("Wrote %s", args.report)
    difference = bootstrap.difference() if bootstrap and compared else {}
    if args.json:
        print(msgspec.json.encode(_json(files, difference)).decode())
    elif for_paper:
        print(latex_table(files) if args.latex else markdown_table(files))
    else:
        print("\n\n".join(map(text_table, files)))
        if cells := {name: interval.text(signed=True) for name, interval in difference.items()}:
            print(f"\nSecond minus first, in points, with 95% intervals\n{grid(cells)}")


def _score(
    path: Path,
    truth: GroundTruth,
    protocol: Protocol,
    trained_on: int | None,
    args: argparse.Namespace,
) -> Scored:
    saved = Run.of(path)
    if saved and saved.trained_on is not None:  # The run knew all that it trained on.
        trained_on = min(max(saved.trained_on, trained_on or 0), len(truth))
    diagnose = bool(args.report)
    scorer = Scorer(
        truth, [protocol], args.task, diagnose=diagnose, box_ap=args.box_ap, trained_on=trained_on
    )
    score_file(path, scorer, inclusive_boxes=bool(args.inclusive_boxes), images=args.images)
    result = scorer.results()[protocol.title]
    caveats = result.caveats() | (saved.caveats(protocol, args.task) if saved else {})
    for sentence in caveats.values():
        logger.warning(f"warning: {path}: {sentence}")
    box_ap = scorer.box_ap() if args.box_ap else {}
    return Scored(str(path), result, box_ap, caveats, scorer.warnings())


def _json(files: list[Scored], difference: dict[str, Interval]) -> dict[str, Any]:
    summaries = []
    for file in files:
        result = file.result
        summary = result.summary() | file.caveats
        if result.tally.found:  # They are looked for only for a report.
            summary["outcomes"] = {k: count_outcomes(result, k) for k in result.protocol.top_k}
        summaries.append(summary | ({"bbox": file.box_ap} if file.box_ap else {}))
    if len(files) == 1:
        return summaries[0]
    return {key: summaries[0][key] for key in ("protocol", "task", "unit")} | {
        "predictions": [{"file": f.file} | s for f, s in zip(files, summaries, strict=True)],
        "difference": {name: interval._asdict() for name, interval in difference.items()},
    }


def _protocol(name: str, settings: list[str]) -> Protocol:
    rules = {}
    for setting in settings:
        rule, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"--set {setting}: expected RULE=VALUE")
        rules[rule.strip().lower().replace("-", "_")] = value
    return PROTOCOLS[name].with_rules(**rules)


def _ground_truth(args: argparse.Namespace) -> tuple[GroundTruth, int | None]:
    """With how many of its images the training set has, if there is one."""
    dataset = open_ground_truth(args.ground_truth, args.images)
    if args.inclusive_boxes == "both" and dataset.format != "jsonl":
        raise InputError(
            f"{args.ground_truth} is not JSON Lines, and its reader converts the boxes already: "
            "use --inclusive-boxes without `both`"
        )
    train = open_dataset(args.train) if args.train else None
    truth = GroundTruth(
        dataset,
        train=train,
        zero_shot=read_triplet_list(args.zero_shot) if args.zero_shot else None,
        hierarchy=Hierarchy.load(args.hierarchy) if args.hierarchy else None,
        aliases=read_aliases(args.aliases) if args.aliases else None,
    )
    if not len(truth.predicates):
        raise InputError(f"{args.ground_truth} has no relations to score against")
    if truth.zero_shot is not None and not truth.zero_shot.any():
        logger.warning(f"warning: by {args.zero_shot or args.train}, no relation is zero-shot")
    if args.inclusive_boxes == "both":
        truth.boxes += INCLUSIVE
    return truth, None if train is None else int(shared_images(dataset, train).sum())
