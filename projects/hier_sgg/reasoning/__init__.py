"""Hierarchical Relation Networks (Zou and Dovrolis): reason over categories, not over objects.

    assignment = categorizer(objects, mask)            # (B, n, m)
    concepts = conceptualizer(objects, assignment)     # (B, m, D)
    relations = relation_network(concepts)             # (B, H) in all, and (B, m, H)

Shape letters: B sets, n objects in the largest, m categories, D features, H hidden units.
A mask is (B, n) bool, True where an object is; None means that there is no padding. A set may be
empty, padding may hold anything, and a set's result never depends on the rest of its batch.

Names are imported on first use, so that `hier-sgg reason` checks its input before torch loads.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "Conceptualizer": "conceptualizers",
    "EmbeddingConceptualizer": "conceptualizers",
    "GivenCategorizer": "categorizers",
    "KMeansCategorizer": "categorizers",
    "RelationNetwork": "relation_network",
    "RelationSums": "relation_network",
    "SoftCategorizer": "categorizers",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
