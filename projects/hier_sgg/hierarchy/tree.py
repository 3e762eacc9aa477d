"""A two-level hierarchy of predicates, and its file."""

from collections.abc import Mapping, Sequence

import numpy as np

from hier_sgg.errors import InputError


class Hierarchy:
    """Predicates grouped under parents.

    Attributes:
        predicates: the K predicate names, in the vocabulary's order.
        parents: the G parent names.
        parent_index: (K,) int64, each predicate's index in `parents`.
    """

    def __init__(self, groups: Mapping[str, Sequence[str]], predicates: Sequence[str]) -> None:
        """`groups` maps each parent's name to its children, and holds each predicate once."""
        index = {child: g for g, children in enumerate(groups.values()) for child in children}
        if missing := [name for name in predicates if name not in index]:
            raise InputError(f"the predicate {missing[0]!r} has no parent")
        self.predicates = tuple(predicates)
        self.parents = tuple(groups)
        self.parent_index = np.array([index[name] for name in predicates], np.int64)

    @property
    def groups(self) -> dict[str, list[str]]:
        return {
            parent: [self.predicates[k] for k in np.flatnonzero(self.parent_index == g)]
            for g, parent in enumerate(self.parents)
        }
