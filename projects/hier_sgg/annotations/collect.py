"""From any reader's records to a clean store: labels and ends are checked and numbered here."""

import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Mapping
from itertools import chain, count
from struct import pack
from typing import Any

import msgspec
import numpy as np

from hier_sgg.errors import InputError, did_you_mean
from hier_sgg.structures import Vocabulary, renumber_pairs
from hier_sgg.structures.masks import mask_fault

from . import others
from .mend import MAX_SIDE, SizeOf, mend_boxes
from .problems import ERRORS, Kind, Problem, by_kind
from .records import BACKGROUND, Annotations, Record
from .store import FOLLOWS, Header, Store

MAX_OBJECTS = 100_000  # In one image.
MAX_RELATIONS = 10_000_000

_BAD = -2  # Stands for a label or an end that means nothing. -1 is a step back to the parent.
_DEFAULTS = {"scores": 1.0, "predicate_scores": 1.0, "parents": -1, "parent_scores": np.nan}


def collect(annotations: Annotations, origin: str, size_of: SizeOf | None = None) -> Store:
    """`origin` names the file in messages. `size_of` gives an image file's true size."""
    collector = _Collector(annotations, origin)
    for record in annotations.records:
        collector.add(record)
    return collector.finish(size_of)


class _Names:
    """Gives an index to each label, as a file writes it."""

    def __init__(self, table: Mapping[Any, str] | None) -> None:
        self.fixed = table is not None
        self.index: dict[Any, int] = defaultdict(count().__next__)
        if table is not None:
            table = {label: name for label, name in table.items() if name != BACKGROUND}
            self.names = {name: i for i, name in enumerate(dict.fromkeys(table.values()))}
            self.index = {label: self.names[name] for label, name in table.items()}
            self.as_text = {_as_text(label): index for label, index in self.index.items()}
        self.index[None] = -1
        self.hints = 20  # Each costs a pass over the names.

    def look_up(self, label: Any) -> int:
        if not self.fixed or label in self.index:
            return self.index[label]
        return self.as_text.get(_as_text(label), _BAD)

    def hint(self, label: Any) -> str:
        self.hints -= 1
        return did_you_mean(label, self.names) if isinstance(label, str) and self.hints > 0 else ""

    def finish(self, indices: np.ndarray) -> tuple[str, ...]:
        """The vocabulary. If it came from the data it is sorted, and `indices` changed to match."""
        if self.fixed:
            return tuple(self.names)
        written = [name for name in self.index if name is not None]  # In order of their indices.
        if (texts := list(map(_as_text, written))) != written:
            # Spellings that look the same are one name: the tidy one if it occurs, else the first.
            first = dict(zip(reversed(texts), reversed(written), strict=True))
            written = [text if text in self.index else first[text] for text in texts]
        names = sorted(dict.fromkeys(written))
        rank = dict(zip(names, count()))
        indices[:] = np.array([*map(rank.get, written), _BAD, -1])[indices]
        return tuple(names)


