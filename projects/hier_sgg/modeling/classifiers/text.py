"""A classifier for any words: a predicate's weights are a linear map of its text's vector."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from torch import Tensor, nn
from torch.nn import functional as F

from hier_sgg.data import LabelSpace, listed_words
from hier_sgg.errors import at_least_one
from hier_sgg.hierarchy.embedding import senses_of
from hier_sgg.hierarchy.lexicon import english_senses, known_sense
from hier_sgg.words import DEFAULT_ENCODER, match_names

from ..layers import linear
from ..precision import full_precision
from ..stage import Row, named_rows
from ..word_vectors import WordVectors
from .base import CLASSIFIER_REGISTRY, PredicateClassifier, Terms


@CLASSIFIER_REGISTRY.register()
class Text(PredicateClassifier):
    """A pair's vector is a query for the predicates, and then the logit of "not related".

    Args:
        word_vectors: for the predicates of `labels`.
        dim: the length of the query.
        rivals: trained predicates that take their share even when they are not asked for; by
            default all. So "wearing" does not become "riding" when only that is asked for.
    """

    is_open = True
    free_settings = tuple(
        f"MODEL.ROI_RELATION_HEAD.TEXT.{key}" for key in ("RIVALS", "UNNAMED_RATE", "BLIND_RATE")
    )
    trained_rows: Tensor
    new_vectors: Tensor
    places: Tensor
    shares: Tensor

    @configurable
    def __init__(
        self,
        *,
        word_vectors: WordVectors,
        dim: int = 96,
        rivals: Sequence[str] = (),
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.word_vectors, self.dim = word_vectors, at_least_one("TEXT.DIM", dim)
        self.keys = nn.Linear(word_vectors.channels, dim + 1)  # A word's weights, and its bias.

        # The softmax is over the trained predicates that are asked for or rivals, then new words.
        trained = self.labels.predicates
        columns = list(range(len(trained))) if self.columns is None else self.columns.tolist()
        if word_vectors.encoder == DEFAULT_ENCODER and min(columns) < 0:
            columns = _translated(self.words, columns, self.labels)
        rows = sorted({*columns, *match_names(rivals or trained, trained, "predicates")} - {-1})
        new_words = [word for word, column in zip(self.words, columns, strict=True) if column < 0]
        place_of, new_places = {row: place for place, row in enumerate(rows)}, count(len(rows))
        places = torch.tensor([place_of[x] if x >= 0 else next(new_places) for x in columns])
        self.register_buffer("trained_rows", torch.tensor(rows).long(), persistent=False)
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
        # The predicates that compete with those asked for, as in TEST.PREDICATES. Empty is all.
        own.RIVALS = []
        # So that it works from pixels alone and from names alone, training hides all the names of
        # this share of the photos, and the appearance of this share of the pairs.
        own.UNNAMED_RATE = 0.0
        own.BLIND_RATE = 0.0

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        options, own = super().from_config(cfg), cfg.MODEL.ROI_RELATION_HEAD.TEXT
        return options | {
            "word_vectors": WordVectors(cfg, options["labels"].predicates),
            "dim": own.DIM,
            "rivals": listed_words(own.RIVALS, "predicates"),
        }

    @property
    def width(self) -> int:
        return self.dim + 1

    def row_layouts(self, labels: LabelSpace) -> list[list[Row]]:
        return [named_rows("predicate", labels.predicates)]

    def forward(self, vectors: Tensor) -> Tensor:
        return torch.cat([self._logits(vectors, self.word_vectors.own()), vectors[:, -1:]], 1)

    def rival_logits(self, terms: Terms) -> Tensor:
        vectors, own = terms.total, self.word_vectors.own()
        logits = self._logits(vectors, torch.cat([own[self.trained_rows], self.new_vectors]))
        if terms.prior is not None:
            logits = logits + terms.prior[:, self._rival_rows()] - terms.prior[:, -1:]
        return torch.cat([logits, vectors[:, -1:]], 1)

    def rival_counts(self) -> Tensor:
        return self.counts[self._rival_rows()]

    def in_words(self, shares: Tensor) -> Tensor:
        return shares[:, self.places] * self.shares

    def _rival_rows(self) -> Tensor:
        """(n,) trained predicates. A new word takes the counts and priors of the nearest one."""
        if not len(self.new_vectors):
            return self.trained_rows
        with full_precision(self.new_vectors.device):
            nearest = (self.new_vectors @ self.word_vectors.own().T).argmax(1)
        return torch.cat([self.trained_rows, nearest])

    def _logits(self, vectors: Tensor, words: Tensor) -> Tensor:
        """(P, n) of (P, W) vectors and (n, D) word vectors."""
        keys = F.linear(words, self.keys.weight, self.keys.bias)
        return linear(vectors[:, :-1], keys[:, :-1] * self.dim**-0.5, keys[:, -1].contiguous())


def _translated(words: Sequence[str], columns: list[int], labels: LabelSpace) -> list[int]:
    """In a list that is not English, a new word stands for the commonest predicate of its sense.

    The model's English encoder would make nothing of it.
    """
    if english_senses(words):
        return columns
    rarest_first = sorted(range(len(labels.predicates)), key=labels.predicate_counts.__getitem__)
    commonest = {known_sense(labels.predicates[row]): row for row in rarest_first}
    pairs = zip(columns, senses_of(words).values(), strict=True)
    return [commonest.get(sense, -1) if column < 0 else column for column, sense in pairs]
