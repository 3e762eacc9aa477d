"""What a predicate classifier does, and what all of them share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from detectron2.utils.registry import Registry
from torch import Tensor

from hier_sgg.data import LabelSpace, OutputWords
from hier_sgg.errors import InputError, did_you_mean, some_of
from hier_sgg.structures import adjust_for_prior
from hier_sgg.words import match_names

from ..losses import WeightedCrossEntropy
from ..precision import full_precision
from ..stage import Stage, look_up

CLASSIFIER_REGISTRY = Registry("PREDICATE_CLASSIFIER")
CLASSIFIER_REGISTRY.__doc__ = "`PredicateClassifier` classes, called as `cls(cfg)`."


@dataclass(frozen=True)
class Terms:
    """The evidence about P pairs, as named parts of a sum, so that one can be taken away.

    Attributes:
        vectors: (P, W) float32 each: "appearance" from the framework, and "cues" from the
            objects' names and the places of their boxes.
        prior: (P, K + 1) logits from how often the two classes have each predicate.
    """

    vectors: dict[str, Tensor]
    prior: Tensor | None = None

    @property
    def total(self) -> Tensor:
        """(P, W)."""
        return reduce(torch.add, self.vectors.values())

    def with_prior(self, logits: Tensor) -> Tensor:
        return logits if self.prior is None else logits + self.prior


class PredicateClassifier(Stage):
    """A subclass gives the `width` of the vectors that it reads, and `forward`.

    Args:
        words: the predicates to answer in; by default those of `labels`.
        logit_adjustment: the τ of `adjust_for_prior`.
        given_related: give each predicate's probability given that the pair is related.

    Attributes:
        is_open: whether it can answer in words that it was not trained on.
    """

    is_open, is_traceable = False, True
    counts: Tensor
    columns: Tensor | None

    @configurable
    def __init__(
        self,
        *,
        labels: LabelSpace,
        words: Sequence[str] = (),
        criterion: WeightedCrossEntropy | None = None,
        loss_weight: float = 1.0,
        logit_adjustment: float = 0.0,
        given_related: bool = False,
    ) -> None:
        super().__init__()
        self.labels, self.words = labels, tuple(words or labels.predicates)
        self.criterion = criterion or WeightedCrossEntropy(labels.predicate_counts)
        self.loss_weight = loss_weight
        self.logit_adjustment, self.given_related = logit_adjustment, given_related
        counts = torch.tensor(labels.predicate_counts).float()
        self.register_buffer("counts", counts, persistent=False)
        self.register_buffer("columns", self._columns_of_words(), persistent=False)

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        head, labels = cfg.MODEL.ROI_RELATION_HEAD, LabelSpace.of(cfg)
        weighting = head.LOSS.CLASS_WEIGHT_POWER, head.LOSS.BALANCE_BACKGROUND
        return {
            "labels": labels,
            "words": OutputWords.of(cfg).vocabulary.predicates,
            "criterion": WeightedCrossEntropy(labels.predicate_counts, *weighting),
            "loss_weight": head.LOSS.FINE_WEIGHT,
            "logit_adjustment": head.LOGIT_ADJUSTMENT,
            "given_related": cfg.TEST.GIVEN_RELATED,
        }

    @property
    def width(self) -> int:
        """W. The framework's branch and the cues each end in a layer of this width."""
        raise NotImplementedError

    def forward(self, vectors: Tensor) -> Tensor:
        """(P, K + 1) logits of (P, W) vectors."""
        raise NotImplementedError

    def losses(self, terms: Terms, targets: Tensor, known: Tensor | None) -> dict[str, Tensor]:
        """
        Args:
            targets: (P, K + 1) distributions.
            known: (P, K) bool, the predicates that each pair's data set has; None for all.
        """
        with full_precision(targets.device):
            loss = self.criterion(terms.with_prior(self(terms.total)), targets, known)
        return {"loss_predicate": self.loss_weight * loss}

    def probabilities(self, terms: Terms) -> Tensor:
        """(P, len(words)). What a row lacks of 1 is the chance that none of them holds."""
        with full_precision(self.counts.device):
            logits = terms.with_prior(self(terms.total))
        shares = logits[:, :-1].softmax(1) if self.given_related else logits.softmax(1)[:, :-1]
        shares = adjust_for_prior(shares, self.counts, self.logit_adjustment)
        return shares if self.columns is None else shares[:, self.columns]

    def _columns_of_words(self) -> Tensor | None:
        """Each word's place among the trained predicates, or -1; None where they are the same."""
        own = self.labels.predicates
        if self.words == own:
            return None
        columns = match_names(self.words, own, "predicates")
        lacking = [word for word, column in zip(self.words, columns, strict=True) if column < 0]
        if lacking and not self.is_open:
            raise InputError(
                f"this model knows only the predicates that it was trained on, and not "
                f"{some_of(list(map(repr, lacking)))}.{did_you_mean(lacking[0], own)} "
                "A model with the Text classifier takes any words"
            )
        return torch.tensor(columns)


def classifier_type(cfg: CfgNode) -> type[PredicateClassifier]:
    head = cfg.MODEL.ROI_RELATION_HEAD
    name = head.CLASSIFIER or ("ParentFirst" if head.PARENT_FIRST else "Linear")
    return look_up(CLASSIFIER_REGISTRY, "CLASSIFIER", name)


def name_channels(cfg: CfgNode) -> int:
    """The width of `Objects.name_vectors`, or 0 where the classifier is closed."""
    return cfg.MODEL.ROI_RELATION_HEAD.TEXT.ENCODER_CHANNELS if classifier_type(cfg).is_open else 0
