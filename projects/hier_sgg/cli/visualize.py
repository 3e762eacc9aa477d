"""`hier-sgg visualize`: draw ground truth or saved predictions."""

import argparse
import json
import logging
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import track

from hier_sgg.annotations import Dataset, UnreadableImage, open_dataset, read_image
from hier_sgg.errors import InputError
from hier_sgg.hierarchy import Hierarchy, build_hierarchy
from hier_sgg.visualization import MAX_RELATIONS, Palette, picture_path, save_picture

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("path", metavar="PATH", help="a data set (file, folder or name), or a predictions file")
    add("--output", type=Path, required=True, metavar="DIR", help="the folder for the pictures")
    add("--images", type=Path, metavar="DIR", help="where the photos are, if not beside PATH")
    add(
        "--hierarchy",
        metavar="FILE",
        help="a file or shipped name, for relations that name no parent (default: by keyword)",
    )
    add("--limit", type=int, metavar="N", help="draw the first N images only")
    add(
        "--max-relations",
        type=int,
        default=MAX_RELATIONS,
        metavar="N",
        help="the most to show in a picture (default: %(default)s)",
    )
    add(
        "--min-score",
        type=float,
        metavar="S",
        help="the lowest triplet score to show (default: 15%% of each image's best)",
    )
    add("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    if args.limit is not None and args.limit < 1:
        raise InputError(f"--limit must be at least 1, not {args.limit}")
    dataset = open_dataset(args.path, args.images)
    if not len(dataset):
        raise InputError(f"{args.path} lists no images")
    hierarchy = _hierarchy(args.hierarchy, dataset)
    palette = Palette(hierarchy, dataset.parents)
    dataset = dataset[: args.limit]

    pictures: dict[Path, None] = {}
    missing, unreadable = [], []
    console = Console(stderr=True)
    indices = range(len(dataset))
    for index in track(indices, "Drawing", console=console, disable=not console.is_terminal):
        graph, photo = dataset[index], dataset.image_path(index)
        if picture_path(graph, args.output) in pictures:  # The same image is listed again.
            graph = replace(graph, file_name=f"{graph.file_name} (record {index + 1})")
        image: np.ndarray | None = None
        if os.path.isfile(photo):
            try:
                image = read_image(photo, graph.size)
            except UnreadableImage as error:
                logger.error("error: %s", error)
                unreadable.append(graph.file_name)
                continue
        else:
            missing.append(graph.file_name)
        path = save_picture(
            graph,
            image,
            args.output,
            hierarchy=hierarchy,
            palette=palette,
            max_relations=args.max_relations,
            min_score=args.min_score,
        )
        pictures[path] = None

    if missing:
        more = f" and {len(missing) - 3:,} more" if len(missing) > 3 else ""
        logger.warning(
            "warning: no photo found for %s%s, so a plain background is used. See --images.",
            ", ".join(map(repr, missing[:3])),
            more,
        )
    if args.json:
        paths = list(map(str, pictures))
        print(json.dumps({"pictures": paths, "missing": missing, "unreadable": unreadable}))
    else:
        print(f"Drew {len(pictures):,} of {len(dataset):,} images in {args.output}")
    return 1 if unreadable else 0


def _hierarchy(source: str | None, dataset: Dataset) -> Hierarchy | None:
    predicates = dataset.vocabulary.predicates
    if source is None:
        return build_hierarchy(predicates) if predicates else None
    # A small file may use only some of the hierarchy's predicates, so any overlap will do.
    hierarchy = Hierarchy.load(source)
    if orphans := [name for name in predicates if hierarchy.parent_of(name) is None]:
        if len(orphans) == len(predicates):
            raise InputError(f"{source} has none of the data's predicates, such as {orphans[0]!r}")
        logger.warning(
            "warning: %s lacks %d of the data's predicates, such as %r; each is its own parent",
            source,
            len(orphans),
            orphans[0],
        )
    return hierarchy
