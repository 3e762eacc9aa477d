"""What is a kind of what: a girl is a child and a person, and a pony is a horse.

Vectors do not know this. They put "horse" nearer to "cow" than "girl" is to "person".
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from importlib import resources
from typing import NamedTuple

from .matching import match_names
from .spelling import object_key, tidy_object
from .synonyms import SYNONYMS


class Lineage(NamedTuple):
    """A name's place among the kinds.

    Attributes:
        key: the same for all names of one thing.
        steps: how far up each kind is that the thing belongs to, by key. Its own is at 0.
        is_listed: whether the table has the name, or its last words.
    """

    key: str
    steps: dict[str, int]
    is_listed: bool

    def steps_to(self, other: "Lineage") -> int | None:
        """How far up `other` is, or how far down as a negative number. None if it is neither."""
        if other.key in self.steps:
            return self.steps[other.key]
        return -other.steps[self.key] if self.key in other.steps else None


def lineage(name: str) -> Lineage:
    """A name is a kind of each of its endings, as "old oak" is of "oak", up to a listed one."""
    steps: dict[str, int] = {}
    for ending in map(object_key, _endings(name)):
        start = min(len(steps), 1)
        if key := _table()[0].get(ending):
            steps |= {kind: start + count for kind, count in _steps_up(key).items()}
            return Lineage(next(iter(steps)), steps, True)
        steps.setdefault(ending, start)
    return Lineage(next(iter(steps)), steps, False)


def lineages(names: Iterable[str]) -> list[Lineage]:
    return [lineage(name) for name in names]


def is_a(name: str, *kinds: str) -> bool:
    """Whether the name is of one of these kinds, given by their keys."""
    return not lineage(name).steps.keys().isdisjoint(kinds)


def is_in_table(name: str) -> bool:
    """Whether the table has the whole name, in any spelling."""
    return object_key(name) in _table()[0]


def _endings(name: str) -> list[str]:
    """The name, then without its first words. "Cup of tea" gives "cup" before "tea"."""
    parts = [part.split() for part in tidy_object(name).split(" of ")]
    return [name, *(" ".join(words[start:]) for words in parts for start in range(len(words)))]


@cache
def _steps_up(key: str) -> dict[str, int]:
    steps = {key: 0}
    for parent in _table()[1].get(key, ()):
        for kind, count in _steps_up(parent).items():
            steps[kind] = min(count + 1, steps.get(kind, count + 1))
    return steps


@cache
def _table() -> tuple[dict[str, str], dict[str, list[str]]]:
    """The key for each listed spelling's `object_key`, and the keys directly above each key."""
    text = (resources.files(__package__) / "shipped" / "kinds.txt").read_text(encoding="utf-8")
    keys: dict[str, str] = {}
    parents = defaultdict(list)
    for line in text.splitlines():
        if line and not line.startswith("#"):
            groups = [entry.split("=") for entry in line.replace(": ", ", ").split(", ")]
            general, *special = (object_key(group[0]) for group in groups)
            for group, key in zip(groups, [general, *special], strict=True):
                keys |= dict.fromkeys(group, key)
            for key in special:
                parents[key].append(general)
    synonyms, listed = [name for group in SYNONYMS["objects"] for name in group], list(keys)
    for name, place in zip(synonyms, match_names(synonyms, listed), strict=True):
        if place >= 0:
            keys[name] = keys[listed[place]]
    return {object_key(name): key for name, key in keys.items()}, parents
