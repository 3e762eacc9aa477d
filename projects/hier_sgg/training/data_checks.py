"""Data that a model cannot be scored on, found before any time is spent on it."""

import logging
import os

import numpy as np
from detectron2.config import CfgNode

from hier_sgg.annotations import Dataset
from hier_sgg.data import OutputWords, load_dataset, reads_pixels
from hier_sgg.errors import InputError, some_of
from hier_sgg.modeling.relation import MAX_OBJECTS

logger = logging.getLogger(__name__)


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
        theirs = dataset.vocabulary
        to_class, to_predicate = theirs.indices_in(OutputWords.of(cfg).vocabulary)
        kinds = [("objects", theirs.objects, to_class, dataset.labels())]
        if cfg.MODEL.RELATION_ON:
            used = dataset.triplets()[:, 2]
            kinds.append(("relations", theirs.predicates, to_predicate, used[used >= 0]))
        for kind, names, ours, used in kinds:
            counts = np.bincount(used[ours[used] < 0], minlength=len(names))
            lacking = [repr(names[i]) for i in np.argsort(-counts, kind="stable") if counts[i]]
            problem = (
                f"has no name for {counts.sum():,} of the {len(used):,} {kind} of {name}: "
                f"{some_of(lacking)}"
            )
            if 2 * counts.sum() > len(used):
                raise InputError(f"{cfg.MODEL.WEIGHTS} is for another vocabulary. It {problem}")
            if lacking:
                logger.warning(f"{cfg.MODEL.WEIGHTS} {problem}")
