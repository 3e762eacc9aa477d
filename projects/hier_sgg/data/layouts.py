"""DATASETS.LAYOUTS: annotations without photos, carried over to the model's names."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, product

import numpy as np

from hier_sgg.annotations import Dataset
from hier_sgg.errors import InputError
from hier_sgg.structures import SceneGraph, Vocabulary
from hier_sgg.words import Kind, match_names, object_key, predicate_key

from .catalog import load_dataset

logger = logging.getLogger(__name__)

COPIES = 150  # The most layouts that a class borrows.


def layout_words(names: Sequence[str], known: Vocabulary) -> tuple[tuple[str, ...], Counter[str]]:
    """What the sets bring to a model that takes any words: new classes, and predicates' counts.

    A word counts as the first of its spellings, and those of `known` come first.
    """
    objects, predicates, counts = known.objects, known.predicates, Counter[str]()
    for name, repeats in Counter(names).items():
        dataset = load_dataset(name)
        objects = _with_new(objects, dataset.vocabulary.objects, "objects")
        predicates = _with_new(predicates, dataset.vocabulary.predicates, "predicates")
        rows = _rows(dataset.vocabulary.predicates, predicates, "predicates")
        rows = rows[dataset.relations()[:, 2]]
        totals = repeats * np.bincount(rows[rows >= 0], minlength=len(predicates))
        counts.update(dict(zip(predicates, totals.tolist(), strict=True)))
    return objects[len(known.objects) :], counts


def load_layouts(
    names: Sequence[str], vocabulary: Vocabulary, alike: Sequence[Sequence[str]] = ()
) -> list[Dataset]:
    """Each set's objects and relations that `vocabulary` has a name for, in images that keep any.

    Names match if they are the same, or else differ only in form, as "pant" and "pants" do. A
    set's vocabulary is the part of `vocabulary` that it has words for.

    Args:
        alike: lists of classes, in which the rest borrow the layouts that relate the first.
            Those come as one more set.
    """
    by_name = {name: _translated(name, vocabulary) for name in dict.fromkeys(names)}
    sets = {name: _numbered(*parts) for name, parts in by_name.items()}
    graphs = [graph for name in names for graph in by_name[name][0]]
    copies = [copy for group in alike for copy in _borrowed(graphs, group, vocabulary)]
    return [sets[name] for name in names] + ([_numbered(copies, vocabulary)] if copies else [])


def _rows(names: Sequence[str], known: Sequence[str], kind: Kind) -> np.ndarray:
    """Each name's place in `known`, or -1, and a last -1 for what has no name."""
    return np.array([*match_names(names, known, kind, synonyms=False), -1])


def _with_new(known: tuple[str, ...], names: Sequence[str], kind: Kind) -> tuple[str, ...]:
    key, new = object_key if kind == "objects" else predicate_key, dict[str, str]()
    for name, row in zip(names, _rows(names, known, kind), strict=False):
        if row < 0:
            new.setdefault(key(name), name)
    return (*known, *new.values())


def _translated(name: str, vocabulary: Vocabulary) -> tuple[list[SceneGraph], Vocabulary]:
    """The set's graphs in `vocabulary`, and the names of it that the set has."""
    dataset, graphs = load_dataset(name), []
    to_class = _rows(dataset.vocabulary.objects, vocabulary.objects, "objects")
    to_predicate = _rows(dataset.vocabulary.predicates, vocabulary.predicates, "predicates")
    for graph in dataset:
        labels, predicates = to_class[graph.labels], to_predicate[graph.predicates]
        graph = replace(graph, vocabulary=vocabulary, labels=labels, predicates=predicates)
        graph = graph.select_relations(predicates >= 0).select_objects(labels >= 0)
        if len(graph.predicates):
            graphs.append(graph)
    if not graphs:
        raise InputError(f"DATASETS.LAYOUTS: no relation of {name} uses the model's names")
    return graphs, Vocabulary(
        tuple(vocabulary.objects[row] for row in np.unique(to_class)[1:]),
        tuple(vocabulary.predicates[row] for row in np.unique(to_predicate)[1:]),
    )


def _numbered(graphs: list[SceneGraph], vocabulary: Vocabulary) -> Dataset:
    numbered = (replace(x, file_name=f"layout {i}: {x.file_name}") for i, x in enumerate(graphs))
    return Dataset.from_graphs(numbered, vocabulary)


def _borrowed(
    graphs: list[SceneGraph], group: Sequence[str], vocabulary: Vocabulary
) -> Iterator[SceneGraph]:
    """Names that the vocabulary lacks are passed over."""
    lender, *borrowers = match_names(group or [""], vocabulary.objects, synonyms=False)
    lent = list(islice((x for x in graphs if lender in x.labels[x.pairs]), COPIES))
    if not lent or max(borrowers, default=-1) < 0:
        logger.warning(f"DATASETS.ALIKE: {list(group)} adds no layouts; check its names")
    for borrower, graph in product(borrowers, lent):
        if borrower >= 0:
            yield replace(graph, labels=np.where(graph.labels == lender, borrower, graph.labels))
