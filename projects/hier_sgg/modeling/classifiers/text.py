"""A classifier for any words: a predicate's weights are a linear map of its text's vector."""

from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from torch import Tensor, nn
from torch.nn import functional as F

from hier_sgg.data import LabelSpace
from hier_sgg.errors import at_least_one
from hier_sgg.structures import adjust_for_prior
from hier_sgg.words import DEFAULT_ENCODER

from ..layers import linear
from ..precision import full_precision
from ..stage import Row, named_rows
from ..word_vectors import WordVectors
from .base import CLASSIFIER_REGISTRY, PredicateClassifier, Terms


@CLASSIFIER_REGISTRY.register()
class Text(PredicateClassifier):
    """A pair's vector is a query for the predicates, and then the logit of "not related".

    The words that are asked for compete with all those that it was trained on. So a pair that is
    "wearing" does not become "riding" when only that is asked for.

    Args:
        word_vectors: for the predicates of `labels`.
        dim: the length of the query.
    """

    is_open = True
    free_settings = tuple(
        f"MODEL.ROI_RELATION_HEAD.TEXT.{key}" for key in ("UNNAMED_RATE", "BLIND_RATE")
    )
    new_vectors: Tensor
    places: Tensor
    shares: Tensor

    @configurable
    def __init__(self, *, word_vectors: WordVectors, dim: int = 96, **options: Any) -> None:
        super().__init__(**options)
        self.word_vectors, self.dim = word_vectors, at_least_one("TEXT.DIM", dim)
        self.keys = nn.Linear(word_vectors.channels, dim + 1)  # A word's weights, and its bias.

        # Each asked word's column among the trained predicates, which the new words follow.
        num_trained = len(self.labels.predicates)
        places = torch.arange(num_trained) if self.columns is None else self.columns.clone()
        is_new = places < 0
        places[is_new] = num_trained + torch.arange(int(is_new.sum()))
        new_words = [word for word, new in zip(self.words, is_new, strict=True) if new]
        self.register_buffer("new_vectors", word_vectors.others(new_words), persistent=False)
        self.register_buffer("places", places, persistent=False)
        # Spellings of one predicate divide its probability.
        self.register_buffer("shares", 1 / places.bincount()[places], persistent=False)

    @staticmethod
    def add_config(cfg: CfgNode) -> None:
        own = cfg.MODEL.ROI_RELATION_HEAD.TEXT = CfgNode()
        own.ENCODER = DEFAULT_ENCODER  # For predicates and objects' names; on the hub, or a folder.
        own.ENCODER_CHANNELS = 384
        own.DIM = 96
        # So that it works from pixels alone and from names alone, training hides all the names of
        # this share of the photos, and the appearance of this share of the pairs.
        own.UNNAMED_RATE = 0.0
        own.BLIND_RATE = 0.0

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        options = super().from_config(cfg)
        word_vectors = WordVectors(cfg, options["labels"].predicates)
        return options | {
            "word_vectors": word_vectors,
            "dim": cfg.MODEL.ROI_RELATION_HEAD.TEXT.DIM,
        }

    @property
    def width(self) -> int:
        return self.dim + 1

    def row_layouts(self, labels: LabelSpace) -> list[list[Row]]:
        return [named_rows("predicate", labels.predicates)]

    def forward(self, vectors: Tensor) -> Tensor:
        return torch.cat([self._logits(vectors, self.word_vectors.own()), vectors[:, -1:]], 1)

    def probabilities(self, terms: Terms) -> Tensor:
        vectors, counts = terms.total, self.counts
        with full_precision(counts.device):
            logits = terms.with_prior(self(vectors))
            if len(self.new_vectors):
                # Of what is not in its vector, a new word takes that of the nearest trained one.
                nearest = (self.new_vectors @ self.word_vectors.own().T).argmax(1)
                new = self._logits(vectors, self.new_vectors)
                new = new if terms.prior is None else new + terms.prior[:, nearest]
                logits = torch.cat([logits[:, :-1], new, logits[:, -1:]], 1)
                counts = torch.cat([counts, counts[nearest]])
        chances = logits[:, :-1].softmax(1) if self.given_related else logits.softmax(1)[:, :-1]
        chances = adjust_for_prior(chances, counts, self.logit_adjustment)
        return chances[:, self.places] * self.shares

    def _logits(self, vectors: Tensor, words: Tensor) -> Tensor:
        """(P, n) of (P, W) vectors and (n, D) word vectors."""
        keys = F.linear(words, self.keys.weight, self.keys.bias)
        return linear(vectors[:, :-1], keys[:, :-1] * self.dim**-0.5, keys[:, -1].contiguous())
