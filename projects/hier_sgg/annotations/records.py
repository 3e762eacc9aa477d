"""What a reader hands over: a file's content in one shape, not yet checked."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from .others import Others
from .problems import Kind, Problem

Box = tuple[float, float, float, float]
BACKGROUND = "__background__"


class Record(msgspec.Struct, gc=False):
    """One image.

    Attributes:
        where: its place in the file, for messages; by default its position.
        boxes: continuous [x1, y1, x2, y2] in pixels.
        labels: one for each box, as the file writes it: a name or a number. None is no name.
        relations: (subject, object, predicate), the predicate as the file writes it, or None for
            a relation that stepped back to its parent.
        ids: what relations call each box; by default its position.
        predicted: `SceneGraph`'s scores and parents by attribute name, where a file has them.
    """

    file_name: str
    width: int | None = None
    height: int | None = None
    boxes: list[Any] = []
    labels: list[Any] = []
    relations: list[Any] = []
    ids: list[Any] | None = None
    where: str | None = None
    frame: int | None = None
    predicted: Mapping[str, Sequence[Any]] | None = None
    others: Others | None = None


@dataclass
class Annotations:
    """One file.

    Attributes:
        objects, predicates: the name for each label that records may use, in vocabulary order.
            If None, labels are names, and the vocabulary is those that occur, sorted.
        tolerated: errors that the published files are known to have, and that do not stop us.
        strays: objects and relations that belong to no image of the file.
        remarks: other problems that only the reader can see. It may add to them as it goes.
        doubt_sizes: whether the published files have wrong sizes, which the images put right.
        folders: where the file says that its photos are.
    """

    records: Iterable[Record]
    objects: Mapping[Any, str] | None = None
    predicates: Mapping[Any, str] | None = None
    tolerated: frozenset[Kind] = frozenset()
    strays: dict[str, list[Problem]] = field(default_factory=dict)
    remarks: list[Problem] = field(default_factory=list)
    doubt_sizes: bool = False
    folders: list[str] = field(default_factory=list)


def numbered(names: Iterable[str], first: int = 0) -> dict[int, str]:
    """The table for a file that numbers its classes from `first`."""
    return dict(enumerate(names, first))


def named(names: Iterable[str]) -> dict[Hashable, str]:
    """The table for a file that writes its classes by name."""
    return {name: name for name in names}


def from_xywh(x: float, y: float, width: float, height: float) -> Box:
    return x, y, x + width, y + height


def from_inclusive(x1: float, y1: float, x2: float, y2: float) -> Box:
    return x1, y1, x2 + 1, y2 + 1


def from_inline_ends(file_name: str, relations: Iterable[tuple[Any, Any, Any]]) -> Record:
    """For relations that spell out each end as (label, box). Equal ends are one object."""
    positions: dict[tuple[Any, Box], int] = {}
    record = Record(file_name)
    for subject, target, predicate in relations:
        ends = [positions.setdefault(end, len(positions)) for end in (subject, target)]
        record.relations.append((*ends, predicate))
    record.labels, record.boxes = [end[0] for end in positions], [end[1] for end in positions]
    return record


def validation_size(standard: int, available: int) -> int:
    """How many of the first training images are the validation split.

    An excerpt that the standard number would leave without training images gives a tenth.
    """
    return standard if available > standard else -(-(available - 1) // 10)
