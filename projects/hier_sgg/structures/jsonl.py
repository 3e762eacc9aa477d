"""Scene graph JSON Lines: one image a line, for ground truth and predictions alike."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from hier_sgg.errors import InputError
from hier_sgg.files import StrPath, atomic_write

from .scene_graph import SceneGraph
from .vocabulary import Vocabulary

VOCABULARY_FILE = "vocabulary.json"


class ObjectRecord(msgspec.Struct, omit_defaults=True, gc=False):
    label: str
    box: tuple[float, float, float, float]
    score: float = 1.0


class RelationRecord(msgspec.Struct, omit_defaults=True, gc=False):
    subject: int
    predicate: str
    object: int
    score: float = 1.0
    parent: str | None = None
    parent_score: float | None = None
    level: Literal["parent"] | None = None


class ImageRecord(msgspec.Struct, omit_defaults=True, kw_only=True, gc=False):
    file_name: str
    frame: int | None = None
    width: int | None = None
    height: int | None = None
    objects: list[ObjectRecord] = []
    relations: list[RelationRecord] = []


def read_records(path: StrPath) -> Iterator[tuple[int, ImageRecord]]:
    """Yield (line number, record), with the types checked and nothing else."""
    decoder = msgspec.json.Decoder(ImageRecord)
    with open(path, encoding="utf-8-sig") as lines:
        try:
            for number, line in enumerate(lines, 1):
                if not line.isspace():
                    yield number, decoder.decode(line)
        except msgspec.DecodeError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
        except UnicodeDecodeError as error:
            raise InputError(f"{path} is not UTF-8 text: {error}") from None


def read_jsonl(path: StrPath) -> Iterator[SceneGraph]:
    """Stream a file's graphs. Names that `vocabulary.json` lacks are appended as they are met."""
    beside = Path(path).with_name(VOCABULARY_FILE)
    vocabulary = Vocabulary.load(beside) if beside.exists() else Vocabulary((), ())
    for _, record in read_records(path):
        vocabulary = vocabulary.union(
            Vocabulary(
                tuple({item.label: 0 for item in record.objects}),
                tuple({item.predicate: 0 for item in record.relations if not item.level}),
            )
        )
        yield from_record(record, vocabulary)


def from_record(record: ImageRecord, vocabulary: Vocabulary) -> SceneGraph:
    objects, relations = record.objects, record.relations
    parents = [item.predicate if item.level else item.parent for item in relations]
    has_parents = any(parents)
    return SceneGraph.build(
        vocabulary,
        record.file_name,
        [item.box for item in objects],
        [vocabulary.object_index[item.label] for item in objects],
        [
            (
                item.subject,
                item.object,
                -1 if item.level else vocabulary.predicate_index[item.predicate],
            )
            for item in relations
        ],
        scores=[item.score for item in objects],
        predicate_scores=[item.score for item in relations],
        parents=np.array(parents, object) if has_parents else None,
        parent_scores=np.array([item.parent_score for item in relations], np.float32)
        if has_parents
        else None,
        width=record.width,
        height=record.height,
        frame=record.frame,
    )


def _shortest(values: np.ndarray) -> list[Any]:
    """float32 values as the shortest decimals that read back to them."""
    return values.astype(np.float32).astype(str).astype(np.float64).tolist()


def to_json(graph: SceneGraph) -> bytes:
    """One line, without its line end."""
    objects = map(ObjectRecord, graph.label_names, _shortest(graph.boxes), _shortest(graph.scores))
    subjects, targets = graph.pairs.T.tolist()
    scores = _shortest(graph.predicate_scores)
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
    known = {key: value for key, value in header.items() if value is not None}
    return msgspec.json.encode({**known, "objects": list(objects), "relations": relations})


class JsonlWriter(ExitStack):
    """Write graphs one at a time. The file and its `vocabulary.json` appear on a clean exit."""

    def __init__(self, path: StrPath, vocabulary: Vocabulary) -> None:
        super().__init__()
        self._vocabulary = vocabulary
        temporary = self.enter_context(atomic_write(path))
        self._file = self.enter_context(temporary.open("wb"))
        beside = Path(path).with_name(VOCABULARY_FILE)
        self.push(lambda error, *_: None if error else self._vocabulary.save(beside))

    def write(self, graph: SceneGraph) -> None:
        if graph.vocabulary != self._vocabulary:
            self._vocabulary = self._vocabulary.union(graph.vocabulary)
        self._file.write(to_json(graph) + b"\n")


def write_jsonl(path: StrPath, graphs: Iterable[SceneGraph], vocabulary: Vocabulary) -> None:
    with JsonlWriter(path, vocabulary) as writer:
        for graph in graphs:
            writer.write(graph)
