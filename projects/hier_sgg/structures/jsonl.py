"""Scene graph JSON Lines: one image a line, for ground truth and predictions alike."""

import codecs
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from hier_sgg.errors import InputError
from hier_sgg.files import StrPath

from .checks import find_fault
from .records import (
    CERTAIN,
    ImageRecord,
    LineDecoder,
    ObjectRecord,
    RelationRecord,
    columns_of,
    extras_of,
)
from .scene_graph import SceneGraph
from .vocabulary import Vocabulary

VOCABULARY_FILE = "vocabulary.json"
# In characters. Every one of 50 predicates for every pair of 200 objects takes 150 million.
MAX_LINE_LENGTH = 256_000_000
_FIRST_LINE_LENGTH = 10_000_000


class _Named(msgspec.Struct):
    file_name: str


def is_jsonl(path: Path) -> bool:
    """Whether the file has a JSON Lines suffix, or a record on its first line."""
    if path.suffix.lower() in (".jsonl", ".ndjson"):
        return True
    with path.open("rb") as file:
        start = file.read(_FIRST_LINE_LENGTH).removeprefix(codecs.BOM_UTF8).lstrip()
    try:
        return bool(msgspec.json.decode(start.partition(b"\n")[0], type=_Named))
    except (ValueError, RecursionError):
        return False


def vocabulary_files(path: StrPath) -> tuple[Path, Path]:
    """A file's own vocabulary, and its folder's. The first that exists applies."""
    return Path(f"{path}.{VOCABULARY_FILE}"), Path(path).parent / VOCABULARY_FILE


def vocabulary_of(path: StrPath) -> Vocabulary | None:
    return next((Vocabulary.load(file) for file in vocabulary_files(path) if file.exists()), None)


def read_records(path: StrPath, start: int = 0) -> Iterator[tuple[int, ImageRecord]]:
    """Yield (line number, record), with the types checked and nothing else.

    Reading and counting begin at byte `start`.
    """
    decoder = LineDecoder()
    # Bytes that are not UTF-8 are let through to the decoder, so that their line can be named.
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        if start:
            file.seek(start)
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE_LENGTH + 1), ""), 1):
            if len(line) > MAX_LINE_LENGTH:
                raise InputError(f"{path}, line {number}: over {MAX_LINE_LENGTH:,} characters long")
            if line.isspace():
                continue
            try:
                record = decoder.decode(line)
            except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
                raise InputError(f"{path}, line {number}: {_cause(error, line)}") from None
            yield number, record


def _cause(error: Exception, line: str) -> str:
    if isinstance(error, UnicodeError):
        return "not UTF-8 text"
    if line.lstrip().startswith("[") or line.strip() == "{" or line.endswith(",\n"):
        return "this is not JSON Lines, which has one whole JSON object on each line"
    if isinstance(error, msgspec.ValidationError):
        return str(error)
    place = re.search(r"\(byte (\d+)\)", str(error))
    rest = line.encode()[int(place[1]) :].strip() if place else b""
    if word := re.match(rb"-?(NaN|Infinity)", rest):
        return f"a score or a coordinate is {word[1].decode()}"
    if "truncated" in str(error) or (place and not rest):
        return "the record is cut off"
    return str(error)


def read_jsonl(path: StrPath) -> Iterator[SceneGraph]:
    """Stream a file's graphs. Names that `vocabulary.json` lacks are appended as they are met."""
    return (graph for _, graph in read_numbered(path))


def read_numbered(
    path: StrPath, default: Vocabulary | None = None, start: int = 0
) -> Iterator[tuple[int, SceneGraph]]:
    """`read_jsonl` with line numbers. `default` stands in for a missing `vocabulary.json`."""
    vocabulary = vocabulary_of(path) or default or Vocabulary((), ())
    for number, record in read_records(path, start):
        try:
            try:
                graph = from_record(record, vocabulary)
            except KeyError:
                labels = {item.label: 0 for item in record.objects if item.label}
                predicates = {item.predicate: 0 for item in record.relations if not item.level}
                vocabulary = vocabulary.union(Vocabulary(tuple(labels), tuple(predicates)))
                graph = from_record(record, vocabulary)
        except (OverflowError, FloatingPointError):
            raise InputError(f"{path}, line {number}: a number is far out of range") from None
        if fault := find_fault(graph):
            raise InputError(f"{path}, line {number}: {fault}")
        yield number, graph


