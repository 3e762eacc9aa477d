"""How well each of a data set's C names and K predicates fits a word of a query."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from hier_sgg.errors import InputError
from hier_sgg.files import StrPath
from hier_sgg.hierarchy.lexicon import stems_of
from hier_sgg.words import embed
from hier_sgg.words.kinds import is_a, lineage
from hier_sgg.words.nearness import CLOSE

from .meanings import IMPLIES, MAY_BE, Meaning, converse_fit, exclude_each_other, fit, meaning_of
from .query import ALIVE, ANY, Pattern, parse
from .remembering import remembered, remembered_vectors

logger = logging.getLogger(__name__)

_WORN = "clothing", "glasses", "jewelry", "watch", "mask", "collar", "harness", "backpack"
_WORN_AS = ("in",), ("with",)  # "Man in hat", in stems.
_GROUND = "ground", "water"
_ON_THE_GROUND = "on", "in", "through", "along", "across"  # Senses.


class Reading(NamedTuple):
    """One way in which a pattern may be stored. The names' last fit is for an unnamed object."""

    subjects: np.ndarray  # (C + 1,)
    predicates: np.ndarray  # (K,)
    objects: np.ndarray  # (C + 1,)


class _Predicates(NamedTuple):
    spellings: set[str]
    meanings: list[Meaning]


