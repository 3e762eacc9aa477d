"""Stepping back to the parent where a model is unsure of the predicate.

Probabilities here are given that the pair is related. An answer is right if it is, or is the
parent of, a predicate annotated on that pair. Shape letters: P pairs, K predicates, R relations.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from hier_sgg.errors import InputError
from hier_sgg.structures import Candidates, SceneGraph

from .thresholds import STEPS, Outcomes, find_thresholds
from .tree import Hierarchy, pair_scores

_PRIOR_STRENGTH = 2.0  # The precision of a Gaussian prior on slope and bias, centred on (1, 0).
_EPSILON = 1e-4


@dataclass(frozen=True)
class Calibration:
    """Maps a model's probabilities to the chance of being right, and a precision to thresholds.

    Each level has a line in log-odds (Platt scaling). Four numbers, drawn towards the identity,
    can be fitted on a few hundred pairs, and they never reorder a level's answers.

    Attributes:
        pairs: how many annotated pairs it was fitted on.
        thresholds: those of `find_thresholds`. Without any, each answer needs the chance that is
            asked for, which gives fewer and surer answers.
    """

    fine_slope: float = 1.0
    fine_bias: float = 0.0
    parent_slope: float = 1.0
    parent_bias: float = 0.0
    pairs: int = 0
    thresholds: tuple[tuple[float, float], ...] = ()

    def __post_init__(self) -> None:  # JSON gives lists.
        thresholds = tuple((float(fine), float(parent)) for fine, parent in self.thresholds)
        object.__setattr__(self, "thresholds", thresholds)

    @classmethod
    def fit(
        cls,
        scores: np.ndarray,
        truth: np.ndarray,
        hierarchy: Hierarchy,
        images: np.ndarray | None = None,
    ) -> "Calibration":
        """Fit on annotated validation pairs.

        Args:
            scores: (P, K) predicate probabilities, without background. Rows need not sum to 1.
            truth: (P, K) bool, the predicates annotated on each pair.
            images: (P,) the number of each pair's image. By default, no two share one.
        """
        usable = truth.any(1) & (scores.sum(1) > 0)  # NaN fails this too.
        if not usable.any():
            return cls()
        images = np.flatnonzero(usable) if images is None else images[usable]
        scores, truth = scores[usable], truth[usable]
        best = scores.argmax(1)
        fine, parent = _given_related(scores, best, hierarchy)
        fine_right, parent_right = right_answers(truth, best, hierarchy)
        lines = cls(*_fit_line(fine, fine_right), *_fit_line(parent, parent_right), len(scores))
        outcomes = Outcomes(*lines.chances(scores, best, hierarchy), fine_right, parent_right)
        return replace(lines, thresholds=find_thresholds(outcomes, images))

    @property
    def highest_confidence(self) -> float:
        """Above this precision, which validation could not show, nothing is answered."""
        return (len(self.thresholds) - 1) / STEPS if self.thresholds else 1.0

    def decide(
        self, scores: np.ndarray, predicates: np.ndarray, hierarchy: Hierarchy, confidence: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """(P,) bool: where `predicates` are kept, and where they or their parents are."""
        if not 0 <= confidence <= 1:
            raise InputError(f"the confidence must be between 0 and 1, not {confidence}")
        fine, parent = self.chances(scores, predicates, hierarchy)
        if not self.thresholds:
            return fine >= confidence, parent >= confidence
        step = math.ceil(round(confidence * STEPS, 6))
        least = self.thresholds[step] if step < len(self.thresholds) else (math.inf, math.inf)
        is_answered = parent >= least[1]
        is_fine = (fine >= least[0]) | (is_answered & _is_only_child(predicates, hierarchy))
        return is_fine, is_answered

    def chances(
        self, scores: np.ndarray, predicates: np.ndarray, hierarchy: Hierarchy
    ) -> tuple[np.ndarray, np.ndarray]:
        """From (P, K) scores, the (P,) chances that `predicates`, and their parents, are right."""
        fine, parent = _given_related(scores, predicates, hierarchy)
        fine = _sigmoid(self.fine_slope * _logit(fine) + self.fine_bias)
        parent = _sigmoid(self.parent_slope * _logit(parent) + self.parent_bias)
        # A parent is right whenever its child is, and only then if it has no other.
        return fine, np.where(_is_only_child(predicates, hierarchy), fine, np.maximum(parent, fine))


def step_back(
    graph: SceneGraph,
    candidates: Candidates,
    hierarchy: Hierarchy,
    calibration: Calibration,
    confidence: float,
) -> SceneGraph:
    """Keep each relation, replace it by its parent, or drop it.

    Args:
        graph: ranked from `candidates`, with each pair's likeliest predicate.
        confidence: the share of the answers that are to be right, from 0 to 1.

    Returns:
        A ranked graph with parents. A relation that stepped back has predicate -1 and its parent's
        probability as its score. Scores stay the model's own, so they still allow for the pair
        being unrelated.
    """
    graph = hierarchy.add_parents(graph, candidates)
    assert graph.parent_scores is not None
    scores = pair_scores(graph, candidates)
    is_fine, is_answered = calibration.decide(scores, graph.predicates, hierarchy, confidence)
    graph = replace(
        graph,
        predicates=np.where(is_fine, graph.predicates, -1),
        predicate_scores=np.where(is_fine, graph.predicate_scores, graph.parent_scores),
    ).select_relations(is_answered)
    return graph.select_relations(graph.rank_order())


def right_answers(
    truth: np.ndarray, predicates: np.ndarray, hierarchy: Hierarchy
) -> tuple[np.ndarray, np.ndarray]:
    """Given (P, K) bool `truth`, whether the (P,) `predicates`, and their parents, are right."""
    fine, parent = _own_and_siblings(truth.astype(np.float32), predicates, hierarchy)
    return fine > 0, parent > 0


def _is_only_child(predicates: np.ndarray, hierarchy: Hierarchy) -> np.ndarray:
    return np.bincount(hierarchy.parent_index)[hierarchy.parent_index[predicates]] == 1


def _own_and_siblings(
    values: np.ndarray, predicates: np.ndarray, hierarchy: Hierarchy
) -> tuple[np.ndarray, np.ndarray]:
    rows = np.arange(len(values))
    sums = hierarchy.parent_probabilities(values)
    return values[rows, predicates], sums[rows, hierarchy.parent_index[predicates]]


def _given_related(
    scores: np.ndarray, predicates: np.ndarray, hierarchy: Hierarchy
) -> tuple[np.ndarray, np.ndarray]:
    related = scores.sum(1, keepdims=True, dtype=np.float64).clip(min=np.finfo(np.float64).tiny)
    return _own_and_siblings(scores / related, predicates, hierarchy)


def _logit(probability: np.ndarray) -> np.ndarray:
    probability = probability.clip(_EPSILON, 1 - _EPSILON)
    return np.log(probability / (1 - probability))


def _sigmoid(logit: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logit))


def _fit_line(probability: np.ndarray, right: np.ndarray) -> tuple[float, float]:
    """The most probable slope and bias of a logistic regression on the log-odds."""
    from scipy.optimize import minimize

    inputs = np.stack([_logit(probability), np.ones(len(right))], 1)
    identity = np.array([1.0, 0.0])

    def loss_and_gradient(line: np.ndarray) -> tuple[float, np.ndarray]:
        logits, shift = inputs @ line, line - identity
        loss = (np.logaddexp(0, logits) - right * logits).sum()
        gradient = inputs.T @ (_sigmoid(logits) - right)
        return loss + _PRIOR_STRENGTH / 2 * shift @ shift, gradient + _PRIOR_STRENGTH * shift

    slope, bias = minimize(
        loss_and_gradient, identity, jac=True, bounds=[(0.01, None), (None, None)]
    ).x
    return float(slope), float(bias)
