"""`hier-sgg search`: find photos, and moments of a video, by what is happening in them."""

import argparse
import json
import logging
from dataclasses import asdict
from pathlib import Path

import numpy as np

from hier_sgg.annotations import Dataset, UnreadableImage
from hier_sgg.errors import at_least_one, some_of
from hier_sgg.files import add_force_option, writing_as
from hier_sgg.graphs.search import LIMIT, Match, SearchIndex
from hier_sgg.graphs.search.query import ANY, Pattern
from hier_sgg.structures import SceneGraph
from hier_sgg.words import DEFAULT_ENCODER

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("query", metavar="QUERY", help='such as "person on a horse", "person riding" or "dog"')
    add("path", metavar="PATH", help="a predictions file, its folder, or a data set")
    add(
        "--limit",
        type=int,
        default=LIMIT,
        metavar="N",
        help="the most matches (default: %(default)s)",
    )
    add("--closest", action="store_true", help="also list those that have only a part of QUERY")
    add("--output", type=Path, metavar="DIR", help="write a viewer of the matches here")
    add("--images", type=Path, metavar="DIR", help="where the photos are, if not beside PATH")
    add(
        "--encoder",
        default=DEFAULT_ENCODER,
        metavar="NAME_OR_FOLDER",
        help="the text encoder for rare words (default: the English one)",
    )
    add_force_option(parser)
    add("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    at_least_one("--limit", args.limit)
    index = SearchIndex(args.path, args.images, encoder=args.encoder)
    matches = index.search(args.query, args.limit, closest=args.closest)
    result: dict[str, object] = {"matches": [_fields(match) for match in matches]}
    if not matches:
        logger.info(_explain(index, args.query) + (" No viewer is written." if args.output else ""))
    elif args.output:
        result["viewer"] = _write_viewer(index.dataset, matches, args.output, args.force)
        logger.info(f"Viewer: {result['viewer']}")
    if args.json:
        print(json.dumps(result, default=str))
    else:
        width = max((len(_place(match)) for match in matches), default=0)
        for match in matches:
            relations = ", ".join(map(str, match.relations))
            print(f"{match.score:.3f}  {_place(match):{width}}  {relations}")
    return 0


def _fields(match: Match) -> dict[str, object]:
    fields = asdict(match) | {"score": float(f"{match.score:.6g}")}
    return {key: value for key, value in fields.items() if value is not None}


def _place(match: Match) -> str:
    if match.start is None or match.end is None:
        return match.file_name + ("" if match.frame is None else f" frame {match.frame}")
    times = (f"{int(time) // 60}:{int(time) % 60:02}" for time in (match.start, match.end))
    return f"{match.file_name} {'–'.join(dict.fromkeys(times))}"


def _explain(index: SearchIndex, query: str) -> str:
    """How the query was read, and the nearest thing to it that the data has."""
    patterns = index.wording.parse(query)
    lacking = next((one for one in patterns if not index.scores([one]).any()), None)
    if lacking is None:
        return f"Each of {', '.join(map(str, patterns))} is there, but never all in one image."
    wider = {  # Where two of these are one pattern, the later wording stands.
        lacking._replace(predicate=ANY): "Between these things it has",
        Pattern(lacking.subjects, ANY, ANY): f"With {lacking.subjects[0]!r} it has",
        Pattern((lacking.object,), ANY, ANY): f"With {lacking.object!r} it has",
    }
    everything = Pattern((ANY,), ANY, ANY)
    wider.pop(everything, None)
    for pattern, opening in (wider | {everything: "Its commonest relations are"}).items():
        if commonest := index.commonest(pattern):
            listed = ", ".join(f"{words} ({count:,})" for words, count in commonest)
            return f"The data has nothing like {lacking}. {opening}: {listed}."
    return "The data has no relations."


def _write_viewer(dataset: Dataset, matches: list[Match], folder: Path, force: bool) -> Path:
    """Each match's photo with the relations that were found, best first."""
    from hier_sgg.annotations.images import SHORTER_SIDE
    from hier_sgg.annotations.video import PhotoReader
    from hier_sgg.hierarchy import hierarchy_for
    from hier_sgg.visualization import Viewer, viewer_pages
    from hier_sgg.visualization.selection import is_predicted

    graphs = [_matching_part(dataset[match.index], match) for match in matches]
    predicates = sorted({name for graph in graphs for name in graph.predicate_names})
    hierarchy = hierarchy_for(predicates, vectors={})
    read, missing = PhotoReader(SHORTER_SIDE), []
    with (
        writing_as(
            "search", folder / "index.html", *viewer_pages(folder), force=force, folder=folder
        ),
        Viewer(folder, hierarchy, predicted=any(map(is_predicted, graphs))) as viewer,
    ):
        for match, graph in zip(matches, graphs, strict=True):
            try:
                viewer.add(graph, read(dataset.image_path(match.index), graph))
            except UnreadableImage as error:
                missing.append(str(error))
                viewer.add(graph)
    if missing:
        logger.warning(f"warning: shown without a photo (see --images): {some_of(missing, 1)}")
    return viewer.path


def _matching_part(graph: SceneGraph, match: Match) -> SceneGraph:
    """The relations of the match, and their objects. A match without one keeps all objects."""
    rows = [relation.index for relation in match.relations if relation.index is not None]
    graph = graph.select_relations(np.array(rows, np.int64))
    is_related = np.isin(np.arange(len(graph.labels)), graph.pairs)
    return graph.select_objects(is_related) if rows else graph
