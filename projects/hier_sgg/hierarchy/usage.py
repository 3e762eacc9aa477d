"""The `usage` method: group predicates by what they say and by the pairs they are used for.

Shape letters: K predicates, R annotated relations, B bins of a histogram.
"""

from collections.abc import Sequence

import numpy as np

from hier_sgg.annotations import Dataset
from hier_sgg.errors import InputError
from hier_sgg.words import plain_name

from .kmeans import kmeans_groups
from .lexicon import sense_of

# Beside 1 for geometry and 1 for classes. Chosen on validation data of VRD and Visual Genome.
_MEANING_WEIGHT = 0.5

_PRIOR_PAIRS = 10  # A predicate with this many pairs owes half of its histograms to its kind.


def usage_groups(
    predicates: Sequence[str], count: int, dataset: Dataset, seed: int
) -> list[list[str]]:
    """At most `count` groups, by k-means over meanings and histograms of annotated pairs.

    Points hold the square roots of the histograms, so that distances are Hellinger's. A rare
    predicate's histograms lean on those of its kind.
    """
    used, boxes, labels = _annotated_pairs(predicates, dataset)
    senses = [sense_of(name) for name in predicates]
    kinds = _one_hot([sense.kind for sense in senses])

    def profile(bins: np.ndarray) -> np.ndarray:  # (R,) -> (K, B)
        bins = np.unique(bins, return_inverse=True)[1]
        counts = np.zeros((len(predicates), bins.max() + 1))
        np.add.at(counts, (used, bins), 1)
        of_kind = kinds @ (kinds.T @ counts) + _shares(counts.sum(0))
        return np.sqrt(_shares(counts + _PRIOR_PAIRS * _shares(of_kind)))

    blocks = [
        (1.0, [profile(bins) for bins in _layouts(boxes[:, 0], boxes[:, 1])]),
        (1.0, [profile(bins) for bins in labels.T]),
        (_MEANING_WEIGHT, [kinds, _one_hot([sense.family for sense in senses])]),
    ]
    points = np.hstack([weight * np.hstack(parts) / len(parts) ** 0.5 for weight, parts in blocks])
    return kmeans_groups(predicates, points, count, seed)


def _annotated_pairs(
    predicates: Sequence[str], dataset: Dataset
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(R,) indices into `predicates`, (R, 2, 4) boxes and (R, 2) classes, subject first."""
    index = {plain_name(name): k for k, name in enumerate(predicates)}
    rows = np.array(
        [index.get(plain_name(name), -1) for name in dataset.vocabulary.predicates], int
    )
    triplets = dataset.triplets()
    used = rows[triplets[:, 2]]
    known = (used >= 0) & (triplets[:, 2] >= 0)
    if not known.any():
        raise InputError("the usage method needs annotated relations, and the data set has none")
    return used[known], dataset.triplet_boxes()[known], triplets[known, :2]


def _layouts(subjects: np.ndarray, objects: np.ndarray) -> list[np.ndarray]:
    """Three (R,) binnings of how (R, 4) boxes lie: vertically, horizontally, and in overlap.

    Along an axis, the bin tells where each of the subject's two edges is: before the object, in
    its first or second half, or past it.
    """
    size, other = (np.maximum(b[:, 2:] - b[:, :2], 1e-6) for b in (objects, subjects))
    edges = (subjects.reshape(-1, 2, 2) - objects[:, None, :2]) / size[:, None]  # (R, edge, axis)
    zones = np.digitize(edges, [0, 0.5, 1])
    horizontal, vertical = (4 * zones[:, 0] + zones[:, 1]).T

    overlap = (np.diff(edges.clip(0, 1), axis=1)[:, 0] * size).prod(1)
    of_subject, of_object = (
        np.digitize(overlap / s.prod(1), [0.01, 0.4, 0.8]) for s in (other, size)
    )
    return [vertical, horizontal, 4 * of_subject + of_object]


def _shares(counts: np.ndarray) -> np.ndarray:
    return counts / counts.sum(-1, keepdims=True)


def _one_hot(values: list[str]) -> np.ndarray:
    return (np.array(values)[:, None] == np.unique(values)).astype(np.float64)
