"""The task: among these rows, are those with a more likely to have c than those with b?"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hier_sgg.errors import InputError
from hier_sgg.reasoning.table import Table

logger = logging.getLogger(__name__)

ANSWERS = ("no", "about equal", "yes")
_DRAWN_AT_ONCE, _DRAWS_PER_QUESTION, _FEWEST_PER_ANSWER = 4096, 50, 10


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
    """Training and test halves, with each answer equally often in both, to within one.

    Two shares are about equal if they differ by `margin` or less. No question occurs twice, not
    even with a and b swapped. A table that has too few such questions gives fewer than `count`.
    """
    if set_size > len(table.values):
        raise InputError(f"sets of {set_size} rows cannot be drawn from {len(table.values)}")
    rng = np.random.default_rng(seed)
    wanted = -(-count // len(ANSWERS))
    found: list[dict[bytes, np.ndarray]] = [{} for _ in ANSWERS]
    for _ in range(0, count * _DRAWS_PER_QUESTION, _DRAWN_AT_ONCE):
        members = np.sort(_samples(rng, len(table.values), set_size))
        asked = rng.permuted(_samples(rng, len(table.attributes), 3), axis=1)
        answers = answer(table, members, asked, margin)
        keys = np.column_stack([members, np.sort(asked[:, :2]), asked[:, 2]])
        rows = np.column_stack([members, asked, answers])
        for index, kept in enumerate(found):
            if len(kept) < wanted:
                for key, row in zip(keys[answers == index], rows[answers == index], strict=True):
                    if not any(key.tobytes() in other for other in found):
                        kept[key.tobytes()] = row
        if min(map(len, found)) >= wanted:
            break
    each = min(map(len, found))
    if each < min(wanted, _FEWEST_PER_ANSWER):
        tally = ", ".join(f"{len(k)} {name!r}" for k, name in zip(found, ANSWERS, strict=True))
        raise InputError(
            f"the rows are too few or too alike for balanced questions on sets of {set_size} with "
            f"a margin of {margin}: found {tally}"
        )
    if each < wanted:
        logger.warning("The table gave only %d different, balanced questions.", 3 * each)
    # The answers take turns, so any leading part of either half is balanced too.
    rows = np.stack([list(kept.values())[:each] for kept in found], 1).reshape(3 * each, -1)[:count]
    questions = Questions(rows[:, :-4], rows[:, -4:-1], rows[:, -1])
    return questions[::2], questions[1::2]


def answer(table: Table, members: np.ndarray, asked: np.ndarray, margin: float) -> np.ndarray:
    """(Q,) indices into ANSWERS, and -1 where no member has a, or none has b."""
    a, b, c = (table.values[members, column[:, None]] for column in asked.T)
    both = a.sum(1) * b.sum(1)
    lead = (a & c).sum(1) * b.sum(1) - (b & c).sum(1) * a.sum(1)  # The shares' difference × both.
    return np.where(both > 0, 1 + np.sign(lead) * (np.abs(lead) > margin * both + 1e-9), -1)


def _samples(rng: np.random.Generator, population: int, size: int) -> np.ndarray:
    """Many subsets of range(population), by Floyd's method: the cost ignores the population."""
    chosen = np.empty((_DRAWN_AT_ONCE, size), np.int64)
    for step, top in enumerate(range(population - size, population)):
        draw = rng.integers(top + 1, size=_DRAWN_AT_ONCE)
        chosen[:, step] = np.where((chosen[:, :step] == draw[:, None]).any(1), top, draw)
    return chosen
