"""Label Studio's JSON export: tasks whose results are regions and relations between them."""

import base64
import math
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import msgspec

from hier_sgg.errors import InputError

from ..images import SUFFIXES
from ..problems import Kind, Problem
from ..records import Annotations, Box, Record
from ..source import Source


class _Value(msgspec.Struct, gc=False):
    """Places are in percent of the image. `rotation` is in degrees, clockwise about (x, y)."""

    x: float | None = None
    y: float | None = None
    width: float | None = None
    height: float | None = None
    rotation: float | None = None
    radius_x: float | None = msgspec.field(default=None, name="radiusX")
    radius_y: float | None = msgspec.field(default=None, name="radiusY")
    points: list[tuple[float, float]] = []
    rectanglelabels: list[str] = []
    polygonlabels: list[str] = []
    ellipselabels: list[str] = []
    labels: list[str] = []


class _Result(msgspec.Struct, gc=False):
    type: str
    id: str | int | None = None
    to_name: str | None = None
    original_width: int | None = None
    original_height: int | None = None
    value: _Value | None = None
    from_id: str | int | None = None
    to_id: str | int | None = None
    direction: str = "right"
    labels: list[str] | None = None


class _Annotation(msgspec.Struct, gc=False):
    result: list[_Result] = []
    was_cancelled: bool = False
    ground_truth: bool = False
    updated_at: str | None = None


class _Task(msgspec.Struct, gc=False):
    data: dict[str, Any]
    id: str | int | None = None
    annotations: list[_Annotation] = []
    completions: list[_Annotation] = []  # Their name before version 1.0.


def read(source: Source) -> Annotations:
    records, remarks, nameless = [], [], []
    for number, task in enumerate(source.elements(_Task), 1):
        where = f"record {number}" if task.id is None else f"task {task.id}"
        record = Record(_file_name(task.data, f"{source.path}, {where}"), ids=[], where=where)
        finished = [item for item in task.annotations + task.completions if not item.was_cancelled]
        if not finished:
            remarks.append(Problem(Kind.NOT_ANNOTATED, where, "it was skipped", record.file_name))
            continue
        best = max(finished[::-1], key=lambda item: (item.ground_truth, item.updated_at or ""))
        _add_regions(record, best.result, f"{source.path}, {where}")
        for item in (item for item in best.result if item.type == "relation"):
            if not item.labels:
                cause = f"the relation from {item.from_id!r} to {item.to_id!r} was given no label"
                nameless.append(Problem(Kind.BAD_LABEL, where, cause, record.file_name))
            record.relations += _relations(item, f"{source.path}, {where}")
        records.append(record)
    return Annotations(records, strays={"relations": nameless}, remarks=remarks)


def _file_name(data: dict[str, Any], origin: str) -> str:
    """The photo's path, from the address under which Label Studio served it."""
    paths = {key: _path(value) for key, value in data.items() if isinstance(value, str)}
    photos = [path for path in paths.values() if path.lower().endswith(SUFFIXES)]
    if "image" in paths or len(photos) == 1:
        return paths["image"] if "image" in paths else photos[0]
    raise InputError(f"{origin}: expected one photo in its data, which has {', '.join(data)}")


def _path(address: str) -> str:
    if not (address.startswith(("/data/", "/tasks/")) or "://" in address):
        return address
    parts = urlsplit(address)
    query = parse_qs(parts.query.replace("+", "%2B"))
    if "d" in query:
        return query["d"][0]
    with suppress(KeyError, ValueError):  # A file in cloud storage.
        return _path(base64.urlsafe_b64decode(query["fileuri"][0]).decode())
    return unquote(parts.path).removeprefix("/data/").lstrip("/")


def _add_regions(record: Record, results: list[_Result], origin: str) -> None:
    """A region's shape and its label may be two results with one id."""
    boxes: dict[Any, Box] = {}
    labels: dict[Any, str] = {}
    images = set()
    for position, item in enumerate(results):
        if (value := item.value) is None or item.original_width is None:
            continue
        key, size = (
            position if item.id is None else item.id,
            (item.original_width, item.original_height),
        )
        if size[1] and (box := _box(value, size[0], size[1])):
            boxes.setdefault(key, box)
            record.width, record.height = size
            images.add((item.to_name, size))
        if (
            names := value.rectanglelabels
            + value.polygonlabels
            + value.ellipselabels
            + value.labels
        ):
            labels.setdefault(key, names[0])
    if len(images) > 1:
        raise InputError(f"{origin}: its regions are on several images, or on one at several sizes")
    record.ids, record.boxes = list(boxes), list(boxes.values())
    record.labels = [labels.get(key) for key in boxes]


def _box(value: _Value, width: int, height: int) -> Box | None:
    """The upright box around a rectangle, an ellipse or a polygon; None for any other region."""
    x_scale, y_scale = width / 100, height / 100
    angle = math.radians(value.rotation or 0)
    cos, sin = math.cos(angle), math.sin(angle)
    if value.points:
        points = [(x * x_scale, y * y_scale) for x, y in value.points]
    elif value.x is None or value.y is None:
        return None
    else:
        if value.radius_x is not None and value.radius_y is not None:
            a, b = value.radius_x * x_scale, value.radius_y * y_scale
            reach = math.hypot(a * cos, b * sin), math.hypot(a * sin, b * cos)
            offsets = [reach, (-reach[0], -reach[1])]
        elif value.width is not None and value.height is not None:
            a, b = value.width * x_scale, value.height * y_scale
            offsets = [(u * cos - v * sin, u * sin + v * cos) for u in (0, a) for v in (0, b)]
        else:
            return None
        points = [(value.x * x_scale + u, value.y * y_scale + v) for u, v in offsets]
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def _relations(item: _Result, origin: str) -> list[tuple[Any, Any, str]]:
    forward, backward = (item.from_id, item.to_id), (item.to_id, item.from_id)
    pairs = {"right": [forward], "left": [backward], "bi": [forward, backward]}
    if item.direction not in pairs:
        raise InputError(f"{origin}: the direction {item.direction!r} is not right, left or bi")
    return [(*pair, label) for pair in pairs[item.direction] for label in item.labels or ()]
