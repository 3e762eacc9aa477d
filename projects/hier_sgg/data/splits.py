"""Which images a config trains on, and which it holds out.

The parts get names in the catalog, so that any loader reads only what may be trained on. Such a
name is the user's own, followed by a tag that stands for the settings which made the split.
"""

import logging
import re
import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np
from detectron2.config import CfgNode

from hier_sgg.annotations import Dataset
from hier_sgg.annotations.overlap import shared_images
from hier_sgg.errors import InputError
from hier_sgg.structures import Vocabulary

from .catalog import Selection, load_dataset, load_records, register_selection

logger = logging.getLogger(__name__)

MAX_HELD_OUT = 1000
_TAG = re.compile(r" \[(TRAIN|LAYOUTS) [0-9a-f]{8}\]$")


class Splits(NamedTuple):
    """`val` may be empty. A set that is listed twice is in `train` twice."""

    train: Dataset
    val: Dataset


_splits_by_names: dict[tuple[str, ...], Splits] = {}


def hold_out(cfg: CfgNode) -> Splits:
    """Replace DATASETS.TRAIN and LAYOUTS by names for them without the validation images.

    Those are DATASETS.VAL or, without it, a seeded slice of TRAIN. They stay out under whatever
    name a set has them.
    """
    data = with_given_names(cfg).DATASETS
    if not data.TRAIN:
        raise InputError("DATASETS.TRAIN is empty")
    sets = _Joined(data.TRAIN)
    if data.VAL:
        in_slice, val = np.zeros(len(sets.dataset), bool), _Joined(data.VAL).select()
    else:
        in_slice = _seeded_slice(sets.dataset, data.VAL_FRACTION)
        val = sets.select(in_slice)
    register_selection(_name(cfg, "VAL"), val, like=(data.VAL or data.TRAIN)[0])

    kept, layouts = sets.without(val.dataset, in_slice, "TRAIN"), _tagged(cfg, "LAYOUTS")
    if (sets.dataset.labels() < 0).any():
        raise InputError(f"DATASETS.TRAIN ({', '.join(data.TRAIN)}) has objects without a label")
    drawn = (sets.dataset.counts()[:, 0] > 0) | (not cfg.DATALOADER.FILTER_EMPTY_ANNOTATIONS)
    for name in sets.names:
        part = sets.select(kept & drawn & sets.rows_of(name))
        register_selection(_name(cfg, "TRAIN", name), part, like=name)
    for name in dict.fromkeys(data.LAYOUTS):
        one = _Joined([name])
        part = one.select(one.without(val.dataset, np.zeros(len(one.dataset), bool), "LAYOUTS"))
        register_selection(_name(cfg, "LAYOUTS", name), part, like=name)

    rows = np.concatenate([np.flatnonzero(kept & sets.rows_of(name)) for name in data.TRAIN])
    cfg.DATASETS.TRAIN, cfg.DATASETS.LAYOUTS = _tagged(cfg, "TRAIN"), layouts
    splits = _splits_by_names[cfg.DATASETS.TRAIN] = Splits(sets.dataset.subset(rows), val.dataset)
    return splits


def held_out_config(cfg: CfgNode) -> CfgNode:
    """`cfg` itself if `hold_out` has been applied to it, else a copy to which it has."""
    names = tuple(cfg.DATASETS.TRAIN), tuple(cfg.DATASETS.LAYOUTS)
    if names[0] not in _splits_by_names or names != (
        _tagged(cfg, "TRAIN"),
        _tagged(cfg, "LAYOUTS"),
    ):
        hold_out(cfg := with_given_names(cfg))
    return cfg


def load_splits(cfg: CfgNode) -> Splits:
    """What `hold_out` gives, without a change to `cfg`."""
    return _splits_by_names[tuple(held_out_config(cfg).DATASETS.TRAIN)]


def with_given_names(cfg: CfgNode) -> CfgNode:
    """A copy, not frozen, with the names that DATASETS had before `hold_out`."""
    cfg = cfg.clone()
    cfg.defrost()
    for key in ("TRAIN", "LAYOUTS"):
        cfg.DATASETS[key] = _untagged(cfg.DATASETS[key])
    return cfg


