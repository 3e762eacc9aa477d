"""FactorizableNet's files: VG-MSDN, which writes names, and VG-DR-Net and VRD, which number."""

from collections.abc import Iterator
from typing import Generic, TypeVar

import msgspec

from ..records import Annotations, Box, Record, from_inclusive, named, numbered
from ..source import Source


class _NamedObject(msgspec.Struct, gc=False):
    label: str = msgspec.field(name="class")
    box: Box


class _NumberedObject(msgspec.Struct, gc=False):
    label: int = msgspec.field(name="class")
    box: Box = msgspec.field(name="bbox")


_Object = TypeVar("_Object", _NamedObject, _NumberedObject)


class _Relationship(msgspec.Struct, gc=False):
    sub_id: int
    obj_id: int
    predicate: int | str


class _Image(msgspec.Struct, Generic[_Object], gc=False):
    path: str
    objects: list[_Object]
    relationships: list[_Relationship]
    width: int | None = None
    height: int | None = None


class _Categories(msgspec.Struct):
    object: list[str]
    predicate: list[str]


def read_named(source: Source) -> Annotations:
    records = _records(source.elements(_Image[_NamedObject]))
    if beside := source.beside("categories.json"):
        names = beside.decode(_Categories)
        return Annotations(records, named(names.object), named(names.predicate), doubt_sizes=True)
    return Annotations(records, doubt_sizes=True)


def read_numbered(source: Source) -> Annotations:
    return Annotations(
        _records(source.elements(_Image[_NumberedObject])),
        numbered(source.needs("objects.json").decode(list[str]), first=1),
        numbered(source.needs("predicates.json").decode(list[str]), first=1),
        doubt_sizes=True,
    )


def _records(images: Iterator[_Image[_Object]]) -> Iterator[Record]:
    for image in images:
        yield Record(
            image.path,
            image.width,
            image.height,
            [from_inclusive(*item.box) for item in image.objects],
            [item.label for item in image.objects],
            [(item.sub_id, item.obj_id, item.predicate) for item in image.relationships],
        )
