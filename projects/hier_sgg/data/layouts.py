"""DATASETS.LAYOUTS: annotations without photos, carried over to the model's names."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from hier_sgg.annotations import Dataset
from hier_sgg.annotations.spelling import object_key, predicate_key
from hier_sgg.errors import InputError
from hier_sgg.structures import SceneGraph, Vocabulary

from .catalog import load_dataset


def load_layouts(names: Sequence[str], vocabulary: Vocabulary) -> Dataset:
    """The objects and relations that `vocabulary` has a name for, in the images that keep any.

    Names match if they are the same, or else differ only in form, as "pant" and "pants" do.
    """
    graphs = (graph for name in names for graph in _translated(name, vocabulary))
    numbered = (replace(x, file_name=f"layout {i}: {x.file_name}") for i, x in enumerate(graphs))
    return Dataset.from_graphs(numbered, vocabulary)


def _translated(name: str, vocabulary: Vocabulary) -> Iterator[SceneGraph]:
    dataset, found = load_dataset(name), False
    to_class = _match(dataset.vocabulary.objects, vocabulary.objects, object_key)
    to_predicate = _match(dataset.vocabulary.predicates, vocabulary.predicates, predicate_key)
    for graph in dataset:
        labels, predicates = to_class[graph.labels], to_predicate[graph.predicates]
        graph = replace(graph, vocabulary=vocabulary, labels=labels, predicates=predicates)
        graph = graph.select_relations(predicates >= 0).select_objects(labels >= 0)
        if len(graph.predicates):
            found = True
            yield graph
    if not found:
        raise InputError(f"DATASETS.LAYOUTS: no relation of {name} uses the model's names")


def _match(theirs: Sequence[str], ours: Sequence[str], key: Callable[[str], str]) -> np.ndarray:
    """Each of their names' index among ours, or -1. A last -1 lets an index of -1 stay so."""
    exact = {name: index for index, name in enumerate(ours)}
    alike = {key(name): index for name, index in reversed(exact.items())}
    return np.array([*(exact.get(name, alike.get(key(name), -1)) for name in theirs), -1])
