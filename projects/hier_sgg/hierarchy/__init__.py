"""Predicate hierarchies, the ways to build one, and stepping back to a parent when unsure."""

from .build import DEFAULT_METHOD, METHODS, build_hierarchy
from .confidence import Calibration, step_back
from .extend import hierarchy_for
from .names import mirrored_predicates, read_predicate_list
from .tree import Hierarchy, shipped_hierarchies

__all__ = [
    "DEFAULT_METHOD",
    "METHODS",
    "Calibration",
    "Hierarchy",
    "build_hierarchy",
    "hierarchy_for",
    "mirrored_predicates",
    "read_predicate_list",
    "shipped_hierarchies",
    "step_back",
]