class Wording:
    """The words of one data set.

    Args:
        parents: (K,) the index among `predicates` of each one's stored parent, or -1.
    """

    def __init__(
        self, names: Sequence[str], predicates: Sequence[str], parents: np.ndarray, encoder: StrPath
    ) -> None:
        self.names, self.predicates, self._parents = names, predicates, parents
        self._encoder: StrPath | None = encoder
        self._kinds = remembered(_names_by_kind, names, dict[str, tuple[int, ...]])
        self._predicates = remembered(_analyse_predicates, predicates, _Predicates)
        self._is_passive = np.array([one.is_passive for one in self._predicates.meanings], bool)
        self.readings = lru_cache(maxsize=128)(self._readings)
        self.name_fits = lru_cache(maxsize=128)(self._name_fits)

    def parse(self, query: str) -> list[Pattern]:
        return parse(query, self._kinds, self._predicates.spellings)

    def _readings(self, pattern: Pattern) -> list[Reading]:
        subjects = self.name_fits(*pattern.subjects)
        objects = self.name_fits(pattern.object)
        if pattern.predicate == ANY:
            every = np.ones(len(self.predicates), np.float32)
            either_way = [Reading(objects, every, subjects)] if pattern.object == ANY else []
            return [Reading(subjects, every, objects), *either_way]

        asked = meaning_of(pattern.predicate)
        subject, target = pattern.subjects[0], pattern.object
        if asked.is_passive:
            subjects, objects, subject, target = objects, subjects, target, subject
        readings = self._both_ways(subjects, *self._predicate_fits(asked, pattern), objects)
        if (
            asked.stems == ("on",)
            and is_a(subject, *_WORN)
            and (target == ANY or is_a(target, *ALIVE))
        ):
            return readings + self._ways_of_wearing(objects, subjects)
        if asked.sense == "wearing" or (asked.stems in _WORN_AS and is_a(target, *_WORN)):
            return readings + self._ways_of_wearing(subjects, objects)
        if asked.sense in _ON_THE_GROUND and is_a(target, *_GROUND):
            return [*readings, self._ways_on_the_ground(subjects, asked, objects)]
        return readings

    def _name_fits(self, *names: str) -> np.ndarray:
        """(C + 1,) for the best of these names."""
        return np.max([self._fits_of(name) for name in names], axis=0)

    def _fits_of(self, name: str) -> np.ndarray:
        """Special kinds fit, general ones fit half as well, and siblings do not."""
        if name == ANY:
            return np.ones(len(self.names) + 1, np.float32)
        asked = lineage(name)
        fits = np.zeros(len(self.names) + 1, np.float32)
        for key, steps_up in asked.steps.items():
            rows, steps_down = self._of_kind(key)
            if steps_up:
                fits[rows[steps_down == 0]] = MAY_BE * IMPLIES**steps_up
            else:
                fits[rows] = IMPLIES**steps_down
        if not asked.is_listed and not fits.any():
            fits[:-1] = self._by_vectors(name, self.names)
        return fits

    def _predicate_fits(self, asked: Meaning, pattern: Pattern) -> tuple[np.ndarray, np.ndarray]:
        """(K,) for the stored predicates in their active voice, and (K,) for their converses."""
        meanings = self._predicates.meanings
        direct = np.array([fit(asked, stored) for stored in meanings], np.float32)
        converse = np.array([converse_fit(asked, stored) for stored in meanings], np.float32)
        others = IMPLIES * np.isin(self._parents, np.flatnonzero(direct == 1))
        if not asked.is_listed and not (direct > MAY_BE).any():
            others = self._by_vectors(pattern.predicate, self.predicates)
        if pattern.object == ANY:  # "On" may be riding where there is a horse, but not anywhere.
            direct[direct <= MAY_BE] = converse[converse <= MAY_BE] = 0
        for row in np.flatnonzero((others > 0) & (direct == 0) & ~self._is_passive):
            direct[row] = 0 if exclude_each_other(asked, meanings[row]) else others[row]
        return direct, converse

    def _both_ways(
        self, subjects: np.ndarray, direct: np.ndarray, converse: np.ndarray, objects: np.ndarray
    ) -> list[Reading]:
        """A stored passive has its subject and its object in each other's places."""
        return [
            Reading(subjects, np.where(self._is_passive, converse, direct), objects),
            Reading(objects, np.where(self._is_passive, direct, converse), subjects),
        ]

    def _ways_of_wearing(self, wearers: np.ndarray, things: np.ndarray) -> list[Reading]:
        """Where a thing can be worn, "man in hat" and "hat on man" both mean wearing."""
        meanings = self._predicates.meanings
        direct = np.array(
            [one.sense == "wearing" or one.stems in _WORN_AS for one in meanings], bool
        )
        converse = np.array([one.stems == ("on",) for one in meanings], bool)
        wearers, things = (
            wearers * self._is_any_of(*ALIVE),
            things * self._is_any_of(*_WORN),
        )
        return self._both_ways(wearers, IMPLIES * direct, IMPLIES * converse, things)

    def _ways_on_the_ground(
        self, subjects: np.ndarray, asked: Meaning, places: np.ndarray
    ) -> Reading:
        """A dog "in" the grass, or running "through" it, is "on" it."""
        fits = [
            fit(replace(asked, sense="on"), replace(stored, sense="on"))
            if stored.sense in _ON_THE_GROUND and not stored.is_passive
            else 0
            for stored in self._predicates.meanings
        ]
        return Reading(subjects, IMPLIES * np.array(fits, np.float32), places)

    def _is_any_of(self, *kinds: str) -> np.ndarray:
        """(C + 1,) bool."""
        rows = np.concatenate([self._of_kind(kind)[0] for kind in kinds])
        return np.bincount(rows, minlength=len(self.names) + 1) > 0

    def _of_kind(self, key: str) -> np.ndarray:
        """(2, M) the indices of the names of this kind, and how many steps below it each is."""
        return np.array(self._kinds.get(key, ()), np.int64).reshape(-1, 2).T

    def _by_vectors(self, word: str, known: Sequence[str]) -> np.ndarray:
        """Fits for a word that no table has. All are 0 if the encoder cannot be had."""
        if self._encoder is not None and known:
            try:
                cosines = remembered_vectors(known, self._encoder) @ embed([word], self._encoder)[0]
                return np.where(cosines >= CLOSE, MAY_BE * cosines, 0)
            except InputError as error:
                logger.warning(f"warning: words like {word!r} were not looked for, since {error}")
                self._encoder = None
        return np.zeros(len(known), np.float32)


def _names_by_kind(names: Sequence[str]) -> dict[str, tuple[int, ...]]:
    """For each kind's key, its names: an index, that name's steps below the kind, and so on."""
    kinds: dict[str, list[int]] = defaultdict(list)
    for row, name in enumerate(names):
        for key, steps in lineage(name).steps.items():
            kinds[key] += [row, steps]
    return {key: tuple(members) for key, members in kinds.items() if key}


def _analyse_predicates(predicates: Sequence[str]) -> _Predicates:
    spellings = {" ".join(stems_of(name)) for name in predicates} - {""}
    return _Predicates(spellings, [meaning_of(name) for name in predicates])
