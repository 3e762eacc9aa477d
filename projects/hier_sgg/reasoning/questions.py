"""The task: among these rows, are those with a more likely to have c than those with b?"""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from hier_sgg.errors import InputError
from hier_sgg.reasoning.table import Table

logger = logging.getLogger(__name__)

ANSWERS = ("no", "about equal", "yes")
_TRIPLES_AT_ONCE, _SETS_PER_TRIPLE = 256, 16
_TRIES_PER_QUESTION, _FEWEST_TRIOS = 6, 10
_POOL = 4  # A triple's sets come from this many times as many rows, so a long table costs no more.

_Trio = tuple[np.ndarray, np.ndarray]  # (3, n) sets in the order of ANSWERS, and (3,) attributes.


@dataclass(frozen=True)
class Questions:
    """Q questions, each on n rows of a table. Index it to take some of them."""

    members: np.ndarray
    """(Q, n) rows, in rising order."""
    asked: np.ndarray
    """(Q, 3) the attributes a, b and c, all different."""
    answers: np.ndarray
    """(Q,) indices into ANSWERS."""

    def __len__(self) -> int:
        return len(self.answers)

    def __getitem__(self, which: slice | np.ndarray) -> "Questions":
        return Questions(self.members[which], self.asked[which], self.answers[which])

    def batches(self, size: int) -> Iterator["Questions"]:
        return (self[start : start + size] for start in range(0, len(self), size))


def make_questions(
    table: Table, count: int = 19_000, set_size: int = 25, margin: float = 0.25, seed: int = 0
) -> tuple[Questions, Questions]:
    """Training and test halves, in which the attributes asked about tell nothing of the answer.

    Questions come in trios: the same a, b and c on three sets, one for each answer. So any leading
    part of a half is balanced too. Two shares are about equal if they differ by `margin` or less.
    No question occurs twice, not even with a and b swapped. A table that has too few such
    questions gives fewer than `count`.
    """
    if set_size > len(table.values):
        raise InputError(f"sets of {set_size} rows cannot be drawn from {len(table.values)}")
    rng, needed = np.random.default_rng(seed), 2 * -(-count // 6)
    tries = range(0, max(count, 1000) * _TRIES_PER_QUESTION, _TRIPLES_AT_ONCE)
    candidates = chain.from_iterable(_trios(table, set_size, margin, rng) for _ in tries)
    trios = list(islice(_without_repeats(candidates), needed))
    if len(trios) < min(needed, _FEWEST_TRIOS):
        raise InputError(
            f"the rows are too few or too alike for balanced questions on sets of {set_size} with "
            f"a margin of {margin}: too few questions get every answer from some set"
        )
    if len(trios) < needed:
        logger.warning("The table gave only %d different, balanced questions.", 3 * len(trios))

    def half(some: list[_Trio], size: int) -> Questions:
        members, asked = zip(*some, strict=True)
        answers = np.tile(np.arange(len(ANSWERS)), len(some))
        return Questions(np.concatenate(members), np.repeat(asked, len(ANSWERS), 0), answers)[:size]

    return half(trios[::2], count - count // 2), half(trios[1::2], count // 2)


def _trios(table: Table, set_size: int, margin: float, rng: np.random.Generator) -> Iterator[_Trio]:
    """A trio for each of T random triples of attributes, if its S sets give every answer.

    Sets drawn evenly are so like the whole table that a triple nearly always has one answer. So
    each set gives the eight combinations of a, b and c random weights, and draws its rows by them.
    """
    rows, attributes = table.values.shape
    size, triples = min(rows, _POOL * set_size), range(_TRIPLES_AT_ONCE)
    asked = np.array([rng.choice(attributes, 3, replace=False) for _ in triples])  # (T, 3)
    pools = np.sort([rng.choice(rows, size, replace=False) for _ in triples])[:, None]  # (T, 1, P)
    combinations = table.values[pools[..., None], asked[:, None, None]] @ [1, 2, 4]
    weights = rng.lognormal(0, 2, (len(asked), _SETS_PER_TRIPLE, 8))
    weights = np.take_along_axis(weights, combinations, 2)  # (T, S, P)
    waits = rng.exponential(size=weights.shape) / weights  # The shortest are a weighted draw.
    first = np.sort(waits.argpartition(set_size - 1)[..., :set_size])
    sets = np.take_along_axis(pools, first, 2)  # (T, S, n)
    answers = answer(table, sets.reshape(-1, set_size), asked.repeat(_SETS_PER_TRIPLE, 0), margin)
    gives = answers.reshape(len(asked), -1, 1) == np.arange(len(ANSWERS))  # (T, S, 3)
    for triple in np.flatnonzero(gives.any(1).all(1)):
        yield sets[triple, gives[triple].argmax(0)], asked[triple]


def _without_repeats(
    trios: Iterable[_Trio],
) -> Iterator[_Trio]:
    seen: set[tuple[bytes, int, int, int]] = set()
    for sets, asked in trios:
        a, b, c = asked.tolist()
        keys = {(members.tobytes(), min(a, b), max(a, b), c) for members in sets}
        if seen.isdisjoint(keys):
            seen |= keys
            yield sets, asked


def answer(table: Table, members: np.ndarray, asked: np.ndarray, margin: float) -> np.ndarray:
    """(Q,) indices into ANSWERS, and -1 where no member has a, or none has b."""
    a, b, c = (table.values[members, column[:, None]] for column in asked.T)
    both = a.sum(1) * b.sum(1)
    lead = (a & c).sum(1) * b.sum(1) - (b & c).sum(1) * a.sum(1)  # The shares' difference × both.
    return np.where(both > 0, 1 + np.sign(lead) * (np.abs(lead) > margin * both + 1e-9), -1)
