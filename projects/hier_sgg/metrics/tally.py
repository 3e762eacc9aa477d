"""What is remembered of the images that were scored."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from .detection import DETECTION
from .protocols import Match
from .truth import GroundTruth

MISSED = np.iinfo(np.int32).max
RETRIEVED = np.dtype([("image", "i4"), ("predicate", "i4"), ("score", "f4"), ("correct", "?")])


class Tally:
    """A few numbers per true relation. They do not depend on the order of the images.

    Attributes:
        seen, answered: (I,) bool, the images that were scored, and that had predicted relations.
        trimmed: (I,) bool, the images whose prediction is less than the full ranked list.
        unreadable: (I,) bool, the images whose photo the model could not be shown.
        places: for each match, (R,) the place of the first triplet that hits the row, or MISSED.
        said: for a match of any predicate, (R,) that triplet's predicate; -1 if it is unknown.
        found: for the same matches, (N,) how well each true object was detected.
        retrieved: for a match behind an average precision, `RETRIEVED` records of all its lists.
        detections: `DETECTION` records, if box AP is wanted.
        oddities: how often each (kind, name) of questionable input was met.
    """

    def __init__(
        self,
        truth: GroundTruth,
        matches: Iterable[Match],
        diagnoses: Iterable[Match],
        precisions: Iterable[Match],
    ) -> None:
        rows = len(truth.predicates)
        self.seen, self.answered = np.zeros(len(truth), bool), np.zeros(len(truth), bool)
        self.trimmed, self.unreadable = np.zeros(len(truth), bool), np.zeros(len(truth), bool)
        self.places = {match: np.full(rows, MISSED, np.int32) for match in matches}
        self.said = {match: np.full(rows, -1, np.int32) for match in diagnoses}
        self.found = {match: np.zeros(len(truth.labels), np.int8) for match in self.said}
        self.retrieved = {match: [np.zeros(0, RETRIEVED)] for match in precisions}
        self.detections = [np.zeros(0, DETECTION)]
        self.oddities: Counter[tuple[str, str]] = Counter()

    def merge(self, other: "Tally", truth: GroundTruth) -> None:
        """Take over the images that only `other` has seen. Samplers may pad with repeats."""
        new = other.seen & ~self.seen
        rows, objects = new[truth.images], np.repeat(new, np.diff(truth.object_offsets))
        for own, others, mask in (
            (self.places, other.places, rows),
            (self.said, other.said, rows),
            (self.found, other.found, objects),
        ):
            for match, values in own.items():
                values[mask] = others[match][mask]
        for match, parts in self.retrieved.items():
            parts += [part[new[part["image"]]] for part in other.retrieved[match]]
        self.detections += [part[new[part["image"]]] for part in other.detections]
        self.seen |= new
        self.answered |= new & other.answered
        self.trimmed |= new & other.trimmed
        self.unreadable |= new & other.unreadable
        self.oddities += other.oddities