def validation_name(cfg: CfgNode) -> str:
    """After `hold_out`, the validation images' name in the catalog. It is never one of TEST's."""
    names = cfg.DATASETS.VAL
    return names[0] if len(names) == 1 and names[0] not in cfg.DATASETS.TEST else _name(cfg, "VAL")


def count_trained_on(cfg: CfgNode, dataset: Dataset) -> int:
    """How many images of `dataset` the config trains on, as photos or as layouts."""
    data = held_out_config(cfg).DATASETS
    return int(shared_images(dataset, *map(load_dataset, {*data.TRAIN, *data.LAYOUTS})).sum())


def _seeded_slice(dataset: Dataset, fraction: float) -> np.ndarray:
    """(I,) bool. Runs that differ in SEED are validated on the same images.

    Neighbouring frames are nearly copies, so it takes whole videos, and of one more the end.
    """
    if not 0 <= fraction < 1:
        raise InputError(f"DATASETS.VAL_FRACTION must be from 0 to below 1, not {fraction}")
    count, frames = len(dataset), dataset.frames()
    ranks, of_videos = np.random.default_rng(0).permutation(count), dict[str, int]()
    for index in np.flatnonzero(frames >= 0).tolist():
        ranks[index] = of_videos.setdefault(dataset.file_name(index), ranks[index])
    return np.lexsort((-frames, ranks)).argsort() < min(int(fraction * count), MAX_HELD_OUT)


def _untagged(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(_TAG.sub("", name) for name in names)


def _tagged(cfg: CfgNode, key: str) -> tuple[str, ...]:
    return tuple(_name(cfg, key, name) for name in _untagged(cfg.DATASETS[key]))


def _name(cfg: CfgNode, key: str, given: str = "validation") -> str:
    data = cfg.DATASETS
    names = [_untagged(names) for names in (data.TRAIN, data.VAL, data.LAYOUTS)]
    settings = ascii([names, data.VAL_FRACTION, cfg.DATALOADER.FILTER_EMPTY_ANNOTATIONS])
    return f"{given} [{key} {zlib.crc32(settings.encode()):08x}]"


class _Joined:
    """Several sets as one `dataset`, in which each comes once, and labels meet by name."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(dict.fromkeys(names))
        records, self._parts = zip(*map(load_records, self.names), strict=True)
        self._sources = [(x, part.vocabulary) for x, part in zip(records, self._parts, strict=True)]
        sizes = [len(part) for part in self._parts]
        rows = np.concatenate([np.arange(size) for size in sizes])
        self._places = np.column_stack([np.arange(len(sizes)).repeat(sizes), rows])
        self.dataset = self._parts[0] if len(sizes) == 1 else self._join()

    def _join(self) -> Dataset:
        graphs = (
            replace(graph, file_name=str(part.image_path(index)))
            for part in self._parts
            for index, graph in enumerate(part)
        )
        vocabulary = reduce(Vocabulary.union, [part.vocabulary for part in self._parts])
        return Dataset.from_graphs(graphs, vocabulary)

    def rows_of(self, name: str) -> np.ndarray:
        return self._places[:, 0] == self.names.index(name)

    def select(self, mask: np.ndarray | None = None) -> Selection:
        mask = np.ones(len(self.dataset), bool) if mask is None else mask
        return Selection(self.dataset.subset(mask), self._sources, self._places[mask])

    def without(self, val: Dataset, in_slice: np.ndarray, key: str) -> np.ndarray:
        """(I,) bool, the images that are neither in the slice nor in `val` by another record."""
        if not len(val):
            return ~in_slice
        shared, names = shared_images(self.dataset, val) & ~in_slice, ", ".join(self.names)
        if shared.any() and (shared | in_slice).all():
            raise InputError(
                f"every image of DATASETS.{key} ({names}) is a validation image too, so none is "
                "left to train on. Give DATASETS.VAL other images, or none to hold out a slice"
            )
        if shared.any():
            logger.info(
                f"{shared.sum():,} validation images are in {names}, and are left out of it"
            )
        return ~(shared | in_slice)
