"""The project's own scene graph JSON Lines."""

from collections.abc import Sequence
from typing import Any

from hier_sgg.structures import Vocabulary
from hier_sgg.structures.jsonl import ImageRecord, read_records, vocabulary_files
from hier_sgg.structures.records import columns_of, extras_of

from ..others import Others
from ..records import Annotations, Record, named
from ..source import Source


def read(source: Source) -> Annotations:
    records = (_record(line, image) for line, image in read_records(source.path))
    if beside := source.beside(*(file.name for file in vocabulary_files(source.path))):
        vocabulary = Vocabulary.load(beside.path)
        return Annotations(records, named(vocabulary.objects), named(vocabulary.predicates))
    return Annotations(records)


def _record(line: int, image: ImageRecord) -> Record:
    objects, relations = image.objects, image.relations
    parents = [item.predicate if item.level else item.parent for item in relations]
    return Record(
        image.file_name,
        image.width,
        image.height,
        [item.box for item in objects],
        [item.label or None for item in objects],
        [(item.subject, item.object, None if item.level else item.predicate) for item in relations],
        where=f"line {line}",
        frame=image.frame,
        predicted=predicted_values(objects, relations, parents),
        others=_others(image) if image.has_other_keys or image.trimmed else None,
    )


def _others(image: ImageRecord) -> Others:
    columns = columns_of(image.objects), columns_of(image.relations)
    return Others(*columns, extras_of(image), bool(image.trimmed))


def predicted_values(
    objects: Sequence[Any], relations: Sequence[Any], parents: list[str | None]
) -> dict[str, list[Any]]:
    """The scores and parents that differ from those of ground truth."""
    values: dict[str, list[Any]] = {}
    for name, items in ("scores", objects), ("predicate_scores", relations):
        scores = [item.score for item in items]
        if scores.count(1.0) < len(scores):
            values[name] = scores
    if any(parents):
        values |= {"parents": parents, "parent_scores": [item.parent_score for item in relations]}
    return values
