"""vrd_photos: 850 of VRD's test photos, split again."""

import hashlib
from dataclasses import replace

import numpy as np

from hier_sgg.errors import InputError
from hier_sgg.structures import SceneGraph

from ..dataset import Dataset
from ..fit import Size
from ..images import image_size
from ..opening import open_dataset
from .parts import Part, photos_of, without_repeats

SPLITS = {"train": slice(0, 600), "val": slice(600, 650), "test": slice(650, 850)}
TEST_IMAGES = 1000
LONGER_SIDE = 640


def photos() -> dict[str, Part]:
    whole = open_dataset("vrd_test")
    if len(whole) != TEST_IMAGES:
        origin = whole.store.header.origin
        raise InputError(f"{origin} has {len(whole):,} images, and VRD's has {TEST_IMAGES:,}")
    digests = [hashlib.sha1(name.encode()).digest() for name in whole.file_names()]
    whole = whole.subset(sorted(range(len(whole)), key=digests.__getitem__))
    return {split: _part(whole[rows]) for split, rows in SPLITS.items()}


def _part(dataset: Dataset) -> Part:
    paths = photos_of(dataset)
    graphs = map(_reduced, dataset, map(image_size, paths))
    return Part(Dataset.from_graphs(graphs, dataset.vocabulary), paths, resized=True)


def _reduced(graph: SceneGraph, size: Size) -> SceneGraph:
    scale = min(LONGER_SIDE / max(size), 1)
    # The figures were measured with VRD's numbers as they stand, from which the reader takes 1.
    graph = replace(without_repeats(graph), boxes=np.add(graph.boxes, (1, 1, 0, 0)))
    graph = graph.resized(size, (round(size[0] * scale), round(size[1] * scale)))
    return replace(graph, boxes=graph.boxes.round(2))
