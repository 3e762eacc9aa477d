"""Mistakes in a run's config and data, found before it has spent any time."""

import logging
import os
from collections.abc import Iterable

import numpy as np
from detectron2.config import CfgNode

from hier_sgg.annotations import Dataset
from hier_sgg.config import flatten
from hier_sgg.data import (
    ClassMatcher,
    LabelSpace,
    OutputWords,
    SavedDetections,
    load_dataset,
    reads_pixels,
)
from hier_sgg.data.splits import with_given_names
from hier_sgg.errors import InputError, at_least_one, one_of, some_of
from hier_sgg.metrics import PROTOCOLS
from hier_sgg.modeling.relation import MAX_OBJECTS
from hier_sgg.modeling.sources import source_type

logger = logging.getLogger(__name__)

_FIXED: dict[str, object] = {"MODEL.LOAD_PROPOSALS": False, "TEST.PRECISE_BN.ENABLED": False}


def check_training(cfg: CfgNode) -> None:
    settings = flatten(cfg)
    for key, value in _FIXED.items():
        if settings[key] != value:
            raise InputError(f"for scene graphs, {key} must be {value}")
    for key in "SOLVER.MAX_ITER", "SOLVER.CHECKPOINT_PERIOD":
        at_least_one(key, settings[key])
    if cfg.DATASETS.LAYOUTS and not source_type(cfg).gives_names:
        raise InputError("DATASETS.LAYOUTS needs TASK predcls, or sgdet with a detector")
    for key, value in {"MODEL.ROI_RELATION_HEAD.TASK": "sgdet", "MODEL.RELATION_ON": True}.items():
        if cfg.DATASETS.DETECTIONS and settings[key] != value:
            raise InputError(f"training on DATASETS.DETECTIONS needs {key} {value}")
    schedules = ("WarmupMultiStepLR", "WarmupCosineLR")
    one_of("SOLVER.LR_SCHEDULER_NAME", cfg.SOLVER.LR_SCHEDULER_NAME, schedules)
    if cfg.DATASETS.TRAIN:  # Before its photos are looked for, which a detector's file may lack.
        check_relations(cfg, map(load_dataset, cfg.DATASETS.TRAIN))


def check_relations(cfg: CfgNode, train: Iterable[Dataset]) -> None:
    if cfg.MODEL.RELATION_ON and not any(dataset.counts()[:, 1].any() for dataset in train):
        raise InputError(
            "DATASETS.TRAIN has no relations. A file of boxes alone, such as COCO results, YOLO "
            "labels or MOT text, goes in DATASETS.DETECTIONS, beside annotations with relations. "
            "With MODEL.RELATION_ON false, it can train a detector"
        )


def check_test_sets(cfg: CfgNode) -> None:
    """`cfg.MODEL.DATA` must be filled in."""
    for protocol in cfg.TEST.PROTOCOLS or [None]:
        one_of("an entry of TEST.PROTOCOLS", protocol, list(PROTOCOLS))
    for name in cfg.DATASETS.TEST:
        if not len(dataset := load_dataset(name)):
            raise InputError(f"the test set {name} has no images")
        shared = dataset.vocabulary.indices_in(OutputWords.of(cfg).vocabulary)
        kinds = ("class", "predicate") if cfg.MODEL.RELATION_ON else ("class",)
        for kind, indices in zip(kinds, shared, strict=False):
            if (indices < 0).all():
                raise InputError(f"the model is for another vocabulary: it has no {kind} of {name}")


def check_photos(cfg: CfgNode, *keys: str) -> None:
    """Refuse a set, under these keys of DATASETS, that lacks most of the photos to be read."""
    for key in keys if reads_pixels(cfg) else ():
        for name in dict.fromkeys(cfg.DATASETS[key]):
            paths = map((dataset := load_dataset(name)).image_path, range(len(dataset)))
            missing = [path for path in paths if not os.path.isfile(path)]
            if 2 * len(missing) > len(dataset):
                advice = ". Annotations alone go in DATASETS.LAYOUTS" if key == "TRAIN" else ""
                raise InputError(
                    f"DATASETS.{key}: {len(missing):,} of the {len(dataset):,} photos of {name} "
                    f"are missing, such as {missing[0]}{advice}"
                )


