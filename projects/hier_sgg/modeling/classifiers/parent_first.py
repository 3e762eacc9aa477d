"""A classifier that follows the hierarchy: the parent first, then a child among its siblings."""

from typing import Any

import torch
from detectron2.config import configurable
from torch import Tensor

from hier_sgg.data import LabelSpace

from ..stage import BACKGROUND, Row, named_rows
from .base import CLASSIFIER_REGISTRY, PredicateClassifier


def parent_first(logits: Tensor, parents: Tensor) -> Tensor:
    """(P, K + 1) logits under which P(predicate) = P(its parent) · P(predicate | parent).

    Args:
        logits: (P, K + G + 1) for the predicates among their siblings, then for the parents and
            for "not related".
        parents: (K,) each predicate's parent.
    """
    own, above = logits[:, : len(parents)], logits[:, len(parents) :]
    index, zeros = parents.expand_as(own), torch.zeros_like(above)
    own = own - (zeros - torch.inf).scatter_reduce(1, index, own.detach(), "amax")[:, parents]
    among_siblings = own - zeros.scatter_add(1, index, own.exp()).gather(1, index).log()
    return torch.cat([above.gather(1, index) + among_siblings, above[:, -1:]], 1)


@CLASSIFIER_REGISTRY.register()
class ParentFirst(PredicateClassifier):
    parents: Tensor

    @configurable
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.register_buffer("parents", torch.tensor(self.labels.parent_index), persistent=False)

    @property
    def width(self) -> int:
        return len(self.labels.predicates) + len(self.labels.parents) + 1

    def forward(self, vectors: Tensor) -> Tensor:
        return parent_first(vectors, self.parents)

    def row_layouts(self, labels: LabelSpace) -> list[list[Row]]:
        parents = named_rows("parent", labels.parents)
        return [[*named_rows("predicate", labels.predicates), *parents, BACKGROUND]]
