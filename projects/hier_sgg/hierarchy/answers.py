"""Measuring what a hierarchy adds: how many annotated pairs get an answer at a given precision.

Shape letters: P annotated pairs, K predicates, T thresholds.
"""

from dataclasses import dataclass

import numpy as np

from .confidence import Calibration, right_answers
from .tree import Hierarchy


@dataclass(frozen=True, eq=False)
class ScoredPairs:
    """A model's (P, K) `scores` for annotated pairs, and the (P, K) bool `truth`."""

    scores: np.ndarray
    truth: np.ndarray


@dataclass(frozen=True)
class Answers:
    """What stepping back gives on one set of pairs.

    Attributes:
        confidence: the threshold on the calibrated chance; infinite if none was precise enough.
        answered: how many pairs got a predicate or a parent.
        fine: how many of them got a predicate.
        precision: the share of the answers that are right; NaN if there are none.
        bits: the information in the right answers, per annotated pair. An answer that would be
            right for a share f of all pairs is worth -log2(f), so vague parents earn little.
    """

    confidence: float
    answered: int
    fine: int
    precision: float
    bits: float


def measure_answers(
    validation: ScoredPairs, test: ScoredPairs, hierarchy: Hierarchy, precision: float = 0.85
) -> Answers:
    """Calibrate and set the lowest threshold that gives `precision` on `validation`; score `test`.

    For fine predicates alone, pass a hierarchy in which each predicate is its own parent.
    """
    calibration = Calibration.fit(validation.scores, validation.truth, hierarchy)
    confidence = _lowest_threshold(*_outcomes(validation, hierarchy, calibration), precision)
    fine, parent, fine_right, parent_right = _outcomes(test, hierarchy, calibration)
    answered, is_fine = parent >= confidence, fine >= confidence
    right = answered & np.where(is_fine, fine_right, parent_right)

    best = test.scores.argmax(1)
    parent_shares = (hierarchy.parent_probabilities(test.truth) > 0).mean(0)
    share = np.where(is_fine, test.truth.mean(0)[best], parent_shares[hierarchy.parent_index[best]])
    return Answers(
        confidence=confidence,
        answered=int(answered.sum()),
        fine=int(is_fine.sum()),
        precision=float(right[answered].mean()) if answered.any() else np.nan,
        bits=float(np.log2(1 / share[right]).sum() / len(best)),
    )


def _outcomes(
    pairs: ScoredPairs, hierarchy: Hierarchy, calibration: Calibration
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each pair's best predicate and its parent: the (P,) chances, then which are right."""
    best, scored = pairs.scores.argmax(1), pairs.scores.any(1)
    fine, parent = np.where(scored, calibration.chances(pairs.scores, best, hierarchy), -np.inf)
    return fine, parent, *right_answers(pairs.truth, best, hierarchy)


def _lowest_threshold(
    fine: np.ndarray,
    parent: np.ndarray,
    fine_right: np.ndarray,
    parent_right: np.ndarray,
    precision: float,
) -> float:
    thresholds = np.unique(parent[np.isfinite(parent)])

    def reaching(chances: np.ndarray) -> np.ndarray:  # (T,)
        return len(chances) - np.searchsorted(np.sort(chances), thresholds)

    right = reaching(parent[parent_right]) - reaching(fine[parent_right & ~fine_right])
    return float(thresholds[right / reaching(parent) >= precision].min(initial=np.inf))
