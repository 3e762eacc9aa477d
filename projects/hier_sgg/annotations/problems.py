"""What can be wrong with a record, and what opening a data set does about it."""

from collections.abc import Iterable
from enum import StrEnum

import msgspec


class Kind(StrEnum):
    BAD_INDEX = "bad index"
    BAD_LABEL = "bad label"
    BAD_BOX = "bad box"
    FRACTIONS = "boxes in fractions"
    BAD_MASK = "bad mask"
    MISFIT = "image that its boxes do not fit"
    EMPTY_BOX = "empty box"
    BOX_OUTSIDE = "box outside the image"
    WRONG_SIZE = "wrong size"
    RESIZED = "resized image"
    NO_SIZE = "unknown size"
    NO_NAMES = "no list of names"
    NOT_ANNOTATED = "image not annotated"
    REPEATED_IMAGE = "repeated image"
    SIMILAR_NAMES = "similar names"
    MISSING_IMAGE = "missing image"
    UNREADABLE_IMAGE = "unreadable image"


# These cannot be mended without losing annotations, so a data set that has them does not open.
ERRORS = frozenset({Kind.BAD_INDEX, Kind.BAD_LABEL, Kind.BAD_BOX, Kind.FRACTIONS, Kind.BAD_MASK})

REMEDIES = {
    Kind.BAD_INDEX: "left out",
    Kind.BAD_LABEL: "left out",
    Kind.BAD_BOX: "left out, with its relations",
    Kind.FRACTIONS: "left out, with their relations",
    Kind.BAD_MASK: "left out",
    Kind.MISFIT: "not used",
    Kind.EMPTY_BOX: "kept, one pixel wide",
    Kind.BOX_OUTSIDE: "clipped",
    Kind.WRONG_SIZE: "the image file's size is used",
    Kind.RESIZED: "its boxes are scaled to it",
    Kind.NO_SIZE: "its boxes are laid on a square",
    Kind.NO_NAMES: "the usual ones are taken",
    Kind.NOT_ANNOTATED: "left out",
    Kind.REPEATED_IMAGE: "kept",
    Kind.SIMILAR_NAMES: "kept apart",
    Kind.MISSING_IMAGE: "skipped in training, missed in evaluation",
    Kind.UNREADABLE_IMAGE: "skipped in training, missed in evaluation",
}


class Problem(msgspec.Struct, gc=False):
    """`record` is the place in the file, such as "line 3"; `image` is the index in the data set."""

    kind: Kind
    record: str
    cause: str
    file_name: str | None = None
    image: int | None = None

    def __str__(self) -> str:
        return f"{self.record}{f' ({self.file_name})' if self.file_name else ''}: {self.cause}"


def by_kind(problems: Iterable[Problem]) -> dict[Kind, list[Problem]]:
    """The kinds that occur, gravest first."""
    groups: dict[Kind, list[Problem]] = {kind: [] for kind in Kind}
    for problem in problems:
        groups[problem.kind].append(problem)
    return {kind: group for kind, group in groups.items() if group}
