"""Stage 3, the predicate classifiers: from a pair's vector to its predicates. Start at base.py."""

from .base import (
    CLASSIFIER_REGISTRY,
    PredicateClassifier,
    classifier_type,
    name_channels,
)
from .linear import Linear
from .parent_first import ParentFirst
from .terms import Terms
from .text import Text

__all__ = [
    "CLASSIFIER_REGISTRY",
    "Linear",
    "ParentFirst",
    "PredicateClassifier",
    "Terms",
    "Text",
    "classifier_type",
    "name_channels",
]
