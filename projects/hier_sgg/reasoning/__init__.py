"""Hierarchical Relation Networks (Zou and Dovrolis): reason over categories, not over objects.

    assignment = categorizer(objects, mask)            # (B, n, m)
    concepts = conceptualizer(objects, assignment)     # (B, m, D)
    relations = relation_network(concepts)             # (B, H) in all, and (B, m, H)

Shape letters: B sets, n objects in the largest, m categories, D features, H hidden units.
A mask is (B, n) bool, True where an object is; None means that there is no padding. A set may be
empty, padding may hold anything, and a set's result never depends on the rest of its batch.
"""

from hier_sgg.reasoning.categorizers import GivenCategorizer, KMeansCategorizer, SoftCategorizer
from hier_sgg.reasoning.conceptualizers import Conceptualizer, EmbeddingConceptualizer
from hier_sgg.reasoning.relation_network import RelationNetwork, RelationSums

__all__ = [
    "Conceptualizer",
    "EmbeddingConceptualizer",
    "GivenCategorizer",
    "KMeansCategorizer",
    "RelationNetwork",
    "RelationSums",
    "SoftCategorizer",
]
