"""The chances from which predicates and parents are given, for each precision that is asked for.

Answers whose chances are all over C are right far more often than C. So a predicate needs the
chance C, and parents are added, surest first, for as long as C of all answers are right. If every
pair then has an answer, what is left over goes to more predicates.

Shape letters: P annotated pairs, T thresholds.
"""

from dataclasses import dataclass

import numpy as np

STEPS = 100  # Thresholds are found for the precisions 0, 1 / STEPS, and so on.
_TOLERANCE = 0.02  # The standard error of a measured precision up to which it is taken as it is.
_CANDIDATES = np.arange(501) / 500


@dataclass(frozen=True, eq=False)
class Outcomes:
    """For each pair's best predicate and its parent: the (P,) chances, and which are right."""

    fine: np.ndarray
    parent: np.ndarray
    fine_right: np.ndarray
    parent_right: np.ndarray


def find_thresholds(outcomes: Outcomes, images: np.ndarray) -> tuple[tuple[float, float], ...]:
    """The predicates' and the parents' threshold for each precision, as far as one is reached.

    Where few answers make a measured precision uncertain, it has to be higher than is asked: by
    twice what its standard error exceeds `_TOLERANCE`.

    Args:
        images: (P,) the number of each pair's image.
    """
    answered = _reaching(outcomes.parent)
    right_as_parents = _reaching(outcomes.parent[outcomes.parent_right])
    lost_as_fine = _reaching(outcomes.fine[outcomes.parent_right & ~outcomes.fine_right])
    pairs_per_draw = _design_effect(outcomes.parent_right - outcomes.parent, images)

    every, chosen = np.arange(len(_CANDIDATES)), []
    for precision in np.arange(STEPS) / STEPS:
        # From boldest to most careful: first the predicates' threshold rises, then the parents'.
        own = np.searchsorted(_CANDIDATES, precision)
        fine = np.concatenate([every[:own], every.clip(min=own)])
        parent = np.concatenate([np.zeros(own, int), every])
        count = answered[parent].clip(min=1)
        measured = (right_as_parents[parent] - lost_as_fine[fine]) / count
        error = np.sqrt(precision * (1 - precision) * pairs_per_draw / count)
        is_enough = measured - 2 * (error - _TOLERANCE).clip(min=0) >= precision
        if not is_enough.any():
            break
        chosen.append((fine[is_enough][0], parent[is_enough][0]))
    # Asking for more never adds an answer.
    return tuple(map(tuple, _CANDIDATES[np.maximum.accumulate(chosen)].tolist()))


def _reaching(chances: np.ndarray) -> np.ndarray:
    """(T,) how many of the chances reach each of `_CANDIDATES`."""
    return len(chances) - np.searchsorted(np.sort(chances), _CANDIDATES)


def _design_effect(residuals: np.ndarray, images: np.ndarray) -> float:
    """How many pairs tell as much as one independent pair, as those of an image err together."""
    sums = np.bincount(np.unique(images, return_inverse=True)[1], residuals)
    measured, worst = (sums @ sums) / (residuals @ residuals), len(residuals) / len(sums)
    # One image cannot show how images differ, so its share is taken to be the worst.
    return max(1.0, measured + (worst - measured) / len(sums))
