"""Loaders that read the shared store directly, and whose batches depend on the seed alone."""

import io
import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, count, islice
from typing import Any

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.data import DatasetCatalog, MapDataset
from detectron2.data.samplers import InferenceSampler
from detectron2.utils import comm
from detectron2.utils.events import get_event_storage
from torch import Tensor
from torch.utils.data import ConcatDataset, DataLoader

from hier_sgg.annotations import Dataset
from hier_sgg.errors import InputError

from .catalog import Records, load_dataset
from .layouts import load_layouts
from .mapper import SceneGraphMapper
from .samplers import BiLevelSampler, build_sampler
from .splits import held_out_config

Mapper = Callable[[dict[str, Any]], dict[str, Any] | None]
_MAX_UNREADABLE_IN_A_ROW = 20


class _Samples:
    """Maps (position in the run, image index) to the model's input, seeded by that position.

    It has a "seed" for the model's own sampling. An unreadable image gives way to another, and is
    listed under "skipped". If there is none to be found, the error is returned, because a worker's
    exception would arrive as a traceback.
    """

    def __init__(self, cfg: CfgNode, sets: Sequence[Records], mapper: Mapper) -> None:
        self.records: ConcatDataset = ConcatDataset(sets)
        self.sampler, self.mapper, self.seed = build_sampler(cfg, sets), mapper, cfg.SEED

    def __getitem__(self, key: tuple[int, int]) -> dict[str, Any] | InputError:
        position, index = key
        np.random.seed([self.seed, position])  # noqa: NPY002  Detectron2's augmentations use it.
        rng = np.random.default_rng([self.seed, position])
        skipped: list[str] = []
        for _ in range(_MAX_UNREADABLE_IN_A_ROW):
            record = self.records[index]
            if (inputs := self.mapper(record)) is not None:
                inputs = inputs | {"skipped": skipped, "seed": int(rng.integers(2**32))}
                if isinstance(self.sampler, BiLevelSampler):
                    inputs["relations"] = self.sampler.thin(index, inputs["relations"], rng)
                return inputs
            skipped.append(record["file_name"])
            index = int(rng.integers(len(self.records)))
        return InputError(f"{len(skipped)} training images in a row are unreadable: {skipped[0]}…")


class _ArrayPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        return (torch.from_numpy, (value.numpy(),)) if isinstance(value, Tensor) else NotImplemented


def _pack(batch: list[Any]) -> Tensor:
    """The batch as one tensor. A worker hands over each tensor by a connection of its own."""
    data = io.BytesIO()
    _ArrayPickler(data, protocol=5).dump(batch)
    return torch.frombuffer(data.getbuffer(), dtype=torch.uint8)


def _workers(cfg: CfgNode) -> int:
    return min(cfg.DATALOADER.NUM_WORKERS, os.cpu_count() or 1)


def build_train_loader(
    cfg: CfgNode, mapper: Mapper | None = None, start_iter: int | None = None
) -> Iterator[list[dict[str, Any]]]:
    """This rank's batches from `start_iter` on, as an unbroken run would have had them.

    In each, any images of DATASETS.LAYOUTS follow the photos, and have no "image".

    Args:
        mapper: for the photos, in place of a `SceneGraphMapper`.
        start_iter: by default, that of the trainer which draws the first batch.
    """
    cfg = held_out_config(cfg)
    start_iter = _current_iteration() if start_iter is None else start_iter
    records = list(map(DatasetCatalog.get, cfg.DATASETS.TRAIN))
    photos = _Samples(cfg, records, mapper or SceneGraphMapper(cfg, True))
    streams = [_batches(cfg, photos, "IMS_PER_BATCH", start_iter)]
    if cfg.DATASETS.LAYOUTS:
        blind = SceneGraphMapper(cfg, True, pixels=False)
        sets = load_layouts(cfg.DATASETS.LAYOUTS, blind.vocabulary, cfg.DATASETS.ALIKE)
        layouts = _Samples(cfg, list(map(Records, sets)), blind)
        streams.append(_batches(cfg, layouts, "LAYOUTS_PER_BATCH", start_iter))
    for parts in zip(*streams, strict=True):
        batch = list(chain(*parts))
        for inputs in batch:
            if isinstance(inputs, InputError):
                raise inputs
        yield batch


def _current_iteration() -> int:
    try:
        return get_event_storage().iter
    except AssertionError:  # No trainer is running.
        return 0


def _batches(cfg: CfgNode, samples: Any, size_key: str, start_iter: int) -> Iterator[list[Any]]:
    ranks, size = comm.get_world_size(), cfg.SOLVER[size_key]
    if size < 1 or size % ranks:
        raise InputError(f"SOLVER.{size_key} must be a multiple of the {ranks} processes")
    keys = zip(count(comm.get_rank(), ranks), samples.sampler)
    loader = DataLoader(
        samples,
        size // ranks,
        sampler=islice(keys, start_iter * size // ranks, None),
        num_workers=_workers(cfg),
        collate_fn=_pack,
    )
    return (pickle.loads(batch.numpy().data) for batch in loader)


def build_test_loader(
    cfg: CfgNode, dataset: Dataset | str, mapper: Mapper | None = None
) -> DataLoader:
    """This rank's share of the images of a data set, or of its name or path, one at a time."""
    records = Records(load_dataset(dataset) if isinstance(dataset, str) else dataset)
    return DataLoader(
        MapDataset(records, mapper or SceneGraphMapper(cfg, False)),
        sampler=InferenceSampler(len(records)),
        num_workers=_workers(cfg),
        collate_fn=list,
    )
