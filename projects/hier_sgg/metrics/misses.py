"""Why true relations were missed. The result must come from `Scorer(..., diagnose=True)`."""

import numpy as np

from .matching import FOUND, NO_BOX, WRONG_CLASS
from .result import Result

OUTCOMES = {
    "hit": "in the list",
    "predicate": "the pair is listed with another predicate",
    "pair": "both objects were found, but the pair is not listed",
    "class": "both boxes were found, but one has the wrong class",
    "box": "no box matches the subject, or none the object",
    "trimmed": "the pair is not in the trimmed list; the full list may have it",
    "image": "the image has no prediction",
}
_RARE = ("trimmed", "image")  # They say nothing of the model, and are left out where they are 0.


def outcomes(
    hit: np.ndarray,
    listed: np.ndarray,
    worse_end: np.ndarray,
    trimmed: np.ndarray | bool,
    predicted: np.ndarray | bool,
) -> np.ndarray:
    """(R,) each true relation's index in `OUTCOMES`, from arrays that broadcast to (R,).

    Args:
        listed: whether its pair is in the list, with any predicate.
        worse_end: how well the worse of its two objects was found, as `Matcher.found_objects` says.
        trimmed, predicted: whether its image's prediction is trimmed, and whether there is one.
    """
    first_that_applies = {
        "hit": hit,
        "predicate": listed,
        "image": np.logical_not(predicted),
        "trimmed": np.asarray(trimmed),
        "pair": worse_end == FOUND,
        "class": worse_end == WRONG_CLASS,
        "box": worse_end == NO_BOX,
    }
    indices = [list(OUTCOMES).index(name) for name in first_that_applies]
    return np.select(list(first_that_applies.values()), indices)


def count_outcomes(result: Result, k: int) -> dict[str, int]:
    """How many of the relations that count had each of `OUTCOMES` in the main list's top `k`."""
    truth, tally, match = result.truth, result.tally, result.main.match
    found = tally.found[match.loosely("any")]
    each = outcomes(
        tally.places[match] < k,
        tally.places[match.loosely("any")] < k,
        np.minimum(found[truth.subjects], found[truth.objects]),
        tally.trimmed[truth.images],
        (tally.seen & ~tally.unreadable)[truth.images],
    )
    counts = np.bincount(each[result.rows], minlength=len(OUTCOMES)).tolist()
    return {name: n for name, n in zip(OUTCOMES, counts, strict=True) if n or name not in _RARE}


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
