"""VG-H, the hierarchy paper's cut of Visual Genome. The paper lists no names, so ours are a
reconstruction: `vg_h.json` is `spelling.derive_vocabulary` of the counts in all of Visual Genome.
"""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from hier_sgg.errors import InputError
from hier_sgg.files import StrPath
from hier_sgg.structures import SceneGraph, Vocabulary, write_jsonl
from hier_sgg.words import object_key, predicate_key

from .dataset import Dataset
from .readers.visual_genome import CORRUPT_IMAGES
from .spelling import derive_vocabulary

TRAIN_PERCENT = 70


@cache
def vg_h_vocabulary() -> Vocabulary:
    """150 classes and 275 predicates, most frequent first."""
    return Vocabulary.load(Path(__file__).with_name("vg_h.json"))


def build_vg_h(raw: Dataset, folder: StrPath) -> dict[str, dict[str, int]]:
    """Write `train.jsonl`, `test.jsonl` and `vocabulary.json`. Returns each split's counts.

    The images are put in order of their ids' SHA-256, and the first 70% are for training.
    """
    vocabulary = vg_h_vocabulary()
    cut = _cutter(raw, vocabulary)
    ids = [Path(raw.file_name(index)).stem for index in range(len(raw))]
    corrupt = set(map(str, CORRUPT_IMAGES))
    usable = [i for i, name in enumerate(ids) if name not in corrupt and len(cut(i).predicates)]
    if not usable:
        raise InputError(
            "no image has a relation between VG-H's classes with one of its predicates"
        )
    usable.sort(key=lambda index: hashlib.sha256(ids[index].encode()).digest())
    boundary = len(usable) * TRAIN_PERCENT // 100

    def graphs(indices: list[int], counts: dict[str, int]) -> Iterator[SceneGraph]:
        for graph in map(cut, sorted(indices)):
            counts["objects"] += len(graph.labels)
            counts["relations"] += len(graph.predicates)
            yield graph

    totals = {}
    for split, indices in ("train", usable[:boundary]), ("test", usable[boundary:]):
        totals[split] = {"images": len(indices), "objects": 0, "relations": 0}
        write_jsonl(Path(folder) / f"{split}.jsonl", graphs(indices, totals[split]), vocabulary)
    return totals


def commonest_names(data: Dataset, objects: int = 150, predicates: int = 275) -> Vocabulary:
    """The vocabulary that VG-H's rule makes of another data set's names."""
    object_counts = Counter(name for graph in data for name in graph.label_names)
    predicate_counts = Counter(name for graph in data for name in graph.predicate_names)
    return derive_vocabulary(object_counts, predicate_counts, objects, predicates)


def cut_to(vocabulary: Vocabulary, data: Dataset) -> Iterator[SceneGraph]:
    """The graphs with only these names, in any spelling. Those left without a relation go."""
    graphs = map(_cutter(data, vocabulary), range(len(data)))
    return (graph for graph in graphs if len(graph.predicates))


def _cutter(raw: Dataset, vocabulary: Vocabulary) -> Callable[[int], SceneGraph]:
    """From an image's index to its graph in `vocabulary`, without repeats or self-relations."""
    classes = _by_key(raw.vocabulary.objects, vocabulary.objects, object_key)
    predicates = _by_key(raw.vocabulary.predicates, vocabulary.predicates, predicate_key)

    def cut(index: int) -> SceneGraph:
        old = raw[index]
        labels, merged = classes[old.labels], predicates[old.predicates]
        graph = replace(old, vocabulary=vocabulary, labels=labels, predicates=merged)
        rows = [tuple(row) for row in np.column_stack([old.pairs, merged]).tolist()]
        first = {row: i for i, row in reversed(list(enumerate(rows)))}
        keep = sorted(i for (s, o, p), i in first.items() if s != o and p >= 0)
        return graph.select_relations(np.array(keep, np.int64)).select_objects(labels >= 0)

    return cut


def _by_key(names: tuple[str, ...], kept: tuple[str, ...], key: Callable[[str], str]) -> np.ndarray:
    """For each name, the index of the kept name that it is a spelling of, or -1."""
    index = {key(name): position for position, name in enumerate(kept)}
    return np.array([index.get(key(name), -1) for name in names], np.int64)
