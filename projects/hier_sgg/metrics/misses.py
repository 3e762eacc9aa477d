"""Why true relations were missed. The result must come from `Scorer(..., diagnose=True)`."""

import numpy as np

from .matching import FOUND, NO_BOX
from .result import Result

# A relation is put under the first of these that applies.
OUTCOMES = {
    "hit": "in the list",
    "predicate": "the pair is listed with another predicate",
    "pair": "both objects were found, but the pair is not listed",
    "class": "both boxes were found, but one has the wrong class",
    "box": "no box matches the subject, or none the object",
}


def count_outcomes(result: Result, k: int) -> dict[str, int]:
    """How many of the relations that count had each of `OUTCOMES` in the main list's top `k`."""
    truth, tally, match = result.truth, result.tally, result.main.match
    found = tally.found[match.loosely("any")]
    worse_end = np.minimum(found[truth.subjects], found[truth.objects])
    listed = tally.places[match.loosely("any")] < k
    tests = [tally.places[match] < k, listed, worse_end == FOUND, worse_end != NO_BOX]
    outcomes = np.select(tests, range(4), default=4)[result.rows]
    return dict(zip(OUTCOMES, np.bincount(outcomes, minlength=5).tolist(), strict=True))


def confusion_matrix(result: Result, k: int, predicates: np.ndarray) -> np.ndarray:
    """(M, M+1) counts of true by predicted predicate, where the pair is in the top `k`.

    A hit lies on the diagonal. A miss goes to its pair's best-ranked predicate, or to the last
    column if that is not one of the M `predicates`.
    """
    truth, tally, match = result.truth, result.tally, result.main.match
    said = np.where(tally.places[match] < k, truth.predicates, tally.said[match.loosely("any")])
    rows = result.rows & (tally.places[match.loosely("any")] < k)
    size = len(predicates)
    position = np.full(len(truth.vocabulary.predicates) + 1, size)  # The spare entry is for -1.
    position[predicates] = np.arange(size)
    matrix = np.zeros((size + 1, size + 1), np.int64)
    np.add.at(matrix, (position[truth.predicates[rows]], position[said[rows]]), 1)
    return matrix[:size]
