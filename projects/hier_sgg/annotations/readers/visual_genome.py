"""Raw Visual Genome, 1.2 and 1.4: scene_graphs.json, or relationships.json and objects.json."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np

from hier_sgg.errors import InputError
from hier_sgg.structures import box_iou

from ..problems import Kind
from ..records import Annotations, Box, Record
from ..source import Source

CORRUPT_IMAGES = (1592, 1722, 4616, 4617)
UNNAMED = "(unnamed)"
_KNOWN_FAULTS = frozenset({Kind.BAD_INDEX, Kind.BAD_BOX})
_SAME_PLACE = 0.5  # The IoU from which two mentions of an id agree, whatever their names.


class _Id(msgspec.Struct, gc=False):
    image_id: int | str


class ImageData(_Id, gc=False):
    """Visual Genome names a photo by its id. Others who use its form list a name."""

    width: int
    height: int
    file_name: str | None = None
    image_name: str | None = None

    @property
    def name(self) -> str:
        return self.file_name or self.image_name or f"{self.image_id}.jpg"


class _Object(msgspec.Struct, gc=False):
    object_id: int
    x: float
    y: float
    w: float
    h: float
    name: str = ""
    names: tuple[str, ...] = ()
    merged_object_ids: tuple[int, ...] = ()


class _Edge(msgspec.Struct, gc=False):
    """Each end is an id, or is written out."""

    predicate: str
    subject_id: int | None = None
    object_id: int | None = None
    subject: _Object | None = None
    object: _Object | None = None


class _Image(_Id, gc=False):
    objects: list[_Object] | None = None
    relationships: list[_Edge] | None = None


def read_scene_graphs(source: Source) -> Annotations:
    return _annotations(source, _images(source))


def read_relationships(source: Source) -> Annotations:
    """The two files disagree on boxes and ids. objects.json wins, and then the first mention."""
    listing = source.beside("objects.json")
    listed = defaultdict(list)
    if listing:
        for image, raw in zip(listing.elements(_Id), listing.top, strict=True):
            listed[str(image.image_id)].append(raw)

    def with_objects(image: _Image) -> _Image:
        image.objects = image.objects or []
        for raw in listed.get(str(image.image_id), ()):
            assert listing is not None
            where = f"image id {image.image_id}"
            if (objects := listing.decode(_Image, raw, where).objects) is None:
                listing.refuse_mistaken_keys(raw, where, "objects")
            image.objects += objects or []
        return image

    return _annotations(source, map(with_objects, _images(source)))


def _images(source: Source) -> Iterator[_Image]:
    for number, (image, raw) in enumerate(zip(source.elements(_Image), source.top, strict=True), 1):
        if image.relationships is None or image.objects is None:
            source.refuse_mistaken_keys(raw, f"record {number}", "objects", "relationships")
        yield image


def _annotations(source: Source, images: Iterator[_Image]) -> Annotations:
    listed: dict[str, ImageData] = {}
    if beside := source.beside("image_data.json"):
        for item in beside.elements(ImageData):
            if listed.setdefault(str(item.image_id), item) != item:
                raise InputError(f"{beside.path}: more than one image has the id {item.image_id!r}")

    def record(image: _Image) -> Record:
        data = listed.get(str(image.image_id))
        empty = (
            Record(data.name, data.width, data.height) if data else Record(f"{image.image_id}.jpg")
        )
        try:
            return _filled(empty, image.objects or [], image.relationships or [])
        except InputError as error:
            raise InputError(f"{source.path}, image id {image.image_id}: {error}") from None

    return Annotations(map(record, images), tolerated=_KNOWN_FAULTS, doubt_sizes=True)


def _filled(record: Record, objects: list[_Object], edges: list[_Edge]) -> Record:
    record.boxes = [(item.x, item.y, item.x + item.w, item.y + item.h) for item in objects]
    record.labels = [_normal(item.names[0] if item.names else item.name) for item in objects]
    record.ids = [item.object_id for item in objects]
    record.relations = [(e.subject_id, e.object_id, _normal(e.predicate)) for e in edges]
    if all(e.subject_id is not None and e.object_id is not None for e in edges):
        return record

    # From here on, ends are positions.
    record.ids, holders = None, defaultdict(list)
    for position, item in enumerate(objects):
        for key in item.object_id, *item.merged_object_ids:
            holders[key].append(position)

    def position_of(end: _Object | None, key: int | None, role: str) -> Any:
        if end is not None:
            return _position(record, end, holders[end.object_id])
        if key is None:
            raise InputError(f"a relationship has neither `{role}_id` nor `{role}`")
        return holders[key][0] if len(holders[key]) == 1 else f"id {key}"

    record.relations = [
        (
            position_of(edge.subject, edge.subject_id, "subject"),
            position_of(edge.object, edge.object_id, "object"),
            _normal(edge.predicate),
        )
        for edge in edges
    ]
    return record


def _position(record: Record, end: _Object, holders: list[int]) -> int:
    """Which of the objects that hold its id an end describes. If none does, it is added."""
    box: Box = (end.x, end.y, end.x + end.w, end.y + end.h)
    label = _normal(end.names[0] if end.names else end.name)
    if len(holders) == 1 and record.labels[holders[0]] == label:  # Nearly every end, without NumPy.
        x1, y1, x2, y2 = record.boxes[holders[0]]
        if x1 <= box[2] and box[0] <= x2 and y1 <= box[3] and box[1] <= y2:
            return holders[0]
    elif holders:
        overlaps = box_iou(np.array([record.boxes[row] for row in holders]), np.array(box))
        alike = np.array([record.labels[row] == label for row in holders])
        agreement = overlaps + alike * (overlaps > 0)
        if agreement.max() >= _SAME_PLACE:
            return holders[agreement.argmax()]
    holders.append(len(record.boxes))
    record.boxes.append(box)
    record.labels.append(label)
    return holders[-1]


@lru_cache(maxsize=1 << 16)
def _normal(name: str) -> str:
    return name.lower().strip().removesuffix(".").strip() or UNNAMED
