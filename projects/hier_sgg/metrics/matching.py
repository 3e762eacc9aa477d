"""The matching core: which listed triplets hit which true relations, for a batch of images."""

from typing import NamedTuple

import numpy as np

from hier_sgg.structures import box_iou, enclosing_boxes

from .arrays import join, ranges, run_places, run_starts
from .instances import instance_overlaps
from .protocols import Match
from .ranking import Batch, Ranking
from .truth import GroundTruth

NO_BOX, WRONG_CLASS, FOUND = range(3)


class Links(NamedTuple):
    """Pairs of a listed triplet and a true relation that agree, in the lists' order.

    Attributes:
        triplets: indices into the ranked lists of the batch.
        rows: indices into the ground truth's relations.
    """

    triplets: np.ndarray
    rows: np.ndarray


class Matcher:
    """Compares a batch with the ground truth of `images`, a (B,) array of its image indices.

    Attributes:
        labels, predicates: the batch's, as `GroundTruth.translate` numbers them.
    """

    def __init__(self, truth: GroundTruth, batch: Batch, images: np.ndarray) -> None:
        self.truth, self.batch, self.images = truth, batch, images
        _, labels, predicates, self._own_parents = truth.translate(batch.vocabulary)
        self.labels = labels[batch.labels]
        self.predicates = np.append(predicates, np.full(len(batch.stepped), -1))[batch.predicates]
        self._lists: dict[Ranking, tuple[np.ndarray, np.ndarray]] = {}
        self._overlaps: dict[str, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}
        self._rows, self._slots = _spans(truth.row_offsets, images)

    def ranked(self, ranking: Ranking) -> tuple[np.ndarray, np.ndarray]:
        """`Batch.rank`, computed once for all the matches that share a ranking."""
        if ranking not in self._lists:
            self._lists[ranking] = self.batch.rank(ranking)
        return self._lists[ranking]

    def hits(self, match: Match) -> Links:
        """For each true relation that is hit, the first triplet that hits it."""
        triplets, rows, overlaps = self._links(match)
        if not match.one_to_one:
            rows, first = np.unique(rows, return_index=True)
            return Links(triplets[first], rows)
        # Going down the list, each triplet claims the free relation that it overlaps most.
        order = np.lexsort((-overlaps, triplets))
        claims: dict[int, int] = {}
        served = -1
        for triplet, row in zip(triplets[order].tolist(), rows[order].tolist(), strict=True):
            if triplet != served and row not in claims:
                claims[row] = served = triplet
        return Links(np.fromiter(claims.values(), np.int64), np.fromiter(claims, np.int64))

    def true_positives(self, match: Match) -> np.ndarray:
        """(L,) bool. A triplet may claim only the relation that it overlaps most, if it is free."""
        triplets, rows, overlaps = self._links(match)
        order = np.lexsort((-overlaps, triplets))
        best = order[run_starts(triplets[order])]
        correct = np.zeros(len(self.ranked(match.ranking)[0]), bool)
        correct[triplets[best][np.unique(rows[best], return_index=True)[1]]] = True
        return correct

    def found_objects(self, match: Match) -> tuple[np.ndarray, np.ndarray]:
        """The images' true objects, and for each NO_BOX, WRONG_CLASS or FOUND."""
        objects, slots = _spans(self.truth.object_offsets, self.images)
        if match.instances:
            guess, true, _ = self._close_instances(match)
            true = join(true, objects)[1]
        else:
            guess, true = self._neighbours(self.truth.boxes[objects], slots, match.iou)
            overlaps = box_iou(self.batch.boxes[guess], self.truth.boxes[objects[true]])
            close = _reaches(overlaps, match)
            guess, true = guess[close], true[close]
        found = np.full(len(objects), NO_BOX, np.int8)
        found[true] = WRONG_CLASS
        found[true[self.labels[guess] == self.truth.labels[objects[true]]]] = FOUND
        return objects, found

    def _neighbours(
        self, true_boxes: np.ndarray, slots: np.ndarray, iou: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The pairs of a predicted box and one of `true_boxes` whose edges allow that IoU.

        No edge can be further from the true one than the true side times 1 / IoU − 1.
        """
        true_edges, edges = true_boxes.T.astype(np.float64, order="C"), self.batch.boxes.T.copy()
        reach = (true_edges[2:] - true_edges[:2]) * (1.001 / iou - 1)  # With room for rounding.
        # Complex numbers sort by their real part first: by image, then by left edge.
        order = np.argsort(keys := self.batch.owners + 1j * edges[0])
        starts = keys[order].searchsorted(slots + 1j * (true_edges[0] - reach[0]), "left")
        ends = keys[order].searchsorted(slots + 1j * (true_edges[0] + reach[0]), "right")
        guess, true = (
            order[ranges(starts, ends - starts)],
            np.arange(len(slots)).repeat(ends - starts),
        )
        for edge in (1, 3, 2):
            near = np.abs(edges[edge].take(guess) - true_edges[edge].take(true)) <= reach[
                edge % 2
            ].take(true)
            guess, true = guess[near], true[near]
        return guess, true

    def _links(self, match: Match) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Join the lists with the true relations on image and labels, then compare the boxes."""
        truth, batch = self.truth, self.batch
        listed, _ = self.ranked(match.ranking)
        counted = truth.counted(match.ground_truth)[self._rows]
        rows = self._rows[counted]
        ends = batch.subjects[listed], batch.objects[listed]
        true_ends = truth.subjects[rows], truth.objects[rows]

        columns = []
        if match.instances:
            identities = self._identities(match)
            for end, true_end in zip(ends, true_ends, strict=True):
                # Numbered within their image, so that the keys stay small.
                own = identities[end] - truth.object_offsets[self.images[batch.images[listed]]]
                columns.append((own.clip(-1), true_end - truth.object_offsets[truth.images[rows]]))
        elif match.classes:
            for end, true_end in zip(ends, true_ends, strict=True):
                columns.append((self.labels[end], truth.labels[true_end]))
        if match.predicate == "fine":
            columns.append((self.predicates[listed], truth.predicates[rows]))
        elif match.predicate == "parent":
            columns.append((self._parents()[listed], truth.parent_index[truth.predicates[rows]]))
        keys, true_keys = batch.images[listed], self._slots[counted]
        for column, true_column in columns:
            base = max(column.max(initial=0), true_column.max(initial=0)) + 3  # Room for -2, -1.
            keys, true_keys = keys * base + column, true_keys * base + true_column
        triplets, which = join(keys, true_keys)

        if match.instances:
            allowed = self._within_pair_limit(listed, identities, match.ranking)[triplets]
            return triplets[allowed], rows[which[allowed]], np.ones(allowed.sum())
        boxes = [batch.boxes[end[triplets]] for end in ends]
        true_boxes = [truth.boxes[end[which]] for end in true_ends]
        if match.boxes == "enclosing":
            overlaps = box_iou(enclosing_boxes(*boxes), enclosing_boxes(*true_boxes))
        else:
            overlaps = box_iou(np.stack(boxes), np.stack(true_boxes)).min(axis=0)
        close = _reaches(overlaps, match)
        return triplets[close], rows[which[close]], overlaps[close]

    def _close_instances(self, match: Match) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Those of `instance_overlaps` that reach the IoU."""
        assert match.instances is not None
        if match.instances not in self._overlaps:
            self._overlaps[match.instances] = instance_overlaps(
                self.truth, self.batch, self.images, match.instances
            )
        guess, true, overlaps = self._overlaps[match.instances]
        close = _reaches(overlaps, match)
        return guess[close], true[close], overlaps[close]

    def _identities(self, match: Match) -> np.ndarray:
        """(N,) the true object of its class that each predicted one overlaps most, or -1."""
        guess, true, overlaps = self._close_instances(match)
        same = np.flatnonzero(self.labels[guess] == self.truth.labels[true])
        order = same[np.lexsort((-overlaps[same], guess[same]))]
        best = order[run_starts(guess[order])]
        identities = np.full(len(self.labels), -1)
        identities[guess[best]] = true[best]
        return identities

    def _within_pair_limit(
        self, listed: np.ndarray, identities: np.ndarray, ranking: Ranking
    ) -> np.ndarray:
        """(L,) bool. Copies of an object share its pairs' predicates: those past the limit keep
        their places in the list, and hit nothing."""
        if ranking.predicates_per_pair is None:
            return np.ones(len(listed), bool)
        subjects, objects = (
            identities[self.batch.subjects[listed]],
            identities[self.batch.objects[listed]],
        )
        pairs = subjects * (len(self.truth.labels) + 1) + objects
        order = np.argsort(pairs, kind="stable")
        allowed = np.empty(len(listed), bool)
        allowed[order] = run_places(pairs[order]) < ranking.predicates_per_pair
        return allowed

    def _parents(self) -> np.ndarray:
        """(R,) each predicted relation's index in the ground truth's parents, or -1."""
        stepped = self.truth.parent_indices(self.batch.stepped)
        return np.append(self._own_parents, stepped)[self.batch.predicates]


def _reaches(overlaps: np.ndarray, match: Match) -> np.ndarray:
    return overlaps > match.iou if match.strict_iou else overlaps >= match.iou


def _spans(offsets: np.ndarray, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The entries that these images own, and for each its image's position in `images`."""
    counts = offsets[images + 1] - offsets[images]
    return ranges(offsets[images], counts), np.repeat(np.arange(len(images)), counts)
