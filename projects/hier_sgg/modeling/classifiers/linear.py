"""The usual classifier, with one logit for each predicate."""

from torch import Tensor

from .base import CLASSIFIER_REGISTRY, PredicateClassifier


@CLASSIFIER_REGISTRY.register()
class Linear(PredicateClassifier):
    """A pair's vector is its logits, since the branch and the cues end in linear layers."""

    @property
    def width(self) -> int:
        return len(self.labels.predicates) + 1

    def forward(self, vectors: Tensor) -> Tensor:
        return vectors
