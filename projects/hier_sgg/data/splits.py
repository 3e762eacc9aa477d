"""The training and validation data of a config, and what the config learns from them."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np
from detectron2.config import CfgNode

from hier_sgg.annotations import Dataset
from hier_sgg.errors import InputError
from hier_sgg.hierarchy import Hierarchy, build_hierarchy
from hier_sgg.structures import Vocabulary

from .catalog import load_dataset

logger = logging.getLogger(__name__)

MAX_HELD_OUT = 1000


class Splits(NamedTuple):
    """`val` may be empty."""

    train: Dataset
    val: Dataset


def load_splits(cfg: CfgNode) -> Splits:
    """DATASETS.TRAIN and VAL. Without VAL, a seeded slice is taken out of TRAIN."""
    if not cfg.DATASETS.TRAIN:
        raise InputError("DATASETS.TRAIN is empty")
    train = _joined(cfg.DATASETS.TRAIN)
    if cfg.DATASETS.VAL:
        return Splits(train, _joined(cfg.DATASETS.VAL))
    if not 0 <= (fraction := cfg.DATASETS.VAL_FRACTION) < 1:
        raise InputError(f"DATASETS.VAL_FRACTION must be from 0 to below 1, not {fraction}")
    # The seed is fixed, so that runs which differ in SEED are validated on the same images.
    order = np.random.default_rng(0).permutation(len(train))
    held_out = order < min(int(fraction * len(train)), MAX_HELD_OUT)
    return Splits(train.subset(~held_out), train.subset(held_out))


def _joined(names: Sequence[str]) -> Dataset:
    parts = [load_dataset(name) for name in names]
    if len(parts) == 1:
        return parts[0]
    graphs = (
        replace(graph, file_name=str(part.image_path(index)))
        for part in parts
        for index, graph in enumerate(part)
    )
    return Dataset.from_graphs(graphs, reduce(Vocabulary.union, [x.vocabulary for x in parts]))


def configure_from_data(cfg: CfgNode) -> Splits:
    """Write the training data's names, counts and hierarchy into `cfg.MODEL.DATA`.

    Paths in DATASETS become registered names, which Detectron2's own loaders can then open.
    """
    splits = load_splits(cfg)
    for name in cfg.DATASETS.TEST:
        test = load_dataset(name)
        if test.images == splits.train.images and (
            shared := sum(
                splits.train.index_of(test.file_name(i)) is not None for i in range(len(test))
            )
        ):
            logger.warning(f"{shared} of the {len(test)} images of {name} are also trained on")
    train, settings = splits.train, cfg.MODEL.HIERARCHY
    objects, predicates = train.vocabulary.objects, train.vocabulary.predicates
    objects = tuple(dict.fromkeys([*objects, *cfg.MODEL.DETR.EXTRA_CLASSES]))
    annotated = train.triplets()[:, 2]
    if not len(annotated):
        raise InputError(f"DATASETS.TRAIN ({', '.join(cfg.DATASETS.TRAIN)}) has no relations")
    if annotated.min() < 0:
        raise InputError(
            'DATASETS.TRAIN has relations of "level": "parent", which name no predicate'
        )
    if settings.FILE:
        hierarchy = Hierarchy.load(settings.FILE, predicates)
    else:
        hierarchy = build_hierarchy(
            predicates,
            settings.NUM_GROUPS or None,
            settings.METHOD,
            dataset=train,
            vectors=settings.VECTORS or None,
            seed=max(cfg.SEED, 0),
        )
    set_model_data(
        cfg,
        {
            "OBJECTS": list(objects),
            "PREDICATES": list(predicates),
            "PARENTS": list(hierarchy.parents),
            "PARENT_INDEX": hierarchy.parent_index.tolist(),
            "OBJECT_COUNTS": np.bincount(train.labels(), minlength=len(objects)).tolist(),
            "PREDICATE_COUNTS": np.bincount(annotated, minlength=len(predicates)).tolist(),
        },
    )
    return splits


def set_model_data(cfg: CfgNode, data: dict[str, list]) -> None:
    """Set `cfg.MODEL.DATA` and the class count that follows from it, even if `cfg` is frozen."""
    cfg.MODEL.DATA.update(data)
    cfg.MODEL.ROI_HEADS.update(NUM_CLASSES=len(data["OBJECTS"]))


def vocabulary_of(cfg: CfgNode) -> Vocabulary:
    if not cfg.MODEL.DATA.OBJECTS:
        raise InputError("the config has no classes yet: call hier_sgg.configure_from_data(cfg)")
    return Vocabulary(cfg.MODEL.DATA.OBJECTS, cfg.MODEL.DATA.PREDICATES)


def hierarchy_of(cfg: CfgNode) -> Hierarchy:
    data = cfg.MODEL.DATA
    groups: dict[str, list[str]] = {parent: [] for parent in data.PARENTS}
    for predicate, parent in zip(data.PREDICATES, data.PARENT_INDEX, strict=True):
        groups[data.PARENTS[parent]].append(predicate)
    return Hierarchy(groups, data.PREDICATES)
