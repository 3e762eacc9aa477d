"""The names of the object classes and the predicates."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np

from hier_sgg.errors import InputError
from hier_sgg.files import StrPath, atomic_write


@dataclass(frozen=True)
class Vocabulary:
    """Class and predicate names, in index order. Background is not listed."""

    objects: tuple[str, ...]
    predicates: tuple[str, ...]

    def __post_init__(self) -> None:
        for kind in ("objects", "predicates"):
            names = tuple(getattr(self, kind))
            object.__setattr__(self, kind, names)
            if repeated := [name for name, count in Counter(names).items() if count > 1]:
                raise InputError(f"{repeated[0]!r} is listed more than once in {kind}")

    def __deepcopy__(self, _: object) -> "Vocabulary":
        return self  # It never changes, and Detectron2's mappers copy every record that has it.

    @cached_property
    def object_index(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.objects)}

    @cached_property
    def predicate_index(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.predicates)}

    def indices_in(self, other: "Vocabulary") -> tuple[np.ndarray, np.ndarray]:
        """For each of our classes, and each of our predicates, its index in `other`, or -1."""
        return (
            np.array([other.object_index.get(name, -1) for name in self.objects], np.int64),
            np.array([other.predicate_index.get(name, -1) for name in self.predicates], np.int64),
        )

    def union(self, other: "Vocabulary") -> "Vocabulary":
        """Our names at their present indices, followed by those that only `other` has."""
        return Vocabulary(
            tuple(dict.fromkeys(self.objects + other.objects)),
            tuple(dict.fromkeys(self.predicates + other.predicates)),
        )

    @classmethod
    def load(cls, path: StrPath) -> "Vocabulary":
        """Read a `vocabulary.json`."""
        try:
            return msgspec.json.decode(Path(path).read_text(encoding="utf-8-sig"), type=cls)
        except (msgspec.DecodeError, ValueError) as error:
            raise InputError(f"{path}: {error}") from None

    def save(self, path: StrPath) -> None:
        names = {"objects": self.objects, "predicates": self.predicates}
        with atomic_write(path) as temporary:
            temporary.write_bytes(msgspec.json.format(msgspec.json.encode(names)) + b"\n")
