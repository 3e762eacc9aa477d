"""`hier-sgg data`: check a data set, convert it, or build one from a download."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from hier_sgg.annotations import Dataset
from hier_sgg.annotations.check import Report, check_dataset
from hier_sgg.annotations.export import write_dataset
from hier_sgg.annotations.opening import open_dataset, open_leniently
from hier_sgg.annotations.panoptic import with_masks
from hier_sgg.annotations.problems import ERRORS, REMEDIES, Kind, by_kind
from hier_sgg.annotations.readers import FORMATS
from hier_sgg.annotations.recipes import RECIPES, write_parts
from hier_sgg.annotations.standard import datasets_root, locate_visual_genome
from hier_sgg.annotations.vg_h import build_vg_h
from hier_sgg.errors import InputError
from hier_sgg.files import add_force_option, writing_as
from hier_sgg.structures.jsonl import vocabulary_files

_SHOWN = 5  # Names at each end of the long tail.
_RARE = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    def action(name: str, function: Any, summary: str) -> argparse.ArgumentParser:
        command = actions.add_parser(name, help=summary, description=summary)
        command.add_argument("--json", action="store_true", help="print one JSON object")
        command.set_defaults(action=function)
        return command

    check = action("check", _check, "count a data set and list every problem, by record")
    convert = action("convert", _convert, "write a data set as JSON Lines or COCO-style")
    for command in check, convert:
        command.add_argument(
            "path", help="an annotation file or folder, FILE:SPLIT, or a name such as vg150_train"
        )
        command.add_argument("--images", metavar="DIR", help="where the images are")
    check.add_argument("--no-images", action="store_true", help="check only the annotations")
    convert.add_argument(
        "--output", "-o", required=True, metavar="FILE", help=".jsonl, or .json for COCO-style"
    )
    convert.add_argument(
        "--drop-bad", action="store_true", help="leave out bad indices, labels and boxes"
    )
    build = action("build", _build, "build a data set of the docs from its official download")
    build.add_argument("name", choices=RECIPES, help="datasets/README.md says what each needs")
    build.add_argument("--output", "-o", metavar="DIR", help="default: $DETECTRON2_DATASETS/NAME")
    vg_h = action("build-vg-h", _build_vg_h, "build VG-H from raw Visual Genome")
    vg_h.add_argument("path", nargs="?", help="default: $DETECTRON2_DATASETS/vg")
    vg_h.add_argument("--output", "-o", metavar="DIR", help="default: $DETECTRON2_DATASETS/vg_h")
    for command in convert, build, vg_h:
        add_force_option(command)


def run(args: argparse.Namespace) -> int:
    return args.action(args)


def _check(args: argparse.Namespace) -> int:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    progress = partial(track, description="Reading images", console=console, transient=True)
    report = check_dataset(
        open_leniently(args.path, args.images),
        images=not args.no_images,
        progress=progress if console.is_terminal else None,
    )
    if not report.images:
        raise InputError(f"{args.path} lists no images")
    _print(args, report, "\n".join(_describe(report)))
    return 0 if report.ok and not (args.images and report.images_found == 0) else 1


def _convert(args: argparse.Namespace) -> int:
    with writing_as(
        "data convert", args.output, vocabulary_files(args.output)[0], force=args.force
    ):
        dataset = (open_leniently if args.drop_bad else open_dataset)(args.path, args.images)
        dataset.store.log_problems()
        write_dataset(with_masks(dataset), args.output)
    counts = _counts(dataset)
    _print(args, {"output": args.output, **counts}, f"{args.output}: {_in_words(counts)}")
    return 0


def _build(args: argparse.Namespace) -> int:
    folder = Path(args.output or datasets_root() / args.name)
    parts = RECIPES[args.name]()
    outputs = (folder / f"{split}.jsonl" for split in parts)
    with writing_as("data build", *outputs, force=args.force, folder=folder):
        write_parts(parts, folder)
    _print_splits(args, folder, {split: _counts(part.dataset) for split, part in parts.items()})
    return 0


def _build_vg_h(args: argparse.Namespace) -> int:
    path = Path(args.path or datasets_root() / "vg")
    folder = Path(args.output or datasets_root() / "vg_h")
    outputs = folder / "train.jsonl", folder / "test.jsonl"
    with writing_as("data build-vg-h", *outputs, force=args.force):
        raw = open_dataset(path if path.is_file() else locate_visual_genome(path))
        if raw.format not in ("vg_scene_graphs", "vg_relationships"):
            raise InputError(f"{path} is {FORMATS[raw.format].title}, not Visual Genome")
        splits = build_vg_h(raw, folder)
    _print_splits(args, folder, splits)
    return 0


def _counts(dataset: Dataset) -> dict[str, int]:
    objects, relations = dataset.counts().sum(axis=0).tolist()
    return {"images": len(dataset), "objects": objects, "relations": relations}


def _print_splits(
    args: argparse.Namespace, folder: Path, splits: dict[str, dict[str, int]]
) -> None:
    lines = [f"{folder / split}.jsonl: {_in_words(counts)}" for split, counts in splits.items()]
    _print(args, {"output": str(folder), **splits}, "\n".join(lines))


def _print(args: argparse.Namespace, result: object, text: str) -> None:
    print(msgspec.json.encode(result).decode() if args.json else text)


def _in_words(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def _describe(report: Report) -> list[str]:
    lines = [
        f"format      {FORMATS[report.format].title}",
        f"images      {report.images:,} ({report.images_without_relations:,} without relations)",
        f"objects     {report.objects:,}",
        f"relations   {report.relations:,} ({report.repeated_relations:,} exact repeats, "
        f"{report.self_relations:,} from an object to itself)",
        *_long_tail("classes", report.class_counts),
        *_long_tail("predicates", report.predicate_counts),
    ]
    for kind, problems in by_kind(report.problems).items():
        if kind == Kind.MISSING_IMAGE and not report.images_found:
            lines += ["", "No image was found; --images DIR says where they are. The first:"]
            problems = problems[:1]
        else:
            lines += ["", f"{len(problems):,} × {kind} ({REMEDIES[kind]})"]
        lines += [f"  {problem}" for problem in problems]
    if not report.problems:
        lines += ["", "No problems found."]
    elif not report.ok and any(problem.kind in ERRORS for problem in report.problems):
        lines += ["", "Mend the file, or see `hier-sgg data convert --drop-bad` for bad records."]
    return lines


def _long_tail(title: str, counts: dict[str, int]) -> list[str]:
    used = [f"{name} {count:,}" for name, count in counts.items() if count]
    if not used:
        return [f"{title:12}{len(counts):,}"]
    values = list(counts.values())
    share = sum(values[:_SHOWN]) / sum(values)
    rare = sum(0 < count < _RARE for count in values)
    lines = [
        f"{title:12}{len(counts):,} ({rare:,} seen under {_RARE} times, "
        f"{len(counts) - len(used):,} never)",
        f"  commonest {', '.join(used[:_SHOWN])} ({share:.0%} of all)",
    ]
    if rarest := used[_SHOWN:][-_SHOWN:]:
        lines.append(f"  rarest    {', '.join(rarest)}")
    return lines
