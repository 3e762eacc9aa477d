"""COCO-style scene graphs: relations in the file (SGG-Benchmark) or in a rel.json (RelTR)."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import msgspec

from hier_sgg.errors import InputError

from ..others import Others
from ..problems import Kind, Problem
from ..records import Annotations, Box, Record, from_xywh, numbered
from ..source import Source
from .jsonl import predicted_values

Id = int | str
NO_MASK = msgspec.Raw(b"null")
_COMPRESSED = re.compile(rb'\{[^{]*?"counts"\s*:\s*"')


class Image(msgspec.Struct, omit_defaults=True, gc=False):
    id: Id
    file_name: str
    width: int | None = None
    height: int | None = None
    frame: int | None = None
    trimmed: bool = False
    extras: dict[str, Any] = {}


class Category(msgspec.Struct):
    id: Id
    name: str


class _Object(msgspec.Struct, gc=False):
    id: Id
    category_id: Id | None
    bbox: Box
    score: float = 1.0
    segmentation: msgspec.Raw = NO_MASK
    columns: dict[str, Any] | None = None


class Relation(msgspec.Struct, omit_defaults=True, gc=False):
    image_id: Id
    subject_id: Id
    object_id: Id
    predicate_id: Id | None  # None if it stepped back to its parent.
    id: Id | None = None
    score: float = 1.0
    parent: str | None = None
    parent_score: float | None = None
    columns: dict[str, Any] | None = None


class _Owned(msgspec.Struct, gc=False):
    image_id: Id


class _File(msgspec.Struct):
    """The two long lists are decoded image by image, which halves the memory."""

    images: list[Image]
    annotations: list[msgspec.Raw]
    categories: list[Category]
    rel_categories: list[Category | str] = []
    rel_annotations: list[msgspec.Raw] | None = None


def read(source: Source) -> Annotations:
    file = source.decode(_File)
    if file.rel_annotations is None or not file.rel_categories:
        own = _File.__struct_fields__
        source.refuse_mistaken_keys(None, "", "rel_annotations", "rel_categories", own=own)
    images = {image.id: image for image in file.images}
    if len(images) < len(file.images):
        twice = next(image for image in file.images if images[image.id] is not image)
        raise InputError(f"{source.path}: more than one image has the id {twice.id!r}")
    objects, stray_objects = _by_image(source, file.annotations, images, "annotations")
    relations, stray_relations = _by_image(
        source, file.rel_annotations or [], images, "rel_annotations"
    )

    def decode(shape: Any, key: str, groups: dict[Id, list[msgspec.Raw]], image: Image) -> Any:
        text = b"[%b]" % b",".join(groups.pop(image.id, ()))
        return source.decode(shape, text, f"the {key} of image id {image.id} ({image.file_name})")

    records = (
        _record(
            image,
            decode(list[_Object], "annotations", objects, image),
            decode(list[Relation], "rel_annotations", relations, image),
        )
        for image in images.values()
    )
    annotations = Annotations(
        records,
        category_names(source, file.categories, "categories"),
        category_names(source, file.rel_categories, "rel_categories"),
        strays={"objects": stray_objects, "relations": stray_relations},
    )
    if file.rel_annotations is None and (beside := source.beside("rel.json")):
        _use_rel_json(annotations, file.images, beside, source.path.stem)
    return annotations


def category_names(source: Source, categories: Sequence[Category | str], key: str) -> dict[Id, str]:
    """Names in the order of their ids. `key` says in a message which list this is."""
    table: dict[Id, str] = {}
    for position, entry in enumerate(categories, 1):
        number, name = (position, entry) if isinstance(entry, str) else (entry.id, entry.name)
        if table.setdefault(number, name) != name:
            both = f"both {table[number]!r} and {name!r}"
            raise InputError(f"{source.path}: in {key}, {both} have the id {number!r}")
    return {key: table[key] for key in sorted(table, key=lambda key: (isinstance(key, str), key))}


def _by_image(
    source: Source, items: list[msgspec.Raw], images: dict[Id, Image], key: str
) -> tuple[dict[Id, list[msgspec.Raw]], list[Problem]]:
    groups, strays = defaultdict(list), []
    for position, item in enumerate(items):
        where = f"{key}[{position}]"
        if (owner := source.decode(_Owned, item, where).image_id) in images:
            groups[owner].append(item)
        else:
            strays.append(Problem(Kind.BAD_INDEX, where, f"no image has the id {owner!r}"))
    return groups, strays


def _record(image: Image, objects: list[_Object], relations: list[Relation]) -> Record:
    return Record(
        image.file_name,
        image.width,
        image.height,
        [from_xywh(*item.bbox) for item in objects],
        [item.category_id for item in objects],
        [(item.subject_id, item.object_id, _predicate(item)) for item in relations],
        ids=[item.id for item in objects],
        where=f"image id {image.id}",
        frame=image.frame,
        predicted=predicted_values(objects, relations, [item.parent for item in relations]),
        others=Others(
            _columns(objects) | masks_of(objects), _columns(relations), image.extras, image.trimmed
        ),
    )


def _columns(items: Sequence[_Object | Relation]) -> dict[str, list[Any]]:
    rows = [item.columns for item in items]
    names = dict.fromkeys(name for row in rows if row for name in row)
    return {name: [row.get(name) if row else None for row in rows] for name in names}


def masks_of(objects: Sequence[Any]) -> dict[str, list[Any]]:
    """The column of those segmentations that are compressed RLE, if any is."""
    rows = [item.segmentation for item in objects]
    masks = [msgspec.json.decode(row) if _COMPRESSED.match(row) else None for row in rows]
    return {"mask": masks} if any(masks) else {}


def _predicate(relation: Relation) -> Id | None:
    return (
        "null" if relation.predicate_id is None and not relation.parent else relation.predicate_id
    )


def _use_rel_json(annotations: Annotations, images: list[Image], rel: Source, split: str) -> None:
    lists = rel.members()
    for key in split, "rel_categories":
        if key not in lists:
            raise InputError(f"{rel.path} has no {key!r}")
    rel.members(lists[split], split)  # Refuses an image that is listed twice.
    triples = rel.decode(dict[str, list[tuple[int, int, int]]], lists[split], split)
    names = rel.decode(list[str], lists["rel_categories"], "rel_categories")
    annotations.predicates = numbered(names)
    for key in sorted(triples.keys() - {str(image.id) for image in images}):
        stray = Problem(
            Kind.BAD_INDEX, f"{rel.path.name}'s {split}", f"no image has the id {key!r}"
        )
        annotations.strays["relations"] += [stray] * len(triples[key])
    annotations.records = (
        msgspec.structs.replace(record, ids=None, relations=triples.get(str(image.id), []))
        for image, record in zip(images, annotations.records, strict=True)
    )
