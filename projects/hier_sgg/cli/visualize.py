"""`hier-sgg visualize`: draw ground truth or saved predictions."""

import argparse
import json
import logging
import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path

from rich.console import Console
from rich.progress import track

from hier_sgg.annotations import Dataset, UnreadableImage, open_dataset
from hier_sgg.annotations.images import SHORTER_SIDE, Photo
from hier_sgg.annotations.opening import open_ground_truth
from hier_sgg.annotations.panoptic import with_masks
from hier_sgg.annotations.video import PhotoReader
from hier_sgg.errors import InputError, some_of
from hier_sgg.files import add_force_option, check_replaceable, is_recognised, set_aside, writing_as
from hier_sgg.hierarchy import Hierarchy, hierarchy_for
from hier_sgg.structures import SceneGraph
from hier_sgg.structures.jsonl import read_numbered
from hier_sgg.visualization import (
    MAX_RELATIONS,
    Palette,
    Viewer,
    picture_path,
    save_picture,
    viewer_pages,
)
from hier_sgg.visualization.selection import is_predicted
from hier_sgg.words import read_aliases

from .recognition import visualize_results

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("path", metavar="PATH", help="a data set (file, folder or name), or a predictions file")
    add("--output", type=Path, required=True, metavar="DIR", help="the folder for the results")
    add("--ground-truth", metavar="PATH", help="a data set, to show beside the predictions")
    add("--images", type=Path, metavar="DIR", help="where the photos are, if not beside PATH")
    add(
        "--hierarchy",
        metavar="FILE",
        help="a file or shipped name, for relations that name no parent (default: by keyword)",
    )
    add("--aliases", metavar="FILE", help="names that count as the same, as in `evaluate`")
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
    add_force_option(parser)
    add("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    if args.limit is not None and args.limit < 1:
        raise InputError(f"--limit must be at least 1, not {args.limit}")
    outputs = args.output / "index.html", *viewer_pages(args.output)
    recognise = visualize_results(args.output)
    with writing_as(
        "visualize", *outputs, force=args.force, folder=args.output, recognise=recognise
    ):
        return _visualize(args)


def _visualize(args: argparse.Namespace) -> int:
    whole = open_dataset(args.path, args.images)
    if not len(whole):
        raise InputError(f"{args.path} lists no images")
    truth = open_ground_truth(args.ground_truth, args.images) if args.ground_truth else None
    aliases = read_aliases(args.aliases) if args.aliases else None
    hierarchy = _hierarchy(args.hierarchy, whole, truth)
    palette = Palette(hierarchy, whole.parents)
    dataset = whole[: args.limit]
    in_the_way = [*viewer_pages(args.output), *(picture_path(x, args.output) for x in dataset)]
    check_replaceable(*in_the_way)
    graphs: Iterable[SceneGraph] = with_masks(dataset)
    if truth is not None:
        compared = _true_images(dataset, truth, args.ground_truth)
        if len(dataset) < len(whole):  # The images past the limit are not missed.
            truth = truth.subset(compared)
        if whole.format == "jsonl":  # As `evaluate` reads it: a data set's boxes are clipped.
            lines = read_numbered(whole.store.header.origin, truth.vocabulary)
            graphs = (graph for _, graph in islice(lines, args.limit))

    set_aside(args.output, filter(is_recognised, in_the_way))
    pictures: dict[Path, None] = {}
    missing, unreadable = [], []
    console = Console(stderr=True)
    read = PhotoReader(SHORTER_SIDE)
    graphs = track(
        graphs, "Drawing", len(dataset), console=console, disable=not console.is_terminal
    )
    predicted = truth is not None or any(map(is_predicted, dataset))
    viewer = Viewer(
        args.output, hierarchy, palette=palette, truth=truth, aliases=aliases, predicted=predicted
    )
    with viewer:
        for index, graph in enumerate(graphs):
            photo: Photo | None = None
            if path := _find_photo(graph, dataset, truth):
                try:
                    photo = read(path, graph)
                except UnreadableImage as error:
                    logger.error("error: %s", error)
                    unreadable.append(graph.file_name)
                    viewer.add(graph)
                    continue
            else:
                missing.append(graph.file_name)
            named = graph
            if picture_path(graph, args.output) in pictures:  # The same image is listed again.
                named = replace(graph, file_name=f"{graph.file_name} (record {index + 1})")
            picture = save_picture(
                named,
                photo,
                args.output,
                hierarchy=hierarchy,
                palette=palette,
                max_relations=args.max_relations,
                min_score=args.min_score,
            )
            pictures[picture] = None
            viewer.add(graph, photo)

    if missing:
        logger.warning(
            "warning: no photo found for %s, so a plain background is used. See --images.",
            _some(missing),
        )
    if args.json:
        lists = {"pictures": list(pictures), "missing": missing, "unreadable": unreadable}
        print(json.dumps({**lists, "viewer": viewer.path}, default=str))
    else:
        print(f"Drew {len(pictures):,} of {len(dataset):,} images in {args.output}")
        print(f"Viewer: {viewer.path}")
    return 1 if unreadable else 0


def _some(names: list[str]) -> str:
    return some_of(list(map(repr, names)), 3)


def _true_images(dataset: Dataset, truth: Dataset, source: str) -> list[int]:
    """The indices of the data set's images in the ground truth, which must have some of them."""
    indices = [truth.index_of(graph.file_name, graph.frame) for graph in dataset]
    strangers = [dataset.file_name(row) for row, index in enumerate(indices) if index is None]
    if len(strangers) == len(dataset):
        known = f"; it has names such as {truth.file_name(0)!r}" if len(truth) else ""
        raise InputError(f"{source} has none of the images, such as {strangers[0]!r}{known}")
    if strangers:
        logger.warning("warning: %s has no ground truth for %s", source, _some(strangers))
    return sorted({index for index in indices if index is not None})


def _find_photo(graph: SceneGraph, *datasets: Dataset | None) -> Path | None:
    paths = (dataset.images.find(graph.file_name) for dataset in datasets if dataset is not None)
    return next(filter(os.path.isfile, paths), None)


def _default_hierarchy(predicates: tuple[str, ...], dataset: Dataset) -> Hierarchy:
    """The parents that the relations name themselves, and for other predicates, by keyword."""
    by_keyword = hierarchy_for(predicates, vectors={})
    own: dict[str, str] = {}
    for graph in dataset if dataset.parents else ():
        if graph.parents is not None:
            rows = zip(graph.predicate_names, graph.parents, graph.predicates, strict=True)
            own |= {name: parent for name, parent, index in rows if parent and index >= 0}
    groups = defaultdict(list)
    for name in predicates:
        groups[own.get(name) or by_keyword.parent_of(name) or name].append(name)
    return Hierarchy(groups, predicates)


def _hierarchy(source: str | None, dataset: Dataset, truth: Dataset | None) -> Hierarchy | None:
    vocabulary = dataset.vocabulary if truth is None else dataset.vocabulary.union(truth.vocabulary)
    predicates = vocabulary.predicates
    if source is None and not predicates:
        return None
    if source is None:
        return (
            hierarchy_for(predicates, vectors={})
            if truth is None
            else _default_hierarchy(predicates, dataset)
        )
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
