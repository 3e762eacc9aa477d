"""Hierarchical Relation Networks (Zou and Dovrolis): reason over categories, not over objects.

    assignment = categorizer(objects, mask)            # (B, n, m)
    concepts = conceptualizer(objects, assignment)     # (B, m, D)
    relations = relation_network(concepts)             # (B, H) in all, and (B, m, H)

Shape letters: B sets, n objects in the largest, m categories, D features, H hidden units.
A mask is (B, n) bool, True where an object is; None means that there is no padding. A set may be
empty, padding may hold anything, and a set's result never depends on the rest of its batch.

Names are imported on first use, so that `hier-sgg reason` checks its input before torch loads.
"""

from hier_sgg.lazy import lazy_getattr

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
__getattr__ = lazy_getattr(__name__, _HOMES)
