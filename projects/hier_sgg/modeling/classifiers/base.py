"""What a predicate classifier does, and what all of them share."""

from collections.abc import Sequence
from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from detectron2.utils.registry import Registry
from torch import Tensor

from hier_sgg.data import LabelSpace, OutputWords
from hier_sgg.errors import InputError, did_you_mean, some_of
from hier_sgg.hierarchy.specific import verb_of
from hier_sgg.structures import adjust_for_prior
from hier_sgg.words import match_names

from ..losses import PredicateLoss, WeightedCrossEntropy, check_tau, entropy_among
from ..precision import full_precision
from ..stage import Stage, look_up
from .terms import Terms

CLASSIFIER_REGISTRY = Registry("PREDICATE_CLASSIFIER")
CLASSIFIER_REGISTRY.__doc__ = "`PredicateClassifier` classes, called as `cls(cfg)`."


class PredicateClassifier(Stage):
    """A subclass gives the `width` of the vectors that it reads, and `forward`.

    At inference, the softmax is over the trained predicates. For other rivals, override
    `rival_logits`, `rival_counts` and `in_words`, and debiasing still works.

    Args:
        words: the predicates to answer in; by default those of `labels`.
        verb_weight: of a second loss, on the choice among verbs where the label is one. A general
            label such as "on" leaves that choice open, so the first loss teaches it slowly.
        logit_adjustment: the τ of `adjust_for_prior`.
        given_related: give each predicate's probability given that the pair is related.
        for_tde: also learn to answer without the prior, which TDE will take away.

    Attributes:
        is_open: whether it can answer in words that it was not trained on.
    """

    is_open, is_traceable = False, True
    counts: Tensor
    is_verb: Tensor
    columns: Tensor | None

    @configurable
    def __init__(
        self,
        *,
        labels: LabelSpace,
        words: Sequence[str] = (),
        criterion: WeightedCrossEntropy | None = None,
        loss_weight: float = 1.0,
        verb_weight: float = 0.0,
        logit_adjustment: float = 0.0,
        given_related: bool = False,
        for_tde: bool = False,
    ) -> None:
        super().__init__()
        self.labels, self.words = labels, tuple(words or labels.predicates)
        self.criterion = criterion or WeightedCrossEntropy(labels.predicate_counts)
        self.loss_weight, self.verb_weight = loss_weight, verb_weight
        is_verb = torch.tensor([bool(verb_of(name)) for name in labels.predicates])
        self.register_buffer("is_verb", is_verb, persistent=False)
        self.logit_adjustment = check_tau("LOGIT_ADJUSTMENT", logit_adjustment)
        self.given_related, self.for_tde = given_related, for_tde
        if for_tde and type(self).probabilities is not PredicateClassifier.probabilities:
            name = type(self).__name__
            raise InputError(f"TDE cannot work with {name}, which has its own `probabilities`")
        counts = torch.tensor(labels.predicate_counts).float()
        self.register_buffer("counts", counts, persistent=False)
        self.register_buffer("columns", self._columns_of_words(), persistent=False)

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        head, labels = cfg.MODEL.ROI_RELATION_HEAD, LabelSpace.of(cfg)
        criterion = PredicateLoss(
            labels.predicate_counts,
            head.LOSS.CLASS_WEIGHT_POWER,
            head.LOSS.BALANCE_BACKGROUND,
            beta=head.LOSS.CLASS_BALANCE,
            tau=head.LOSS.LOGIT_ADJUSTMENT,
        )
        return {
            "labels": labels,
            "words": OutputWords.of(cfg).vocabulary.predicates,
            "criterion": criterion,
            "loss_weight": head.LOSS.FINE_WEIGHT,
            "verb_weight": head.LOSS.VERB_WEIGHT,
            "logit_adjustment": head.LOGIT_ADJUSTMENT or 0.0,
            "given_related": cfg.TEST.GIVEN_RELATED,
            "for_tde": bool(head.TDE),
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
            plain = self(terms.total)
            logits = terms.with_prior(plain)
            losses = {"loss_predicate": self.criterion(logits, targets, known)}
            if self.for_tde and terms.prior is not None:
                losses["loss_without_prior"] = self.criterion(plain, targets, known)
            if self.verb_weight:
                rivals = self.is_verb if known is None else known & self.is_verb
                losses["loss_verb"] = self.verb_weight * entropy_among(logits, targets, rivals)
        return {name: self.loss_weight * loss for name, loss in losses.items()}

    def probabilities(self, terms: Terms) -> Tensor:
        """(P, len(words)). What a row lacks of 1 is the chance that none of them holds."""
        with full_precision(self.counts.device):
            logits = self.rival_logits(terms)
            if terms.counterfactual is not None:
                logits = logits - self.rival_logits(terms.counterfactual)
        shares = logits[:, :-1].softmax(1) if self.given_related else logits.softmax(1)[:, :-1]
        return self.in_words(adjust_for_prior(shares, self.rival_counts(), self.logit_adjustment))

    def rival_logits(self, terms: Terms) -> Tensor:
        """(P, n + 1) for the n predicates that compete at inference, and for "not related"."""
        return terms.with_prior(self(terms.total))

    def rival_counts(self) -> Tensor:
        """(n,) float32, how often each of them occurs in the training data."""
        return self.counts

    def in_words(self, shares: Tensor) -> Tensor:
        """(P, len(words)) of the (P, n) probabilities of the rivals."""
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
