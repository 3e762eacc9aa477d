"""Raw Visual Genome, 1.2 and 1.4: scene_graphs.json, or relationships.json and objects.json."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec

from hier_sgg.errors import InputError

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
    return _annotations(source, _images(source, "objects", "relationships"))


def read_relationships(source: Source) -> Annotations:
    """The two files disagree on boxes and ids. objects.json wins, and then the first mention."""
    listing = source.beside("objects.json")
    listed: dict[str, list[Any]] = defaultdict(list)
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

    lists = ("relationships",) if listing else ("objects", "relationships")
    return _annotations(source, map(with_objects, _images(source, *lists)))


def _images(source: Source, *lists: str) -> Iterator[_Image]:
    for number, (image, raw) in enumerate(zip(source.elements(_Image), source.top, strict=True), 1):
        if any(getattr(image, key) is None for key in lists):
            source.refuse_mistaken_keys(raw, f"record {number}", *lists)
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
    subjects, targets = [edge.subject_id for edge in edges], [edge.object_id for edge in edges]
    if None in subjects or None in targets:
        ends = _positions(record, objects, edges)
        record.ids, subjects, targets = None, ends[::2], ends[1::2]
    predicates = [_normal(edge.predicate) for edge in edges]
    record.relations = list(zip(subjects, targets, predicates, strict=True))
    return record


def _positions(record: Record, objects: list[_Object], edges: list[_Edge]) -> list[Any]:
    """Each edge's subject and object in turn. An end that is not among the objects is added."""
    holders: dict[int, tuple[int, ...]] = {}
    for row, item in enumerate(objects):
        for key in item.merged_object_ids:
            holders[key] = (*holders.get(key, ()), row)
        holders[item.object_id] = (*holders.get(item.object_id, ()), row)
    boxes, labels = record.boxes, record.labels
    positions: list[Any] = []
    for edge in edges:
        for end, given_id in (edge.subject, edge.subject_id), (edge.object, edge.object_id):
            if end is None:
                if given_id is None:
                    raise InputError("a relationship lacks its `subject` or its `object`")
                rows = holders.get(given_id, ())
                positions.append(rows[0] if len(rows) == 1 else f"id {given_id}")
                continue
            rows = holders.get(end.object_id, ())
            box = end.x, end.y, end.x + end.w, end.y + end.h
            if len(rows) == 1 and boxes[rows[0]] == box:  # Most ends.
                positions.append(rows[0])
                continue
            label = _normal(end.names[0] if end.names else end.name)
            if len(rows) == 1 and labels[rows[0]] == label:
                x1, y1, x2, y2 = boxes[rows[0]]
                if x1 - end.w <= end.x <= x2 and y1 - end.h <= end.y <= y2:
                    positions.append(rows[0])
                    continue
            if not rows or (match := _described(record, rows, label, box)) is None:
                match = len(boxes)
                holders[end.object_id] = (*rows, match)
                boxes.append(box)
                labels.append(label)
            positions.append(match)
    return positions


def _described(record: Record, rows: tuple[int, ...], label: str, box: Box) -> int | None:
    """Which of these objects has the name and overlaps the box, or else lies in its place."""
    best, most = None, 0.0
    for row in rows:
        overlap = _iou(record.boxes[row], box)
        agreement = overlap + (overlap > 0 and record.labels[row] == label)
        if agreement > most:
            best, most = row, agreement
    return best if most >= _SAME_PLACE else None


def _iou(a: Box, b: Box) -> float:
    """`box_iou` for one pair, for which NumPy is slow."""
    if a == b:
        return 1
    width, height = min(a[2], b[2]) - max(a[0], b[0]), min(a[3], b[3]) - max(a[1], b[1])
    if width <= 0 or height <= 0:
        return 0
    areas = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1])
    return width * height / (areas - width * height)


@lru_cache(maxsize=1 << 16)
def _normal(name: str) -> str:
    return name.lower().strip().removesuffix(".").strip() or UNNAMED
