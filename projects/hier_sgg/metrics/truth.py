"""A test set as flat arrays, and what the training set and a hierarchy say about it."""

import logging
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from hier_sgg.annotations import Dataset
from hier_sgg.annotations.fit import same_shape
from hier_sgg.annotations.panoptic import with_masks
from hier_sgg.errors import InputError
from hier_sgg.hierarchy import Hierarchy
from hier_sgg.structures import SceneGraph, Vocabulary, box_iou
from hier_sgg.words import Aliases

from .arrays import run_starts
from .names import TrueNames
from .nearest import close_pairs
from .ranking import joined_masks

logger = logging.getLogger(__name__)

GIVEN_IOU = 0.9  # A given box may come back rounded or rescaled, but not moved.
# Labels that are no class of the ground truth's. An object without a name matches only another.
NO_NAME, OTHER_CLASS = -1, -2


class _Translation(NamedTuple):
    """The ground truth's indices for the names of another vocabulary.

    Attributes:
        labels: for each class, or OTHER_CLASS; then NO_NAME, which a label of -1 picks.
        predicates, parents: for each predicate, or -1.
    """

    vocabulary: Vocabulary
    labels: np.ndarray
    predicates: np.ndarray
    parents: np.ndarray


class GroundTruth:
    """The I images, N objects and R relations ("rows") that predictions are scored against.

    Attributes:
        vocabulary: the data set's, with the names merged that aliases make one.
        names: each image's (file name, frame). `sizes` has its (width, height), or None.
        object_offsets, row_offsets: (I+1,) image i owns `offsets[i]:offsets[i + 1]`.
        boxes, labels: the N objects.
        images, subjects, objects, predicates: the R rows, with indices into all N objects.
        zero_shot: (R,) bool, whether the row's three labels are new; None if that is not known.
        frequencies: (K,) relations of each predicate in training, or else in the test set.
        parents, parent_index: as in `Hierarchy`; empty without one.
    """

    labels: np.ndarray
    subjects: np.ndarray
    objects: np.ndarray
    predicates: np.ndarray
    object_offsets: np.ndarray
    row_offsets: np.ndarray

    def __init__(
        self,
        dataset: Dataset,
        *,
        train: Dataset | None = None,
        zero_shot: Iterable[tuple[str, str, str]] | None = None,
        hierarchy: Hierarchy | None = None,
        aliases: Aliases | None = None,
    ) -> None:
        """
        Args:
            zero_shot: (subject, predicate, object) names. They override what `train` says.
            aliases: groups of names that mean the same. With them, even with none, grammar and
                letter case do not count either. By default, names must be equal.
        """
        self._names, self.exact_names = TrueNames(dataset.vocabulary, aliases), aliases is None
        self.vocabulary = self._names.vocabulary
        self._dataset = dataset
        self._read(dataset)
        if (self.predicates < 0).any():
            raise InputError(
                'the ground truth has relations of "level": "parent", as only predictions do'
            )
        self._counted: dict[str, np.ndarray] = {}
        self._translation: _Translation | None = None
        labels, predicates = self._indices(
            dataset.vocabulary.objects, dataset.vocabulary.predicates
        )
        self.labels, self.predicates = labels[self.labels], predicates[self.predicates]

        width = len(self.vocabulary.predicates)
        self.zero_shot: np.ndarray | None = None
        self.frequencies = np.bincount(self.predicates, minlength=width)
        self.frequencies_from = "the ground truth"
        if train is not None:
            seen = train.triplets()
            seen = seen[seen[:, 2] >= 0]
            labels, predicates = self._indices(
                train.vocabulary.objects, train.vocabulary.predicates
            )
            predicates = predicates[seen[:, 2]]
            self.zero_shot = ~self._among(labels[seen[:, 0]], predicates, labels[seen[:, 1]])
            self.frequencies = np.bincount(predicates[predicates >= 0], minlength=width)
            self.frequencies_from = "the training set"
        if zero_shot is not None:
            listed = np.array(list(zero_shot), object).reshape(-1, 3)
            labels, predicates = self._indices([*listed[:, 0], *listed[:, 2]], list(listed[:, 1]))
            subjects, objects = labels[:-1].reshape(2, -1)
            self.zero_shot = self._among(subjects, predicates, objects)
            strange = set(listed[np.column_stack([subjects, predicates, objects]) < 0])
            if strange:
                logger.warning(
                    f"warning: the ground truth lacks {len(strange)} of the names in the zero-shot "
                    f"list, such as {min(strange)!r}"
                )

        self._hierarchy = hierarchy
        self.parents: tuple[str, ...] = ()
        self.parent_index = np.zeros(0, np.int64)
        if hierarchy is not None:
            self._adopt(hierarchy)

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def masks(self) -> np.ndarray:
        """(N,) each object's RLE, or None."""
        return joined_masks(list(with_masks(self._dataset, required=True)))

    def translate(self, vocabulary: Vocabulary) -> _Translation:
        """A predicate has its parent whether or not the ground truth uses the predicate."""
        if self._translation is None or self._translation.vocabulary is not vocabulary:
            labels, predicates = self._indices(vocabulary.objects, vocabulary.predicates)
            names = self._names.rename(vocabulary.predicates, "predicates")
            parents = self.parent_indices(map(self.parent_of, names))
            self._translation = _Translation(vocabulary, labels, predicates, parents)
        return self._translation

    def parent_of(self, predicate: str) -> str:
        """A predicate that the hierarchy lacks is its own parent."""
        return (self._hierarchy and self._hierarchy.parent_of(predicate)) or predicate

    def parent_indices(self, names: Iterable[str]) -> np.ndarray:
        """Each name's index in `parents`, or -1."""
        index = {name: g for g, name in enumerate(self.parents)}
        return np.array([index.get(name, -1) for name in names], np.int64)

    def counted(self, rule: str) -> np.ndarray:
        """(R,) bool, the rows that count under a protocol's `ground_truth` rule."""
        if rule not in self._counted:
            keys = self.subjects * len(self.labels) + self.objects
            if rule == "distinct":
                keys = np.unique(keys, return_inverse=True)[1] * len(self.frequencies)
                keys += self.predicates
            mask = np.full(len(keys), rule == "all")
            order = np.argsort(keys, kind="stable")[::-1]
            mask[order[run_starts(keys[order])]] = True
            self._counted[rule] = mask
        return self._counted[rule]

    def in_true_size(self, image: int, graph: SceneGraph) -> SceneGraph:
        """A prediction that was made on a resized photo, in the ground truth's pixels."""
        size, true_size = graph.size, self.sizes[image]
        if size is None or true_size is None or size == true_size:
            return graph
        if not same_shape(size, true_size):
            raise InputError(
                f"{graph.file_name!r} is {size[0]}×{size[1]} in the prediction and "
                f"{true_size[0]}×{true_size[1]} in the ground truth, which is another shape"
            )
        return graph.resized(size, true_size)

    def given_objects(self, image: int, graph: SceneGraph) -> np.ndarray:
        """For each of the graph's objects, which of the image's given boxes it is, or -1."""
        span = slice(*self.object_offsets[image : image + 2])
        boxes = self.boxes[span]
        if boxes.shape == graph.boxes.shape and (
            np.array_equal(boxes, graph.boxes) or (box_iou(boxes, graph.boxes) >= GIVEN_IOU).all()
        ):
            return np.arange(len(boxes))
        rows, columns, overlaps = close_pairs(graph.boxes, boxes)
        labels = self.translate(graph.vocabulary).labels[graph.labels]
        merits = overlaps + 1e-7 * (labels[rows] == self.labels[span][columns])
        close = np.flatnonzero(overlaps >= GIVEN_IOU)
        close = close[np.lexsort((columns[close], rows[close]))]
        given, uses = np.full(len(labels), -1), np.zeros(len(boxes))
        for rivals in np.split(close, np.flatnonzero(run_starts(rows[close])))[1:]:
            # Among equal boxes, one of the same class comes first, then one that is not yet taken.
            best = rivals[np.argmax(merits[rivals] - 1e-13 * uses[columns[rivals]])]
            given[rows[best]] = columns[best]
            uses[columns[best]] += 1
        return given

    def annotated(self, image: int, given: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        """Which (P, 2) `pairs` of predicted objects have a row. `given` is `given_objects`."""
        first, last = self.object_offsets[image : image + 2]
        rows = slice(*self.row_offsets[image : image + 2])
        base = last - first + 1  # So that a pair with an end of -1 has no other pair's key.
        related = np.sort((self.subjects[rows] - first) * base + self.objects[rows] - first)
        keys = given[pairs[:, 0]] * base + given[pairs[:, 1]]
        return related.searchsorted(keys, "right") > related.searchsorted(keys)

    def _indices(
        self, objects: Sequence[str], predicates: Sequence[str]
    ) -> tuple[np.ndarray, np.ndarray]:
        """`_Translation`'s `labels` and `predicates` for these names."""
        classes, own = self.vocabulary.object_index, self.vocabulary.predicate_index
        labels = [classes.get(x, OTHER_CLASS) for x in self._names.rename(objects, "objects")]
        indices = [own.get(x, -1) for x in self._names.rename(predicates, "predicates")]
        return np.array([*labels, NO_NAME]), np.array(indices, np.int64)

    def _among(self, *triplets: np.ndarray) -> np.ndarray:
        """(R,) bool, the rows whose labels are among these subjects, predicates and objects."""
        own = self.labels[self.subjects], self.predicates, self.labels[self.objects]
        classes, width = len(self.vocabulary.objects) + 2, len(self.vocabulary.predicates) + 1
        own_keys, keys = ((s * classes + o) * width + p for s, p, o in (own, triplets))
        return np.isin(own_keys, keys)

    def _read(self, dataset: Dataset) -> None:
        self.names: list[tuple[str, int | None]] = []
        self.sizes: list[tuple[int, int] | None] = []
        empty = SceneGraph.build(self.vocabulary, "")
        columns = {
            name: [getattr(empty, name)] for name in ("boxes", "labels", "pairs", "predicates")
        }
        objects, rows = [0], [0]
        graphs = iter(dataset)
        while chunk := list(islice(graphs, 1024)):
            self.names += [(graph.file_name, graph.frame) for graph in chunk]
            self.sizes += [graph.size for graph in chunk]
            objects += [len(graph.labels) for graph in chunk]
            rows += [len(graph.predicates) for graph in chunk]
            for name, parts in columns.items():
                parts.append(np.concatenate([getattr(graph, name) for graph in chunk]))
        self.boxes, self.labels, pairs, self.predicates = map(np.concatenate, columns.values())
        self.object_offsets, self.row_offsets = np.cumsum(objects), np.cumsum(rows)
        self.images = np.repeat(np.arange(len(self)), rows[1:])
        self.subjects, self.objects = pairs.T + self.object_offsets[self.images]

    def _adopt(self, hierarchy: Hierarchy) -> None:
        names = self.vocabulary.predicates
        if orphans := [name for name in names if hierarchy.parent_of(name) is None]:
            if len(orphans) == len(names):
                raise InputError(
                    f"the hierarchy has none of the ground truth's predicates ({orphans[0]!r}, …)"
                )
            logger.warning(
                f"warning: the hierarchy lacks {len(orphans)} of the ground truth's predicates, "
                f"such as {orphans[0]!r}. Each is taken as its own parent."
            )
        own = list(map(self.parent_of, names))
        self.parents = tuple(dict.fromkeys([*hierarchy.parents, *own]))
        self.parent_index = self.parent_indices(own)
