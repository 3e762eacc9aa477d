"""Building a hierarchy by any method, and naming its parents."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from hier_sgg.annotations import Dataset
from hier_sgg.errors import InputError, did_you_mean
from hier_sgg.files import StrPath

from .keywords import keyword_groups, split_groups
from .lexicon import sense_of
from .names import plain_name
from .tree import Hierarchy
from .usage import usage_groups
from .word2vec import word2vec_groups

METHODS = ("keyword", "usage", "word2vec", "random")
DEFAULT_METHOD = "keyword"


def build_hierarchy(
    predicates: Sequence[str],
    groups: int | None = None,
    method: str = DEFAULT_METHOD,
    *,
    dataset: Dataset | None = None,
    vectors: StrPath | None = None,
    seed: int = 0,
) -> Hierarchy:
    """Group predicates under parents. The groups do not depend on the order of `predicates`.

    Args:
        groups: how many parents. None gives one for each kind of relation that the names hold.
        method: one of `METHODS`.
        dataset: training annotations, which `usage` reads.
        vectors: a word2vec or GloVe file for `word2vec`; by default GoogleNews is downloaded.
        seed: for k-means, and for `random`.
    """
    if method not in METHODS:
        raise InputError(
            f"unknown hierarchy method {method!r}; there are {', '.join(METHODS)}."
            + did_you_mean(method, METHODS)
        )
    if not len(predicates):
        raise InputError("there are no predicates to group")
    if groups is not None and not 1 <= groups <= len(predicates):
        raise InputError(
            f"cannot make {groups} groups of {len(predicates)} predicates: "
            f"ask for 1 to {len(predicates)}"
        )
    if not 0 <= seed < 2**32:
        raise InputError(f"the seed must be from 0 to {2**32 - 1}, not {seed}")
    names = sorted(predicates, key=lambda name: (plain_name(name), name))
    count = groups or len({sense_of(name).kind for name in names})
    if method == "word2vec":
        members = word2vec_groups(names, count, vectors, seed)
    elif method == "usage":
        if dataset is None:
            raise InputError("the usage method needs a data set, not only a list of predicates")
        members = usage_groups(names, count, dataset, seed)
    else:
        members = keyword_groups(names, count)
    hierarchy = Hierarchy(name_groups(split_groups(members, count)), predicates)
    return shuffled(hierarchy, seed) if method == "random" else hierarchy


def shuffled(hierarchy: Hierarchy, seed: int) -> Hierarchy:
    """The control: groups of the same sizes, with members drawn at random."""
    names = sorted(hierarchy.predicates, key=plain_name)
    order = np.random.default_rng(seed).permutation(len(names))
    ends = np.bincount(hierarchy.parent_index).cumsum()
    parts = enumerate(np.split(order, ends[:-1]), 1)
    groups = {f"group {g}": [names[k] for k in part] for g, part in parts}
    return Hierarchy(groups, hierarchy.predicates)


def name_groups(groups: list[list[str]]) -> dict[str, list[str]]:
    """Give each group a distinct name that says what its members mean. The largest comes first."""
    named: dict[str, list[str]] = {}
    for members in sorted(groups, key=lambda names: (-len(names), min(map(plain_name, names)))):
        shortest = min(map(plain_name, members), key=lambda name: (len(name), name))
        meaning = _meaning(members) if len(members) > 1 else shortest
        choices = (meaning, shortest, f"{shortest} ({len(named) + 1})")
        named[next(name for name in choices if name and name not in named)] = members
    return named


def _meaning(members: list[str]) -> str:
    """The members' most common kinds, as in "on / above", or their senses if those are few."""
    senses = sorted(map(sense_of, members))
    if len(set(senses)) <= 3 and all(sense.name != sense.kind for sense in senses):
        return " / ".join(sense.name for sense, _ in Counter(senses).most_common())
    has_near = any(sense.kind == "near" for sense in senses)  # It covers every side.
    kinds = Counter("near" if has_near and s.family == "beside" else s.kind for s in senses)
    return " / ".join(kind for kind, _ in kinds.most_common(3))