def from_record(record: ImageRecord, vocabulary: Vocabulary) -> SceneGraph:
    """Raises KeyError for a name that the vocabulary lacks."""
    objects, relations = record.objects, record.relations
    classes, predicates = vocabulary.object_index, vocabulary.predicate_index
    n, r = len(objects), len(relations)
    # One conversion for all the floats and one for all the integers: reading is mostly this.
    floats = np.fromiter(
        chain(
            chain.from_iterable([item.box for item in objects]),
            [item.score for item in objects],
            [item.score for item in relations],
        ),
        np.float64,
        5 * n + r,
    )
    with np.errstate(over="raise"):
        floats = floats.astype(np.float32)
    integers = np.fromiter(
        [item.subject for item in relations]
        + [item.object for item in relations]
        + [-1 if item.level else predicates[item.predicate] for item in relations]
        + [classes[item.label] if item.label else -1 for item in objects],
        np.int64,
        3 * r + n,
    )
    parents = [item.predicate if item.level else item.parent for item in relations]
    has_parents = parents.count(None) < r
    return SceneGraph(
        vocabulary=vocabulary,
        file_name=record.file_name,
        width=record.width,
        height=record.height,
        frame=record.frame,
        boxes=floats[: 4 * n].reshape(n, 4),
        labels=integers[3 * r :],
        scores=floats[4 * n : 5 * n],
        pairs=integers[: 2 * r].reshape(2, r).T,
        predicates=integers[2 * r : 3 * r],
        predicate_scores=floats[5 * n :],
        parents=np.array(parents, object) if has_parents else None,
        parent_scores=np.array([item.parent_score for item in relations], np.float32)
        if has_parents
        else None,
        object_columns=columns_of(objects),
        relation_columns=columns_of(relations),
        extras=extras_of(record),
        trimmed=bool(record.trimmed),
    )


def _shortest(values: np.ndarray) -> list[Any]:
    """float32 values as the shortest decimals that read back to them."""
    return values.astype(np.float32).astype(str).astype(np.float64).tolist()


def _scores(values: np.ndarray) -> list[float]:
    return [CERTAIN if value == 1 else value for value in _shortest(values)]


def to_json(graph: SceneGraph) -> bytes:
    """One line, without its line end."""
    rows = zip(graph.label_names, _shortest(graph.boxes), _scores(graph.scores), strict=True)
    objects = [ObjectRecord(label=name or None, box=box, score=score) for name, box, score in rows]
    subjects, targets = graph.pairs.T.tolist()
    scores = _scores(graph.predicate_scores)
    relations = list(map(RelationRecord, subjects, graph.predicate_names, targets, scores))
    if graph.parents is not None:
        for relation, parent, predicate in zip(
            relations, graph.parents, graph.predicates, strict=True
        ):
            relation.parent, relation.level = parent, "parent" if predicate < 0 else None
    if graph.parent_scores is not None:
        for relation, score in zip(relations, _shortest(graph.parent_scores), strict=True):
            relation.parent_score = None if np.isnan(score) else score
    header = {key: getattr(graph, key) for key in ("file_name", "frame", "width", "height")}
    header |= {"trimmed": graph.trimmed or None, **graph.extras}
    line = {key: value for key, value in header.items() if value is not None}
    line["objects"] = _with_columns(objects, graph.object_columns)
    line["relations"] = _with_columns(relations, graph.relation_columns)
    return msgspec.json.encode(line, enc_hook=_from_numpy)


def _with_columns(records: list[Any], columns: dict[str, np.ndarray]) -> list[Any]:
    rows = msgspec.to_builtins(records) if columns else records
    for name, column in columns.items():
        for row, value in zip(rows, column.tolist(), strict=True):
            if value is not None:
                row[name] = value
    return rows


def _from_numpy(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise InputError(f"a graph's columns and extras hold a {type(value).__name__}, unlike JSON")
