"""The keys of a line of scene graph JSON Lines, and their types."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, ClassVar, Literal

import msgspec
import numpy as np

from .keys import mistaken_key

CERTAIN = 1.0  # The score that is left out. msgspec tells a default by its identity.
MAX_OTHER_KEYS = 1000
# An object that has one of these and no label was hardly meant to be unnamed.
_LABEL_LIKE = {"label", "labels", "name", "names", "class", "class_name", "category"}
_ESCAPED = re.compile(r'["\\%\x00-\x1f]')


class ObjectRecord(msgspec.Struct, omit_defaults=True, kw_only=True, gc=False):
    label: str | None = None
    box: tuple[float, float, float, float]
    score: float = CERTAIN


class RelationRecord(msgspec.Struct, omit_defaults=True, gc=False):
    subject: int
    predicate: str
    object: int
    score: float = CERTAIN
    parent: str | None = None
    parent_score: float | None = None
    level: Literal["parent"] | None = None


class ImageRecord(msgspec.Struct, omit_defaults=True, kw_only=True, gc=False):
    file_name: str
    frame: int | None = None
    width: int | None = None
    height: int | None = None
    trimmed: bool | float | None = None  # pandas writes true as 1.0 in a column with gaps.
    objects: list[ObjectRecord] = []
    relations: list[RelationRecord] = []
    has_other_keys: ClassVar[bool] = False  # Whether it, its objects or its relations may.


class _Line(ImageRecord, gc=False):
    """As tables are written out: pandas puts null where a row has no list."""

    objects: list[ObjectRecord] | None = None  # type: ignore[assignment]
    relations: list[RelationRecord] | None = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        self.objects, self.relations = self.objects or [], self.relations or []


class LineDecoder:
    """Decodes lines into records, which keep the keys that the format does not name.

    The record's type gains a field for each such key when a line is refused for it. A file's lines
    mostly have the same keys, so nearly all are parsed once.
    """

    def __init__(self) -> None:
        self._decoder = _decoder((), (), ())

    def decode(self, line: str) -> ImageRecord:
        try:
            return self._decoder.decode(line)
        except msgspec.ValidationError:
            msgspec.json.decode(line, type=_Line, strict=False)  # Raises for any other cause.
        values = msgspec.json.decode(line)
        lists = [key for key, value in values.items() if isinstance(value, list | dict)]
        if cause := mistaken_key(lists, "objects") or mistaken_key(lists, "relations"):
            raise msgspec.ValidationError(cause)
        objects, relations = values.get("objects") or (), values.get("relations") or ()
        object_keys = _other_keys(objects, ObjectRecord)
        mistaken = [key for key in object_keys if key.lower() in _LABEL_LIKE]
        if mistaken and not any("label" in item for item in objects):
            raise msgspec.ValidationError(f"an object has `{mistaken[0]}` in place of `label`")
        self._decoder = _decoder(
            _other_keys([values], ImageRecord),
            object_keys,
            _other_keys(relations, RelationRecord),
        )
        values |= {"objects": [*map(_escaped, objects)], "relations": [*map(_escaped, relations)]}
        return msgspec.convert(_escaped(values), self._decoder.type, strict=False)


def _escaped(row: dict[str, Any]) -> dict[str, Any]:
    """msgspec takes no field whose key has a quote, a backslash or a control character."""
    return {_ESCAPED.sub(lambda x: f"%{ord(x[0]):02x}", key): value for key, value in row.items()}


def _other_keys(rows: Sequence[dict[str, Any]], record: type[msgspec.Struct]) -> tuple[str, ...]:
    keys = dict.fromkeys(key for row in rows for key in row if key not in record.__struct_fields__)
    if len(keys) > MAX_OTHER_KEYS:
        raise msgspec.ValidationError(f"over {MAX_OTHER_KEYS:,} different keys")
    return tuple(keys)


@lru_cache(64)
def _decoder(
    line_keys: tuple[str, ...], object_keys: tuple[str, ...], relation_keys: tuple[str, ...]
) -> msgspec.json.Decoder:
    objects = _widened(ObjectRecord, object_keys, {"track": int | None})
    relations = _widened(RelationRecord, relation_keys, {})
    lists = [("objects", list[objects] | None, None), ("relations", list[relations] | None, None)]  # type: ignore[valid-type]
    line = _widened(_Line, line_keys, {"time": float | None}, lists)
    line.has_other_keys = bool(line_keys or object_keys or relation_keys)
    return msgspec.json.Decoder(line, strict=False)  # NumPy and pandas write 1 as 1.0.


def _widened(
    record: type[msgspec.Struct], keys: tuple[str, ...], types: dict[str, Any], own: Sequence = ()
) -> Any:
    """A subclass that has these `keys` too, and refuses all others. `other_keys` lists them."""
    names = {f"other_{number}": key for number, key in enumerate(keys)}
    return msgspec.defstruct(
        record.__name__,
        [*own, *((name, types.get(key, Any), None) for name, key in names.items())],
        bases=(record,),
        namespace={"other_keys": names},
        rename=dict(zip(names, _escaped(dict.fromkeys(keys)), strict=True)),
        kw_only=True,
        forbid_unknown_fields=True,
    )


def columns_of(records: Sequence[Any]) -> dict[str, np.ndarray]:
    """The other keys of a line's objects or relations, as arrays with None where one has none."""
    columns = {}
    for name, key in getattr(records[0], "other_keys", {}).items() if records else ():
        values = [getattr(record, name) for record in records]
        if values.count(None) < len(values):
            columns[key] = np.fromiter(values, object, len(values))
    return columns


def extras_of(record: ImageRecord) -> dict[str, Any]:
    """The line's other keys. One whose value is null counts as absent."""
    names = getattr(record, "other_keys", {})
    return {
        key: value for name, key in names.items() if (value := getattr(record, name)) is not None
    }
