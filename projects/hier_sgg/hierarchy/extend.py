"""A hierarchy for any words, made on the spot, that agrees with one that exists."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from hier_sgg.files import StrPath
from hier_sgg.words import match_names

from .embedding import senses_of
from .lexicon import Sense, are_opposite, english_senses
from .parent_names import name_groups
from .tree import Hierarchy


def hierarchy_for(
    predicates: Sequence[str],
    known: Hierarchy | None = None,
    *,
    vectors: Mapping[str, np.ndarray] | None = None,
    encoder: StrPath | None = None,
) -> Hierarchy:
    """A hierarchy of exactly `predicates`, in their order.

    A predicate that `known` has, in any spelling, keeps its parent. Another joins the parent that
    has most predicates of its sense, or else of its kind, unless that has its opposite. The rest
    get a new parent for each kind. An encoder is loaded only for words that neither `known` nor
    the keyword rule has.

    Args:
        vectors: names' (D,) vectors, from one encoder: the predicates' and any others', such as a
            model's own. With these nothing is loaded or downloaded, even if there are none.
        encoder: by default, the English or the multilingual one, as the predicates need.
    """
    groups = _kept_groups(predicates, known) if known else {}
    placed = {name for names in groups.values() for name in names}
    english = english_senses(predicates)
    by_kind: dict[str, list[str]] = defaultdict(list)
    if new := [name for name in predicates if name not in placed]:
        senses = english if english.keys() >= set(new) else senses_of(predicates, encoder, vectors)
        children = _senses_by_parent(known, encoder, vectors) if known else {}
        homes = {sense: _home(sense, children) for sense in {senses[name] for name in new}}
        for name in new:
            home = homes[senses[name]]
            (groups[home] if home else by_kind[senses[name].kind]).append(name)
    groups = {parent: names for parent, names in groups.items() if names}
    added = name_groups(list(by_kind.values()), english, taken=known.parents if known else ())
    return Hierarchy({**groups, **added}, predicates)


def _kept_groups(predicates: Sequence[str], known: Hierarchy) -> dict[str, list[str]]:
    """Each of `known`'s parents, with those `predicates` that are spellings of its children."""
    groups: dict[str, list[str]] = {parent: [] for parent in known.parents}
    indices = match_names(predicates, known.predicates, "predicates")
    for name, index in zip(predicates, indices, strict=True):
        if index >= 0:
            groups[known.parents[known.parent_index[index]]].append(name)
    return groups


def _senses_by_parent(
    known: Hierarchy, encoder: StrPath | None, vectors: Mapping[str, np.ndarray] | None
) -> dict[str, list[Sense]]:
    """In English, the children that the rule knows are enough to tell what a parent means."""
    senses = english_senses(known.predicates) or senses_of(known.predicates, encoder, vectors)
    return {
        parent: [senses[name] for name in names if name in senses]
        for parent, names in known.groups.items()
    }


def _home(sense: Sense, children: Mapping[str, list[Sense]]) -> str | None:
    """The parent for a new predicate of this sense, given the senses of each parent's children."""
    kin = {
        parent: (siblings.count(sense), sum(other.kind == sense.kind for other in siblings))
        for parent, siblings in children.items()
        if not any(are_opposite(sense, other) for other in set(siblings))
    }
    return max((parent for parent in kin if any(kin[parent])), key=kin.__getitem__, default=None)
