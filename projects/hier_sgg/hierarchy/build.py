"""Building a hierarchy by any method."""

from collections.abc import Sequence

import numpy as np

from hier_sgg.annotations import Dataset
from hier_sgg.errors import InputError, did_you_mean
from hier_sgg.files import StrPath
from hier_sgg.words import plain_name

from .embedding import default_encoder, senses_of, split_by_vectors
from .keywords import keyword_groups, split_groups
from .lexicon import english_senses
from .parent_names import name_groups
from .tree import Hierarchy
from .usage import usage_groups
from .word2vec import word2vec_groups

METHODS = ("keyword", "embedding", "usage", "word2vec", "random")
DEFAULT_METHOD = "keyword"


def build_hierarchy(
    predicates: Sequence[str],
    groups: int | None = None,
    method: str = DEFAULT_METHOD,
    *,
    dataset: Dataset | None = None,
    vectors: StrPath | None = None,
    encoder: StrPath | None = None,
    seed: int = 0,
) -> Hierarchy:
    """Group predicates under parents. The groups do not depend on the order of `predicates`.

    Args:
        groups: how many parents. None gives one for each kind of relation that the names hold.
        method: one of `METHODS`.
        dataset: training annotations, which `usage` reads.
        vectors: a word2vec or GloVe file for `word2vec`; by default GoogleNews is downloaded.
        encoder: a text encoder's name or folder, for `embedding` and for words that `keyword` does
            not know. By default it is the English or the multilingual one, as the names need.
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
    english = english_senses(names)
    if method == "usage" and dataset is None:
        raise InputError("the usage method needs a data set, not only a list of predicates")
    senses = {} if groups and method in ("word2vec", "usage") else senses_of(names, encoder)
    count = groups or len({sense.kind for sense in senses.values()})
    if method == "word2vec":
        members = word2vec_groups(names, count, vectors, seed)
    elif method == "usage" and dataset is not None:
        members = usage_groups(names, count, dataset, seed)
    elif method == "embedding" or not english:
        kinds = len({sense.kind for sense in senses.values()})
        members = keyword_groups(senses, min(count, kinds), sides_are_near=False)
        members = split_by_vectors(members, count, encoder or default_encoder(names), seed)
    else:
        members = keyword_groups(senses, count)
    hierarchy = Hierarchy(name_groups(split_groups(members, count), english), predicates)
    return shuffled(hierarchy, seed) if method == "random" else hierarchy


def shuffled(hierarchy: Hierarchy, seed: int) -> Hierarchy:
    """The control: groups of the same sizes, with members drawn at random."""
    names = sorted(hierarchy.predicates, key=plain_name)
    order = np.random.default_rng(seed).permutation(len(names))
    ends = np.bincount(hierarchy.parent_index).cumsum()
    parts = enumerate(np.split(order, ends[:-1]), 1)
    groups = {f"group {g}": [names[k] for k in part] for g, part in parts}
    return Hierarchy(groups, hierarchy.predicates)
