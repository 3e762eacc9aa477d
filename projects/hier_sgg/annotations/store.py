"""The columnar store: a data set as a few flat arrays, in one file that processes share.

With I images, N objects and R relations in all:

    names             bytes     the file names in UTF-8, end to end
    starts            (I+1, 3)  each image's first row in `names`, the objects and the relations
    headers           (I, 3)    width, height and frame; -1 where there is none
    boxes, labels     (N, 4), (N,)
    relations         (R, 3)    subject and object within their image, and predicate
    problems, places  bytes     JSON, decoded only when asked for

Predictions add `scores`, `predicate_scores`, `parents` and `parent_scores`. A set with masks,
tracks or further keys adds `others`, a JSON text for each image, and `other_starts`, (I+1,).
"""

import logging
import mmap
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from hier_sgg.errors import InputError
from hier_sgg.files import atomic_write
from hier_sgg.structures import Vocabulary

from .problems import REMEDIES, Kind, Problem
from .source import Stamp

# The column of `starts` that gives an image's rows in each of these.
FOLLOWS = dict.fromkeys(("boxes", "labels", "scores"), 1) | dict.fromkeys(
    ("relations", "predicate_scores", "parents", "parent_scores"), 2
)
_ALIGNMENT = 64
_warn = cache(logging.getLogger(__name__).warning)


class Header(msgspec.Struct, kw_only=True):
    """All that is not a column.

    Attributes:
        origin: what messages call the data set.
        parents: the names that the `parents` column indexes.
        counts: images, objects and relations as the file holds them.
        summary: for each kind of problem, how many there are and the first.
        errors: the kinds of problem that stop this format from opening.
        photos: how many images its folders held, if that mattered to the reader.
        folders: where the file says that its photos are.
        files, images, listings, code: what the store was made from.
    """

    origin: str
    vocabulary: Vocabulary
    parents: list[str]
    counts: dict[str, int]
    summary: dict[Kind, tuple[int, Problem]]
    errors: list[Kind]
    format: str = ""
    files: dict[str, Stamp] = {}
    images: dict[str, Stamp] = {}
    listings: dict[str, int] = {}
    photos: int | None = None
    folders: list[str] = []
    code: int = 0


@dataclass(eq=False)
class Store:
    """Pickles as its path, if it is mapped from a file."""

    header: Header
    columns: dict[str, np.ndarray]
    path: Path | None = None

    def problems(self) -> list[Problem]:
        return msgspec.json.decode(self.columns["problems"].data, type=list[Problem])

    def places(self) -> list[str]:
        """Where each image's record is in its file."""
        return msgspec.json.decode(self.columns["places"].data, type=list[str])

    def refuse_errors(self, advice: str = "") -> None:
        """Raise if annotations had to be left out, unless the format is known for that."""
        summary = self.header.summary
        if errors := [summary[kind] for kind in self.header.errors if kind in summary]:
            first = min((problem for _, problem in errors), key=lambda problem: problem.image or 0)
            others = sum(count for count, _ in errors) - 1
            more = f" (and {others:,} more)" if others else ""
            message = f"{self.header.origin}, {first}{more}"
            stop = "" if message.endswith("?") else "."
            raise InputError(f"{message}{stop} {advice}" if advice else message)

    def log_problems(self, but: Kind | None = None) -> None:
        """Say, once in a process, what was mended or left out."""
        for kind, (count, first) in self.header.summary.items():
            if kind != but:
                what = f"{count:,} × {kind} ({REMEDIES[kind]})"
                _warn(f"{self.header.origin}: {what}, first in {first}")

    def save(self, path: Path) -> None:
        """Write a line of JSON that describes the columns, then their bytes."""
        layout = {name: (array.dtype.str, array.shape) for name, array in self.columns.items()}
        with atomic_write(path, durable=True) as temporary, temporary.open("wb") as file:
            file.write(msgspec.json.encode((self.header, layout)) + b"\n")
            for array in self.columns.values():
                file.write(bytes(-file.tell() % _ALIGNMENT))
                file.write(np.ascontiguousarray(array).ravel().data)

    @classmethod
    def load(cls, path: Path) -> "Store":
        """Map a file. Raises OSError or ValueError if it is missing or damaged."""
        with path.open("rb") as file:
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        offset = content.find(b"\n") + 1
        header, layout = msgspec.json.decode(
            memoryview(content)[:offset], type=tuple[Header, dict[str, tuple[str, list[int]]]]
        )
        columns = {}
        for name, (dtype, shape) in layout.items():
            offset += -offset % _ALIGNMENT
            columns[name] = np.frombuffer(content, dtype, np.prod(shape), offset).reshape(shape)
            offset += columns[name].nbytes
        return cls(header, columns, path)

    def __reduce__(self) -> tuple[Any, ...]:
        if self.path is None:
            return Store, (self.header, self.columns)
        return _map_again, (self.path, self.header.files)


def _map_again(path: Path, files: dict[str, Stamp]) -> Store:
    store = Store.load(path)
    if store.header.files != files:
        raise InputError(f"{store.header.origin} changed while it was in use; open it again")
    return store
