"""A two-level hierarchy of predicates, and its file.

Shape letters: K predicates, G parents, P pairs, R relations.
"""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hier_sgg.errors import InputError, did_you_mean, some_of
from hier_sgg.files import StrPath, atomic_write
from hier_sgg.structures import Candidates, SceneGraph
from hier_sgg.words import plain_name
from hier_sgg.words.lists import read_text

SHIPPED_FOLDER = Path(__file__).with_name("shipped")


def shipped_hierarchies() -> dict[str, dict[str, Any]]:
    """The names that `Hierarchy.load` knows, and how each of those hierarchies was built."""
    return json.loads(read_text(SHIPPED_FOLDER / "index.json"))


class Hierarchy:
    """Predicates grouped under parents.

    Attributes:
        predicates: the K predicate names, in the vocabulary's order.
        parents: the G parent names.
        parent_index: (K,) int64, each predicate's index in `parents`.
    """

    def __init__(self, groups: Mapping[str, Sequence[str]], predicates: Sequence[str]) -> None:
        """`groups` maps each parent's name to its children, and holds each predicate once.

        A child may differ from its predicate in letter case, underscores and spacing.
        """
        self.predicates = tuple(predicates)
        self.parents = tuple(groups)
        self.parent_index = np.full(len(self.predicates), -1, np.int64)
        self._index = {plain_name(name): k for k, name in enumerate(self.predicates)}
        self._index |= {name: k for k, name in enumerate(self.predicates)}

        if self.predicates and not groups:
            raise InputError("a hierarchy needs at least one group")
        for g, (parent, children) in enumerate(groups.items()):
            if not parent.strip():
                raise InputError(f"group {g + 1} has no name")
            if not children:
                surplus = f"there are {len(groups)} groups for {len(predicates)} predicates: "
                raise InputError(
                    f"{surplus if len(groups) > len(predicates) else ''}"
                    f"the group {parent!r} is empty"
                )
            for child in children:
                self._adopt(child, g)
        if missing := [repr(self.predicates[k]) for k in np.flatnonzero(self.parent_index < 0)]:
            raise InputError(f"missing from every group: {some_of(missing)}")

    def _find(self, name: str) -> int | None:
        return self._index.get(name if name in self._index else plain_name(name))

    def _adopt(self, child: str, g: int) -> None:
        if (k := self._find(child)) is None:
            raise InputError(
                f"unknown predicate {child!r} under {self.parents[g]!r}."
                + did_you_mean(child, self.predicates)
            )
        if (earlier := self.parent_index[k]) >= 0:
            raise InputError(
                f"the predicate {child!r} is repeated: under {self.parents[earlier]!r} "
                f"and again under {self.parents[g]!r}"
            )
        self.parent_index[k] = g

    @property
    def groups(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {parent: [] for parent in self.parents}
        for name, g in zip(self.predicates, self.parent_index, strict=True):
            groups[self.parents[g]].append(name)
        return groups

    def parent_of(self, predicate: str) -> str | None:
        """The parent's name, or None for a predicate that the hierarchy lacks."""
        k = self._find(predicate)
        return None if k is None else self.parents[self.parent_index[k]]

    def parent_probabilities(self, scores: np.ndarray) -> np.ndarray:
        """(P, K) predicate probabilities, summed over siblings into (P, G)."""
        return scores @ (self.parent_index[:, None] == np.arange(len(self.parents)))

    def add_parents(self, graph: SceneGraph, candidates: Candidates | None = None) -> SceneGraph:
        """Fill in each relation's parent and, given `candidates`, the parent's probability.

        The graph's predicates are matched by name. `candidates` are those that the graph was
        ranked from, with one column for each of `self.predicates`. Without them, a parent's
        probability stays as it is if the graph already named that parent, and is unknown if not.
        """
        names = graph.predicate_names
        parents = np.array(
            [
                self.parent_of(name) if predicate >= 0 else name
                for name, predicate in zip(names, graph.predicates, strict=True)
            ],
            object,
        )
        scores = None
        if candidates is not None:
            sums = self.parent_probabilities(pair_scores(graph, candidates))  # (R, G)
            own = parents[:, None] == np.array(self.parents, object)
            scores = np.where(own.any(1), (sums * own).sum(1).clip(max=1), np.nan)
        elif graph.parent_scores is not None:
            scores = np.where(parents == graph.parents, graph.parent_scores, np.nan)
        return replace(
            graph,
            parents=parents,
            parent_scores=None if scores is None else scores.astype(np.float32),
        )

    @classmethod
    def load(cls, source: StrPath, predicates: Sequence[str] | None = None) -> "Hierarchy":
        """Read a hierarchy file, or a shipped hierarchy by its name.

        The file must hold exactly `predicates`, which also give the order. By default they are
        the file's own.
        """
        path = Path(source)
        if not path.is_file():
            if str(source) not in (shipped := shipped_hierarchies()):
                raise InputError(
                    f"{source} is neither a file nor a shipped hierarchy ({', '.join(shipped)})"
                )
            path = SHIPPED_FOLDER / f"{source}.json"
        text = read_text(path)
        try:
            groups = _parse_groups(text)
            if predicates is None:
                predicates = list(dict.fromkeys(n for names in groups.values() for n in names))
            return cls(groups, predicates)
        except (InputError, json.JSONDecodeError, RecursionError) as error:
            raise InputError(f"{source}: {error}") from None

    def save(self, path: StrPath) -> None:
        """Write `{"parent": ["predicate", …], …}`, one predicate a line, for people to edit."""
        text = json.dumps(self.groups, indent=2, ensure_ascii=False)
        with atomic_write(path) as temporary:
            temporary.write_bytes(f"{text}\n".encode())

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Hierarchy)
            and (self.predicates, self.parents) == (other.predicates, other.parents)
            and np.array_equal(self.parent_index, other.parent_index)
        )

    def __hash__(self) -> int:
        return hash((self.predicates, self.parents))

    def __repr__(self) -> str:
        return f"Hierarchy({len(self.predicates)} predicates under {list(self.parents)})"


def pair_scores(graph: SceneGraph, candidates: Candidates) -> np.ndarray:
    """(R, K): for each of the graph's relations, its pair's row of `candidates.scores`."""
    rows = np.full((len(graph.labels),) * 2, -1)
    rows[tuple(candidates.pairs.T)] = np.arange(len(candidates.pairs))
    chosen = rows[tuple(graph.pairs.T)]
    if (chosen < 0).any():
        raise ValueError("the graph has a pair that is not among the candidates")
    return candidates.scores[chosen]


def _parse_groups(text: str) -> dict[str, list[str]]:
    def refuse_repeats(items: list[tuple[str, Any]]) -> dict[str, Any]:
        if repeated := [
            key for key, count in Counter(key for key, _ in items).items() if count > 1
        ]:
            raise InputError(f"the parent {repeated[0]!r} is listed more than once")
        return dict(items)

    groups = json.loads(text, object_pairs_hook=refuse_repeats)
    if not isinstance(groups, dict):
        raise InputError('expected {"parent": ["predicate", …], …}')
    for parent, children in groups.items():
        if not isinstance(children, list) or not all(isinstance(name, str) for name in children):
            raise InputError(f"the group {parent!r} must be a list of predicate names")
    return groups
