"""Loaders that read the shared store directly, and whose batches depend on the seed alone."""

import io
import os
import pickle
from collections.abc import Iterator
from itertools import chain, count, islice
from typing import Any

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.data import MapDataset
from detectron2.data.samplers import InferenceSampler, TrainingSampler
from detectron2.utils import comm
from torch import Tensor
from torch.utils.data import DataLoader

from hier_sgg.annotations import Dataset
from hier_sgg.errors import InputError

from .catalog import Records
from .layouts import load_layouts
from .mapper import SceneGraphMapper

_MAX_UNREADABLE_IN_A_ROW = 20


class _Samples:
    """Maps (position in the run, image index) to the model's input, seeded by that position.

    It has a "seed" for the model's own sampling. An unreadable image gives way to another, and is
    listed under "skipped". If there is none to be found, the error is returned, because a worker's
    exception would arrive as a traceback.
    """

    def __init__(self, dataset: Dataset, mapper: SceneGraphMapper, seed: int) -> None:
        self.records, self.mapper, self.seed = Records(dataset), mapper, seed

    def __getitem__(self, key: tuple[int, int]) -> dict[str, Any] | InputError:
        position, index = key
        np.random.seed([self.seed, position])  # noqa: NPY002  Detectron2's augmentations use it.
        rng = np.random.default_rng([self.seed, position])
        skipped: list[str] = []
        for _ in range(_MAX_UNREADABLE_IN_A_ROW):
            record = self.records[index]
            if (inputs := self.mapper(record)) is not None:
                return inputs | {"skipped": skipped, "seed": int(rng.integers(2**32))}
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
    cfg: CfgNode, dataset: Dataset, start_iter: int = 0
) -> Iterator[list[dict[str, Any]]]:
    """This rank's batches from `start_iter` on, as an unbroken run would have had them.

    In each, any images of DATASETS.LAYOUTS follow the photos, and have no "image".
    """
    if cfg.DATALOADER.FILTER_EMPTY_ANNOTATIONS:
        dataset = dataset.subset(dataset.counts()[:, 0] > 0)
    photos = _Samples(dataset, SceneGraphMapper(cfg, True), cfg.SEED)
    streams = [_batches(cfg, photos, "IMS_PER_BATCH", start_iter)]
    if cfg.DATASETS.LAYOUTS:
        mapper = SceneGraphMapper(cfg, True, pixels=False)
        graphs = load_layouts(cfg.DATASETS.LAYOUTS, mapper.vocabulary, cfg.DATASETS.ALIKE)
        layouts = _Samples(graphs, mapper, cfg.SEED)
        streams.append(_batches(cfg, layouts, "LAYOUTS_PER_BATCH", start_iter))
    for parts in zip(*streams, strict=True):
        batch = list(chain(*parts))
        for inputs in batch:
            if isinstance(inputs, InputError):
                raise inputs
        yield batch


def _batches(cfg: CfgNode, samples: Any, size_key: str, start_iter: int) -> Iterator[list[Any]]:
    ranks, size = comm.get_world_size(), cfg.SOLVER[size_key]
    if size < 1 or size % ranks:
        raise InputError(f"SOLVER.{size_key} must be a multiple of the {ranks} processes")
    keys = zip(count(comm.get_rank(), ranks), TrainingSampler(len(samples.records), seed=cfg.SEED))
    loader = DataLoader(
        samples,
        size // ranks,
        sampler=islice(keys, start_iter * size // ranks, None),
        num_workers=_workers(cfg),
        collate_fn=_pack,
    )
    return (pickle.loads(batch.numpy().data) for batch in loader)


def build_test_loader(cfg: CfgNode, dataset: Dataset) -> DataLoader:
    """This rank's share of the images, one at a time."""
    return DataLoader(
        MapDataset(Records(dataset), SceneGraphMapper(cfg, False)),
        sampler=InferenceSampler(len(dataset)),
        num_workers=_workers(cfg),
        collate_fn=list,
    )