class _Collector:
    def __init__(self, annotations: Annotations, origin: str) -> None:
        self.annotations, self.origin = annotations, origin
        self.classes, self.predicates = _Names(annotations.objects), _Names(annotations.predicates)
        self.parents = _Names(None)
        self.file_names: list[str] = []
        self.places: list[str] = []
        self.seen: dict[tuple[str, int | None], str] = {}
        self.problems = list(chain.from_iterable(annotations.strays.values()))
        self.boxes, self.labels, self.relations = array("f"), array("i"), array("i")
        self.starts, self.headers = array("q", [0, 0, 0]), array("q")
        self.predicted: dict[str, array[float]] = {}
        self.others: dict[int, bytes] = {}

    def report(self, kind: Kind, image: int, cause: str) -> None:
        problem = Problem(kind, self.places[image], cause, self.file_names[image], int(image))
        self.problems.append(problem)

    def add(self, record: Record) -> None:
        image, objects = len(self.places), len(record.boxes)
        place = record.where or f"record {image + 1}"
        self.file_names.append(record.file_name)
        self.places.append(place)
        if cause := _refusal(record):
            raise InputError(f"{self.origin}, {place} ({record.file_name}): {cause}")
        if (earlier := self.seen.setdefault((record.file_name, record.frame), place)) != place:
            self.report(Kind.REPEATED_IMAGE, image, f"{earlier} has the same file name")
        size = [record.width, record.height]
        if any(side is not None and not 0 < side <= MAX_SIDE for side in size):
            self.report(Kind.WRONG_SIZE, image, f"no image is {record.width}×{record.height}")
            size = [None, None]
        self.headers.fromlist([-1 if value is None else value for value in (*size, record.frame)])
        self.boxes.fromlist([*chain.from_iterable(record.boxes)])

        positions = dict(zip(record.ids or range(objects), count()))
        if len(positions) < objects:
            self._forget_repeated_ids(record, image, positions)
        classes, predicates = self.classes.index, self.predicates.index
        try:
            labels = [classes[label] for label in record.labels]
            rows = [(positions[s], positions[o], predicates[p]) for s, o, p in record.relations]
        except KeyError:
            labels, rows = self._look_up_with_care(record, image, positions)
        self.labels.frombytes(pack(f"{objects}i", *labels))  # Quicker than `extend`.
        self.relations.frombytes(pack(f"{3 * len(rows)}i", *chain.from_iterable(rows)))

        for name, values in (record.predicted or {}).items():
            if name == "parents":
                values = [self.parents.index[parent] for parent in values]
            self._padded(name).extend(np.nan if value is None else value for value in values)
        if record.others:
            self._check_masks(record, image)
            self.others[image] = record.others.encode()
        name_end = self.starts[-3] + len(record.file_name.encode(errors="surrogateescape"))
        self.starts.fromlist([name_end, len(self.labels), len(self.relations) // 3])

    def _forget_repeated_ids(self, record: Record, image: int, positions: dict[Any, int]) -> None:
        """A relation to an id that different objects share could mean either, so it means none."""
        assert record.ids is not None
        meanings = defaultdict(set)
        for key, label, box in zip(record.ids, record.labels, record.boxes, strict=True):
            meanings[key].add((label, tuple(box)))
        for key in (key for key, objects in meanings.items() if len(objects) > 1):
            self.report(Kind.BAD_INDEX, image, f"several of its objects have the id {key!r}")
            positions[key] = _BAD

    def _check_masks(self, record: Record, image: int) -> None:
        assert record.others is not None
        if (masks := record.others.object_columns.get("mask")) is None:
            return
        size = (record.width, record.height) if record.width and record.height else None
        record.others.object_columns["mask"] = masks = list(masks)
        for number, mask in enumerate(masks):
            if mask is not None and (fault := mask_fault(mask, size)):
                self.report(Kind.BAD_MASK, image, f"object {number}'s mask {fault}")
                masks[number] = None

    def _padded(self, name: str) -> "array[float]":
        """An optional column, filled up to the end of the last complete image."""
        column = self.predicted.setdefault(name, array("f"))
        column.extend(
            array("f", [_DEFAULTS[name]]) * (self.starts[FOLLOWS[name] - 3] - len(column))
        )
        return column

    def _look_up_with_care(
        self, record: Record, image: int, positions: dict[Any, int]
    ) -> tuple[list[int], list[tuple[int, int, int]]]:
        def look_up(names: _Names, label: Any, what: str) -> int:
            if (index := names.look_up(label)) == _BAD:
                cause = f"{what} {label!r}, which is not in the vocabulary.{names.hint(label)}"
                self.report(Kind.BAD_LABEL, image, cause.removesuffix("."))
            return index

        labels = [
            look_up(self.classes, label, f"object {number} has class")
            for number, label in enumerate(record.labels)
        ]
        rows = []
        known = "no object's id" if record.ids else f"out of range for {len(labels)} objects"
        for number, (subject, target, predicate) in enumerate(record.relations):
            predicate = look_up(self.predicates, predicate, f"relation {number} has predicate")
            for role, end in ("subject", subject), ("object", target):
                if end not in positions:
                    cause = f"relation {number} has {role} {end!r}, which is {known}"
                    self.report(Kind.BAD_INDEX, image, cause)
            rows.append((positions.get(subject, _BAD), positions.get(target, _BAD), predicate))
        return labels, rows

    def finish(self, size_of: SizeOf | None) -> Store:
        columns = {name: np.asarray(self._padded(name)) for name in self.predicted}
        columns |= {
            "names": _column("".join(self.file_names).encode(errors="surrogateescape")),
            "starts": np.asarray(self.starts).reshape(-1, 3),
            "headers": np.asarray(self.headers).reshape(-1, 3),
            "boxes": np.asarray(self.boxes).reshape(-1, 4),
            "labels": np.asarray(self.labels),
            "relations": np.asarray(self.relations).reshape(-1, 3),
        }
        if "parents" in columns:
            columns["parents"] = columns["parents"].astype(np.int32)
        counts = {"images": len(self.places)}
        for what, column in ("objects", "labels"), ("relations", "relations"):
            counts[what] = len(columns[column]) + len(self.annotations.strays.get(what, ()))
        vocabulary = Vocabulary(
            self.classes.finish(columns["labels"]),
            self.predicates.finish(columns["relations"][:, 2]),
        )
        if not self.classes.fixed:
            self.problems += _similar_names(vocabulary.objects, "the classes")
        if not self.predicates.fixed:
            self.problems += _similar_names(vocabulary.predicates, "the predicates")
        parents = self.parents.finish(columns.get("parents", np.zeros(0, np.int32)))
        doubt_sizes = self.annotations.doubt_sizes
        sound = mend_boxes(columns, self.file_names, self.report, size_of, doubt_sizes)
        _leave_out_bad(columns, self.others, sound & (columns["labels"] != _BAD))
        if self.others:
            texts = [self.others.get(image, b"{}") for image in range(len(self.places))]
            columns["others"] = _column(b"".join(texts))
            columns["other_starts"] = np.cumsum([0, *map(len, texts)])

        self.problems += self.annotations.remarks
        self.problems.sort(key=lambda problem: problem.image or 0)
        columns["problems"] = _column(msgspec.json.encode(self.problems))
        columns["places"] = _column(msgspec.json.encode(self.places))
        header = Header(
            origin=self.origin,
            vocabulary=vocabulary,
            parents=list(parents),
            counts=counts,
            summary={kind: (len(some), some[0]) for kind, some in by_kind(self.problems).items()},
            errors=sorted(ERRORS - self.annotations.tolerated),
        )
        return Store(header, columns)


def _as_text(label: Any) -> str:
    """The same for 3 and "3", however an accent is stored, and whatever the spaces are."""
    return " ".join(unicodedata.normalize("NFC", str(label)).split())


def _similar_names(names: tuple[str, ...], where: str) -> list[Problem]:
    """Names that differ only as one name does when it is typed twice."""
    plain = [
        unicodedata.normalize("NFKC", name).casefold().strip().removesuffix(".") for name in names
    ]
    if len(set(plain)) == len(plain):
        return []
    spellings = defaultdict(list)
    for key, name in zip(plain, names, strict=True):
        spellings[key].append(name)
    return [
        Problem(Kind.SIMILAR_NAMES, where, " and ".join(map(repr, group)))
        for group in spellings.values()
        if len(group) > 1
    ]


def _column(content: bytes) -> np.ndarray:
    return np.frombuffer(content, np.uint8)


def _refusal(record: Record) -> str | None:
    if len(record.boxes) > MAX_OBJECTS:
        return f"{len(record.boxes):,} objects are over the limit of {MAX_OBJECTS:,} an image"
    if len(record.relations) > MAX_RELATIONS:
        return f"{len(record.relations):,} relations are over the limit of {MAX_RELATIONS:,}"
    if len(record.labels) != len(record.boxes):
        return f"{len(record.boxes)} boxes have {len(record.labels)} labels"
    if not 0 <= (record.frame or 0) < 2**63:
        return f"{record.frame} is not a frame number"
    return None


def _leave_out_bad(
    columns: dict[str, np.ndarray], texts: dict[int, bytes], keep: np.ndarray
) -> None:
    """Keep the objects of an (N,) mask, and the relations that have a predicate and both ends.

    `texts` are the images' encoded `Others`.
    """
    starts, relations = columns["starts"], columns["relations"]
    whole = (relations != _BAD).all(axis=1)
    if keep.all() and whole.all():
        return
    image = np.repeat(np.arange(len(starts) - 1), np.diff(starts[:, 2]))
    pairs, has_ends = renumber_pairs((relations[:, :2] + starts[image, 1:2])[whole], keep)
    whole[whole.copy()] = has_ends
    for index, text in texts.items():
        (_, n0, r0), (_, n1, r1) = starts[index : index + 2]
        texts[index] = others.select(text, keep[n0:n1], whole[r0:r1])
    masks = {1: keep, 2: whole}
    for axis, mask in masks.items():
        starts[:, axis] = np.append(0, mask.cumsum())[starts[:, axis]]
    relations[whole, :2] = pairs - starts[image[whole], 1:2]
    for name in FOLLOWS.keys() & columns.keys():
        columns[name] = columns[name][masks[FOLLOWS[name]]]
