"""Raw Visual Genome, 1.2 and 1.4: scene_graphs.json, or relationships.json and objects.json."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import msgspec

from ..problems import Kind
from ..records import Annotations, Record
from ..source import Source

CORRUPT_IMAGES = (1592, 1722, 4616, 4617)
UNNAMED = "(unnamed)"
_KNOWN_FAULTS = frozenset({Kind.BAD_INDEX, Kind.BAD_BOX})


class ImageData(msgspec.Struct, gc=False):
    image_id: int
    width: int
    height: int


class _Object(msgspec.Struct, gc=False):
    object_id: int
    x: float
    y: float
    w: float
    h: float
    name: str = ""
    names: tuple[str, ...] = ()
    merged_object_ids: tuple[int, ...] = ()


class _Objects(msgspec.Struct, gc=False):
    image_id: int
    objects: list[_Object]


class _Id(msgspec.Struct, gc=False):
    image_id: int


class _Edge(msgspec.Struct, gc=False):
    subject_id: int
    object_id: int
    predicate: str


class _SceneGraph(_Objects, gc=False):
    relationships: list[_Edge] = []


class _InlineEdge(msgspec.Struct, gc=False):
    subject: _Object
    object: _Object
    predicate: str


class _Relationships(_Id, gc=False):
    relationships: list[_InlineEdge]


def read_scene_graphs(source: Source) -> Annotations:
    sizes = _sizes(source)
    records = (
        _record(
            image.image_id,
            sizes,
            image.objects,
            [(e.subject_id, e.object_id, _normal(e.predicate)) for e in image.relationships],
        )
        for image in source.elements(_SceneGraph)
    )
    return Annotations(records, tolerated=_KNOWN_FAULTS, doubt_sizes=True)


def read_relationships(source: Source) -> Annotations:
    """The two files disagree on boxes and ids. objects.json wins, and then the first mention."""
    sizes = _sizes(source)
    listing = source.beside("objects.json")
    listed: dict[int, Any] = {}
    if listing:
        ids = [image.image_id for image in listing.elements(_Id)]
        listed = dict(zip(ids, listing.top, strict=True))

    def records() -> Iterator[Record]:
        for image in source.elements(_Relationships):
            objects = []
            if listing and (raw := listed.get(image.image_id)):
                objects = listing.decode(_Objects, raw, f"image id {image.image_id}").objects
            alias = {old: item.object_id for item in objects for old in item.merged_object_ids}
            alias |= {item.object_id: item.object_id for item in objects}
            relations = []
            for edge in image.relationships:
                for end in edge.subject, edge.object:
                    if end.object_id not in alias:
                        alias[end.object_id] = end.object_id
                        objects.append(end)
                ends = alias[edge.subject.object_id], alias[edge.object.object_id]
                relations.append((*ends, _normal(edge.predicate)))
            yield _record(image.image_id, sizes, objects, relations)

    return Annotations(records(), tolerated=_KNOWN_FAULTS, doubt_sizes=True)


def _sizes(source: Source) -> dict[int, tuple[int, int]]:
    beside = source.beside("image_data.json")
    images: Iterable[ImageData] = beside.elements(ImageData) if beside else ()
    return {image.image_id: (image.width, image.height) for image in images}


def _record(
    image_id: int, sizes: dict[int, tuple[int, int]], objects: list[_Object], relations: list[Any]
) -> Record:
    width, height = sizes.get(image_id, (None, None))
    return Record(
        f"{image_id}.jpg",
        width,
        height,
        [(item.x, item.y, item.x + item.w, item.y + item.h) for item in objects],
        [_normal(item.names[0] if item.names else item.name) for item in objects],
        relations,
        ids=[item.object_id for item in objects],
    )


@lru_cache(maxsize=1 << 16)
def _normal(name: str) -> str:
    return name.lower().strip().removesuffix(".").strip() or UNNAMED
