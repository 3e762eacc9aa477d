"""Measuring what stepping back gives on annotated pairs. Shape letters: P pairs, K predicates."""

from dataclasses import dataclass

import numpy as np

from .confidence import Calibration, right_answers
from .tree import Hierarchy


@dataclass(frozen=True, eq=False)
class ScoredPairs:
    """A model's (P, K) `scores` for annotated pairs, the bool `truth`, and their (P,) `images`."""

    scores: np.ndarray
    truth: np.ndarray
    images: np.ndarray | None = None


@dataclass(frozen=True)
class Answers:
    """What stepping back gives on one set of pairs.

    Attributes:
        answered: how many pairs got a predicate or a parent.
        fine: how many of them got a predicate.
        precision: the share of the answers that are right; NaN if there are none.
        bits: the information in the right answers, per annotated pair. An answer that would be
            right for a share f of all pairs is worth -log2(f), so vague parents earn little.
    """

    answered: int
    fine: int
    precision: float
    bits: float


def measure_answers(
    validation: ScoredPairs, test: ScoredPairs, hierarchy: Hierarchy, precision: float = 0.85
) -> Answers:
    """Calibrate on `validation`, as training does, and ask for `precision` on `test`.

    For fine predicates alone, pass a hierarchy in which each predicate is its own parent.
    """
    calibration = Calibration.fit(validation.scores, validation.truth, hierarchy, validation.images)
    return count_answers(test, hierarchy, calibration, precision)


def count_answers(
    pairs: ScoredPairs, hierarchy: Hierarchy, calibration: Calibration, confidence: float
) -> Answers:
    """What `step_back` answers, for the pairs that were scored and have a known predicate."""
    best, usable = pairs.scores.argmax(1), pairs.scores.any(1) & pairs.truth.any(1)
    is_fine, answered = usable & np.array(
        calibration.decide(pairs.scores, best, hierarchy, confidence)
    )
    right = answered & np.where(is_fine, *right_answers(pairs.truth, best, hierarchy))

    parent_shares = (hierarchy.parent_probabilities(pairs.truth) > 0).mean(0)
    fine_shares = pairs.truth.mean(0)
    share = np.where(is_fine, fine_shares[best], parent_shares[hierarchy.parent_index[best]])
    return Answers(
        answered=int(answered.sum()),
        fine=int(is_fine.sum()),
        precision=float(right[answered].mean()) if answered.any() else np.nan,
        bits=float(np.log2(1 / share[right]).sum() / len(best)),
    )
