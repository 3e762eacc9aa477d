"""Open Images' own table of relationships, with a row for each and its ends written out."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from hier_sgg.errors import InputError

from .. import tables
from ..problems import Problem
from ..records import Annotations, Record, from_inline_ends
from ..source import Source
from .fractions import LARGEST, in_pixels

IMAGE_FOLDERS = ("train", "validation", "test")
_CORNERS = [f"{axis}{side}{end}" for end in "12" for side in ("Min", "Max") for axis in "XY"]
_COLUMNS = ("ImageID", "LabelName1", "LabelName2", "RelationshipLabel", *_CORNERS)
_MACHINE_ID = ("/m/", "/g/")
_ATTRIBUTE = "is"  # Such a row says what its subject is like, and has no second object.


def is_header(cells: list[str]) -> bool:
    return {"imageid", "labelname1"} <= set(map(_plain, cells))


def _plain(title: str) -> str:
    return "".join(filter(str.isalnum, title)).lower().replace("relationship", "relation")


def read(source: Source) -> Annotations:
    names = _class_names(source)
    images: dict[str, list[tuple[Any, Any, str]]] = defaultdict(list)
    first_lines: dict[str, int] = {}

    def name_of(label: str, line: int) -> str:
        if label.startswith(_MACHINE_ID) and label not in names:
            raise InputError(
                f"{source.path}, line {line}: {label} has no name. Put Open Images' list of "
                "classes, such as oidv6-class-descriptions.csv, in the same folder"
            )
        return names.get(label, label)

    for line, (image, first, second, predicate, *corners) in _rows(source):
        values = tuple(tables.numbers(source, line, corners))
        if max(values) > LARGEST:
            raise InputError(f"{source.path}, line {line}: expected fractions from 0 to 1")
        subject = target = name_of(first, line), values[:4]
        if predicate != _ATTRIBUTE:
            target = name_of(second, line), values[4:]
        images[image].append((subject, target, predicate.replace("_", " ")))
        first_lines.setdefault(image, line)

    remarks: list[Problem] = []

    def record(image: str) -> Record:
        result = from_inline_ends(f"{image}.jpg", images[image])
        result.relations = [row for row in result.relations if row[2] != _ATTRIBUTE]
        result.where = f"line {first_lines[image]}"
        return in_pixels(result, source, remarks)

    return Annotations(map(record, images), remarks=remarks)


def _rows(source: Source) -> Iterator[tables.Row]:
    """The cells of `_COLUMNS`, in that order."""
    rows = tables.rows(source)
    header = next([*map(_plain, cells)] for _, cells in rows if is_header(cells))
    if absent := [name for name in _COLUMNS if _plain(name) not in header]:
        raise InputError(f"{source.path} has no column {absent[0]}")
    columns = [header.index(_plain(name)) for name in _COLUMNS]
    for line, cells in rows:
        picked = [cells[column] if column < len(cells) else "" for column in columns]
        if "" in picked:
            raise InputError(f"{source.path}, line {line}: it has no {_COLUMNS[picked.index('')]}")
        if cells[columns[0]].lower() != "imageid":  # Joined files repeat their header.
            yield line, picked


def _class_names(source: Source) -> dict[str, str]:
    source.watch(source.path.parent)
    beside = sorted(set(source.path.parent.glob("[!.]*.csv")) - {source.path})
    paths = [path for path in beside if "class" in path.name.lower()]
    rows = (cells for path in paths for _, cells in tables.rows(source.needs(path.name)))
    pairs = (cells[:2] for cells in rows if len(cells) > 1)
    return dict((a, b) if a.startswith(_MACHINE_ID) else (b, a) for a, b in pairs)
