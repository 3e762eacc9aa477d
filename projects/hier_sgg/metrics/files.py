"""Scoring a predictions file, from this project or any other."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from math import perm
from pathlib import Path

import msgspec
import numpy as np

from hier_sgg.annotations import open_dataset
from hier_sgg.annotations.readers.detect import is_sgb_results
from hier_sgg.annotations.readers.sgb_results import Results
from hier_sgg.annotations.source import Source
from hier_sgg.errors import InputError
from hier_sgg.files import StrPath
from hier_sgg.structures import Candidates, SceneGraph, Vocabulary
from hier_sgg.structures.jsonl import is_jsonl, read_numbered

from .runs import Run
from .scorer import Scorer

logger = logging.getLogger(__name__)

INCLUSIVE = np.array([0, 0, 1, 1], np.float32)  # Added to inclusive pixels, gives our boxes.
_FRACTION = 2  # A coordinate given as a share of the image may pass 1, but not this.
_SHORT = 20  # The most relations of a short graph, by default.


def score_file(
    path: StrPath, scorer: Scorer, *, inclusive_boxes: bool = False, images: StrPath | None = None
) -> None:
    """Stream a predictions file into `scorer`, and log a warning for whatever looks wrong.

    Args:
        inclusive_boxes: in JSON Lines, x2 and y2 are the last pixels inside a box.
        images: a folder of the photos, for a format whose boxes depend on their sizes.
    """
    truth = scorer.truth
    index = {name: image for image, name in enumerate(truth.names)}
    ambiguous = {name for name, count in Counter(truth.names).items() if count > 1}
    lines: dict[tuple[str, int | None], int] = {}
    objects, in_pixels, scored = 0, False, False
    all_short, pairs_left_out = True, False
    unit, predictions = _read(Path(path), truth.vocabulary, inclusive_boxes, images)
    for number, prediction in predictions:
        graph = prediction.objects if isinstance(prediction, Candidates) else prediction
        name = graph.file_name, graph.frame
        if lines.setdefault(name, number) != number:
            raise InputError(
                f"{path}, {unit} {number}: the image {_quote(name)} is repeated "
                f"from {unit} {lines[name]}"
            )
        if name in ambiguous:
            raise InputError(
                f"{path}, {unit} {number}: the ground truth has several images named {_quote(name)}"
            )
        if name in index:
            objects += len(graph.labels)
            in_pixels = in_pixels or graph.boxes.max(initial=0) > _FRACTION
            scored = scored or graph is not prediction or bool((graph.triplet_scores != 1).any())
            if all_short and (listed := len(graph.pairs)):
                all_short = (
                    listed <= _SHORT and graph.parent_scores is not None and not graph.extras
                )
                pairs_left_out |= listed < perm(len(graph.labels), 2)
            try:
                scorer.add(index[name], prediction)
            except InputError as error:
                raise InputError(f"{path}, {unit} {number}: {error}") from None

    if not lines:
        raise InputError(f"{path} is empty")
    if strangers := [name for name in lines if name not in index]:
        first = strangers[0]
        example = f"{path}, {unit} {lines[first]}: {_quote(first)} is not in the ground truth"
        if len(strangers) == len(lines):
            known = f" Its images have names such as {_quote(truth.names[0])}." if index else ""
            raise InputError(f"{example}; none of the file's {len(lines)} images is.{known}")
        logger.warning(f"warning: {example}. In all, {len(strangers)} such images are ignored.")
    if scorer.tally.unreadable.sum() == scorer.tally.seen.sum():
        raise InputError(f"{path}: there is nothing to score, since no photo could be read")
    if objects and not in_pixels and truth.boxes.max(initial=0) > _FRACTION:
        raise InputError(f"{path}: the boxes are fractions of the image; they must be in pixels")
    if all_short and pairs_left_out and not (scorer.tally.trimmed.any() or Run.of(Path(path))):
        scorer.tally.trimmed |= scorer.tally.seen  # Version 0.1.0 did not mark its short graphs.
    if objects and not scored:
        logger.warning(
            f"warning: {path}: no triplet has a `score` other than 1, "
            "so they rank in the file's order."
        )
    moved = sum(count for (kind, _), count in scorer.tally.oddities.items() if kind == "moved")
    if 2 * moved > objects:
        raise InputError(
            f"{path}: the task {scorer.task} gives the boxes, but {moved} of the {objects} "
            "predicted boxes are not the ground truth's. Score detected boxes with the task sgdet."
        )
    for warning in scorer.warnings():
        logger.warning(f"warning: {path}: {warning}")


def _read(
    path: Path, vocabulary: Vocabulary, inclusive_boxes: bool, images: StrPath | None
) -> tuple[str, Iterable[tuple[int, SceneGraph | Candidates]]]:
    """What the file's images are counted in, and each one's number and prediction."""
    if is_sgb_results(path):  # It has every score, so each protocol can make its own list.
        results = Results(Source(path))
        return "record", enumerate(map(results.candidates, range(len(results))), 1)
    if path.suffix.lower() == ".json" and not is_jsonl(path):
        return "record", enumerate(open_dataset(path, images), 1)
    lines = read_numbered(path, vocabulary)
    if inclusive_boxes:
        lines = ((n, replace(graph, boxes=graph.boxes + INCLUSIVE)) for n, graph in lines)
    return "line", lines


def read_triplet_list(path: StrPath) -> list[tuple[str, str, str]]:
    """Read a JSON list of `[subject class, predicate, object class]` names."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
        return msgspec.json.decode(text, type=list[tuple[str, str, str]])
    except (msgspec.DecodeError, UnicodeError) as error:
        expected = 'a JSON list such as [["person", "ride", "horse"]]'
        raise InputError(f"{path}: {error}. Expected {expected}") from None


def _quote(name: tuple[str, int | None]) -> str:
    return repr(name[0]) if name[1] is None else f"{name[0]!r} (frame {name[1]})"
