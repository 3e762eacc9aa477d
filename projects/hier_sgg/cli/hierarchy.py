"""`hier-sgg hierarchy`: build a predicate hierarchy, or show one."""

import argparse
import json
import logging
from pathlib import Path

import numpy as np

from hier_sgg.annotations import Dataset, open_dataset
from hier_sgg.errors import InputError
from hier_sgg.files import add_force_option, check_replaceable, writing_as
from hier_sgg.hierarchy import (
    DEFAULT_METHOD,
    METHODS,
    Hierarchy,
    build_hierarchy,
    read_predicate_list,
    shipped_hierarchies,
)
from hier_sgg.hierarchy.display import draw_tree, format_tree

logger = logging.getLogger(__name__)

LIST_SUFFIXES = ("", ".txt", ".lst", ".list", ".names", ".csv", ".tsv")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
    build = actions.add_parser("build", help="group a vocabulary's predicates under parents")
    build.set_defaults(action=_build, writer="hierarchy build")
    build.add_argument(
        "path", metavar="PATH", help="a data set, or a text file with one predicate a line"
    )
    build.add_argument(
        "--groups", type=int, metavar="N", help="default: one for each kind of relation found"
    )
    build.add_argument("--output", type=Path, metavar="FILE", help="the JSON file to write")
    build.add_argument(
        "--method", choices=METHODS, default=DEFAULT_METHOD, help="default: %(default)s"
    )
    build.add_argument(
        "--vectors",
        type=Path,
        metavar="FILE",
        help="a word2vec or GloVe file for --method word2vec (default: download GoogleNews)",
    )
    build.add_argument(
        "--encoder",
        metavar="NAME",
        help="a text encoder's name or folder (default: MiniLM, in English or multilingual)",
    )
    build.add_argument("--seed", type=int, default=0, help="for k-means and random (default: 0)")

    show = actions.add_parser("show", help="print a hierarchy, and draw it")
    show.set_defaults(action=_show, writer="hierarchy show")
    show.add_argument(
        "source", nargs="?", metavar="FILE", help="a file or a shipped name; none lists the names"
    )
    show.add_argument("--data", metavar="PATH", help="check against this data set, and count in it")
    show.add_argument("--output", type=Path, metavar="PICTURE", help="a .png, .svg or .pdf to draw")
    for action in (build, show):
        action.add_argument("--json", action="store_true", help="print one JSON object")
        add_force_option(action)


def run(args: argparse.Namespace) -> int:
    with writing_as(args.writer, force=args.force):
        args.action(args)
    return 0


def _build(args: argparse.Namespace) -> None:
    path = Path(args.path)
    if args.vectors and args.method != "word2vec":
        raise InputError(f"the {args.method} method reads no vectors: add --method word2vec")
    is_list = path.suffix.lower() in LIST_SUFFIXES and path.exists() and not path.is_dir()
    dataset = None if is_list else open_dataset(args.path)
    if args.output and (
        args.output.resolve() in [file.resolve() for file in (path, args.vectors) if file]
        or (dataset is not None and dataset.was_read_from(args.output))
    ):
        raise InputError(f"{args.output} is an input: choose another --output")
    check_replaceable(args.output)
    predicates = read_predicate_list(path) if dataset is None else dataset.vocabulary.predicates
    try:
        hierarchy = build_hierarchy(
            predicates,
            args.groups,
            args.method,
            dataset=dataset,
            vectors=args.vectors,
            encoder=args.encoder,
            seed=args.seed,
        )
    except InputError as error:
        raise InputError(f"{args.path}: {error}") from None
    if args.output:
        hierarchy.save(args.output)
        logger.info("Wrote %s", args.output)
    print(json.dumps(hierarchy.groups) if args.json else format_tree(hierarchy, _counts(dataset)))


def _show(args: argparse.Namespace) -> None:
    if args.source is None:
        if args.data or args.output:
            raise InputError("name the hierarchy to show")
        _list_shipped(args.json)
        return
    dataset = open_dataset(args.data) if args.data else None
    hierarchy = Hierarchy.load(
        args.source, None if dataset is None else dataset.vocabulary.predicates
    )
    counts = _counts(dataset)
    if args.output:
        draw_tree(hierarchy, args.output, counts)
        logger.info("Wrote %s", args.output)
    if args.json:
        print(json.dumps({"groups": hierarchy.groups, "counts": counts}))
    else:
        print(format_tree(hierarchy, counts))


def _list_shipped(as_json: bool) -> None:
    shipped = shipped_hierarchies()
    if as_json:
        print(json.dumps(shipped))
        return
    for name, facts in shipped.items():
        hierarchy = Hierarchy.load(name)
        size = f"{len(hierarchy.predicates):3} predicates in {len(hierarchy.parents):2} groups"
        how = facts["method"]
        if "vectors" in facts:
            how += (
                f", {facts['words_with_vectors']} of {facts['words']} words in {facts['vectors']}"
            )
        print(f"{name:22}{size}  {how}")


def _counts(dataset: Dataset | None) -> dict[str, int] | None:
    if dataset is None:
        return None
    names = dataset.vocabulary.predicates
    used = dataset.triplets()[:, 2]
    counts = np.bincount(used[used >= 0], minlength=len(names))
    return dict(zip(names, counts.tolist(), strict=True))
