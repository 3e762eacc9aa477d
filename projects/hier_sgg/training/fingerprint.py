"""Digests of what a run reads, which tell `--resume` and `sweep` whether any of it has changed.

They go by content, so data that was moved or copied is the same data.
"""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
from detectron2.config import CfgNode

from hier_sgg.annotations import Dataset
from hier_sgg.checkpoint.model_file import locate
from hier_sgg.config import flatten
from hier_sgg.data import SavedDetections, load_dataset, reads_pixels
from hier_sgg.data.splits import validation_name
from hier_sgg.files.digests import Fingerprint, digest, file_digest, path_digest
from hier_sgg.structures import SceneGraph

_NO_INPUTS = (
    "OUTPUT_DIR",
    "MODEL.DEVICE",
    *(f"DATASETS.{x}" for x in ("TRAIN", "VAL", "TEST", "LAYOUTS", "DETECTIONS")),
)


def training_fingerprint(cfg: CfgNode) -> Fingerprint:
    """Of the data that trains and validates, for a config that has been through `hold_out`."""
    photos, detections = reads_pixels(cfg), SavedDetections.of(cfg)
    return (
        _of_sets("the validation data", [validation_name(cfg)], photos, detections)
        | _of_sets("DATASETS.TRAIN", cfg.DATASETS.TRAIN, photos, detections)
        | _of_sets("DATASETS.LAYOUTS", cfg.DATASETS.LAYOUTS, photos=False)
    )


def run_fingerprint(cfg: CfgNode) -> Fingerprint:
    """Also of the test sets and the settings. One that names a file or folder is its content."""
    fingerprint = training_fingerprint(cfg)
    fingerprint |= _of_sets(
        "DATASETS.TEST", cfg.DATASETS.TEST, reads_pixels(cfg), SavedDetections.of(cfg)
    )
    for key, value in flatten(cfg).items():
        if key not in _NO_INPUTS:
            value = locate(value) if key == "MODEL.WEIGHTS" and value else value
            is_path = isinstance(value, str) and os.path.exists(value)
            fingerprint[key] = path_digest(Path(value)) if is_path else repr(value)
    return fingerprint


def _of_sets(
    what: str, names: Sequence[str], photos: bool, detections: SavedDetections | None = None
) -> Fingerprint:
    datasets = [load_dataset(name) for name in names]
    fingerprint = {f"the annotations of {what}": digest(map(_of_annotations, datasets))}
    if photos:
        paths = [x.image_path(index) for x in datasets for index in range(len(x))]
        files = list(dict.fromkeys(paths))  # A video is read once, not for each of its frames.
        with ThreadPoolExecutor() as threads:  # A network disk answers many requests at once.
            digests = dict(zip(files, threads.map(file_digest, files), strict=True))
        fingerprint[f"the photos of {what}"] = digest(map(digests.__getitem__, paths))
    if detections:
        graphs = (graph for dataset in datasets for graph in detections.on_each(dataset))
        fingerprint[f"the detections of {what}"] = digest(map(_of_objects, graphs))
    return fingerprint


def _of_objects(graph: SceneGraph) -> bytes:
    masks = list(graph.object_columns.get("mask", ()))
    return msgspec.json.encode(
        (graph.label_names, masks, graph.boxes.tobytes(), graph.scores.tobytes())
    )


def _of_annotations(dataset: Dataset) -> bytes:
    arrays = (
        dataset.sizes(),
        dataset.counts(),
        dataset.labels(),
        dataset.boxes(),
        dataset.relations(),
    )
    names = dataset.vocabulary.objects, dataset.vocabulary.predicates
    parts = [msgspec.json.encode(names), *(array.tobytes() for array in arrays)]
    if "others" in dataset.store.columns:
        masks = (graph.object_columns.get("mask", ()) for graph in dataset)
        parts += (msgspec.json.encode(list(image)) for image in masks if len(image))
    return digest(parts).encode()
