"""GQA's scene graphs, and their benchmark subset GQA200."""

from collections.abc import Iterator

import msgspec

from hier_sgg.errors import InputError

from ..problems import Kind
from ..records import Annotations, Box, Record, from_xywh, numbered
from ..source import Source

GQA200_SPLITS = ("train", "test")
_SKIPPED_TEST_RECORD = 5579  # The benchmark's own reader leaves it out.


class _Edge(msgspec.Struct, gc=False):
    name: str
    object: str


class _Object(msgspec.Struct, gc=False):
    name: str
    x: float
    y: float
    w: float
    h: float
    relations: list[_Edge] | None = None


class _Size(msgspec.Struct, gc=False):
    width: int
    height: int


class _Image(_Size, gc=False):
    objects: dict[str, _Object]


class _RawImage(msgspec.Struct):
    objects: msgspec.Raw


def read(source: Source) -> Annotations:
    def records() -> Iterator[Record]:
        assert isinstance(source.top, dict)
        for image_id, raw in source.top.items():
            image = source.decode(_Image, raw, where := f"record {image_id!r}")
            may_repeat_ids = bytes(raw).count(b'"w"') != len(image.objects)
            if may_repeat_ids or any(item.relations is None for item in image.objects.values()):
                objects = source.members(source.decode(_RawImage, raw, where).objects, where)
                for item in objects.values():
                    source.refuse_mistaken_keys(item, where, "relations")
            yield _record(image_id, image)

    return Annotations(records(), tolerated=frozenset({Kind.BAD_INDEX, Kind.BAD_BOX}))


def _record(image_id: str, image: _Image) -> Record:
    objects = {key: image.objects[key] for key in sorted(image.objects)}
    return Record(
        f"{image_id}.jpg",
        image.width,
        image.height,
        [from_xywh(item.x, item.y, item.w, item.h) for item in objects.values()],
        [item.name for item in objects.values()],
        [
            (key, edge.object, edge.name)
            for key, item in objects.items()
            for edge in item.relations or ()
        ],
        ids=list(objects),
    )


class _Gqa200(msgspec.Struct):
    filenames_all: list[str]
    img_info_all: list[_Size]
    gt_boxes_all: list[list[Box]]
    gt_classes_all: list[list[int]]
    relationships_all: list[list[tuple[int, int, int]]]


class _Names(msgspec.Struct):
    ind_to_classes: list[str]
    ind_to_predicates: list[str]


def read_gqa200(source: Source, split: str | None) -> Annotations:
    """Each split has a file of its own. Naming the split applies the benchmark's filters."""
    lists = msgspec.structs.astuple(source.decode(_Gqa200))
    if len(set(map(len, lists))) > 1:
        raise InputError(f"{source.path}: its five lists differ in length")
    names = source.needs("GQA_200_ID_Info.json").decode(_Names)

    def records() -> Iterator[Record]:
        for row, (name, size, boxes, labels, relations) in enumerate(zip(*lists, strict=True)):
            if split is None or (relations and (split, row) != ("test", _SKIPPED_TEST_RECORD)):
                where = f"record {row + 1}"
                yield Record(name, size.width, size.height, boxes, labels, relations, where=where)

    return Annotations(
        records(),
        numbered(names.ind_to_classes[1:], first=1),
        numbered(names.ind_to_predicates[1:], first=1),
        tolerated=frozenset({Kind.BAD_BOX}),
    )
