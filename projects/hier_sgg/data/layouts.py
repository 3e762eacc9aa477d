"""DATASETS.LAYOUTS: annotations without photos, carried over to the model's names."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, product

import numpy as np

from hier_sgg.annotations import Dataset
from hier_sgg.errors import InputError
from hier_sgg.structures import SceneGraph, Vocabulary
from hier_sgg.words import match_names

from .catalog import load_dataset

logger = logging.getLogger(__name__)

COPIES = 150  # The most layouts that a class borrows.


def load_layouts(
    names: Sequence[str], vocabulary: Vocabulary, alike: Sequence[Sequence[str]] = ()
) -> Dataset:
    """The objects and relations that `vocabulary` has a name for, in the images that keep any.

    Names match if they are the same, or else differ only in form, as "pant" and "pants" do.

    Args:
        alike: lists of classes, in which the rest borrow the layouts that relate the first.
    """
    by_name = {name: _translated(name, vocabulary) for name in dict.fromkeys(names)}
    graphs = [graph for name in names for graph in by_name[name]]
    graphs += [copy for group in alike for copy in _borrowed(graphs, group, vocabulary)]
    numbered = (replace(x, file_name=f"layout {i}: {x.file_name}") for i, x in enumerate(graphs))
    return Dataset.from_graphs(numbered, vocabulary)


def _translated(name: str, vocabulary: Vocabulary) -> list[SceneGraph]:
    dataset, graphs = load_dataset(name), []
    theirs = dataset.vocabulary
    to_class = np.array(match_names(theirs.objects, vocabulary.objects, synonyms=False))
    predicates = match_names(theirs.predicates, vocabulary.predicates, "predicates", synonyms=False)
    to_predicate = np.array([*predicates, -1])  # The last is for relations that stepped back.
    for graph in dataset:
        labels, known = to_class[graph.labels], to_predicate[graph.predicates]
        graph = replace(graph, vocabulary=vocabulary, labels=labels, predicates=known)
        graph = graph.select_relations(known >= 0).select_objects(labels >= 0)
        if len(graph.predicates):
            graphs.append(graph)
    if not graphs:
        raise InputError(f"DATASETS.LAYOUTS: no relation of {name} uses the model's names")
    return graphs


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