def check_detections(cfg: CfgNode, *keys: str) -> None:
    """Refuse a set, under these keys of DATASETS, for which DATASETS.DETECTIONS has nothing."""
    saved, source = SavedDetections.of(cfg), source_type(cfg)
    if saved is None and source.reads_detections:
        raise InputError("this model finds no objects of its own, so it needs DATASETS.DETECTIONS")
    if saved is None:
        return
    if not source.reads_detections:
        raise InputError(f"MODEL.SOURCE {source.__name__} does not read DATASETS.DETECTIONS")
    at_least_one("TEST.DETECTIONS_PER_IMAGE", cfg.TEST.DETECTIONS_PER_IMAGE)
    matcher = ClassMatcher(LabelSpace.of(cfg).objects, cfg.MODEL.DETR.ALIASES)
    data = with_given_names(cfg).DATASETS
    for name in dict.fromkeys(name for key in keys for name in data[key]):
        dataset, words, lacking = load_dataset(name), set[str](), 0
        for graph in saved.on_each(dataset):
            words.update(graph.label_names)
            lacking += not len(graph.labels)
        if not (classes := sorted(words)):
            examples = some_of([file.file_name(0) for file in saved.files if len(file)], 3)
            raise InputError(
                f"DATASETS.DETECTIONS has nothing for any image of {name}. "
                f"It is about other photos, such as: {examples}"
            )
        if lacking:
            logger.warning(f"{lacking:,} of the {len(dataset):,} images of {name} lack detections")
        rows = zip(classes, matcher.rows(classes), strict=True)
        unknown = [repr(word) for word, row in rows if row == len(matcher.classes)]
        advice = "MODEL.DETR.ALIASES pairs the data's names with the detector's"
        if len(unknown) == len(classes):
            raise InputError(
                f"no detection on {name} has a class of the data: {some_of(unknown)}. {advice}"
            )
        if unknown:
            logger.warning(f"Leaving out the detections of {some_of(unknown)} on {name}. {advice}")


def check_object_counts(cfg: CfgNode, val: Dataset | None = None) -> None:
    """The head is given the boxes of `val`, to calibrate, and outside SGDet of the test sets."""
    datasets = [] if val is None or not cfg.MODEL.RELATION_ON else [val]
    if cfg.MODEL.ROI_RELATION_HEAD.TASK != "sgdet":
        datasets += map(load_dataset, cfg.DATASETS.TEST)
    for dataset in datasets:
        if (counts := dataset.counts()[:, 0]).max(initial=0) > MAX_OBJECTS:
            raise InputError(
                f"{dataset.image_path(int(counts.argmax()))}: {counts.max():,} objects are over "
                f"the limit of {MAX_OBJECTS:,} an image that a model scores"
            )


def check_vocabulary(cfg: CfgNode) -> None:
    """Refuse MODEL.WEIGHTS if they lack the names of most of a test set's objects or relations."""
    for name in cfg.DATASETS.TEST:
        dataset = load_dataset(name)
        annotated = dataset.vocabulary
        to_class, to_predicate = annotated.indices_in(OutputWords.of(cfg).vocabulary)
        kinds = [("objects", annotated.objects, to_class, dataset.labels())]
        if cfg.MODEL.RELATION_ON:
            used = dataset.triplets()[:, 2]
            kinds.append(("relations", annotated.predicates, to_predicate, used[used >= 0]))
        for kind, names, to_model, used in kinds:
            counts = np.bincount(used[to_model[used] < 0], minlength=len(names))
            lacking = [repr(names[i]) for i in np.argsort(-counts, kind="stable") if counts[i]]
            problem = (
                f"has no name for {counts.sum():,} of the {len(used):,} {kind} of {name}: "
                f"{some_of(lacking)}"
            )
            if 2 * counts.sum() > len(used):
                raise InputError(f"{cfg.MODEL.WEIGHTS} is for another vocabulary. It {problem}")
            if lacking:
                logger.warning(f"{cfg.MODEL.WEIGHTS} {problem}")
