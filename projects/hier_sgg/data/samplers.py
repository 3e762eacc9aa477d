"""Which training images are drawn how often, and which of their relations are learnt from."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.data.samplers import (
    RandomSubsetTrainingSampler,
    RepeatFactorTrainingSampler,
    TrainingSampler,
)
from torch.utils.data import ConcatDataset

from hier_sgg.annotations import Dataset
from hier_sgg.errors import InputError, in_range, one_of

from .catalog import Records
from .label_space import LabelSpace
from .relations import IGNORED, Relations

SAMPLERS = (
    "TrainingSampler",
    "RepeatFactorTrainingSampler",
    "RandomSubsetTrainingSampler",
    "PredicateRepeatSampler",
    "BiLevelSampler",
)


class PredicateRepeatSampler(RepeatFactorTrainingSampler):
    """Repeats an image by its rarest predicate, as LVIS does by class (Gupta et al., 2019).

    Args:
        predicates: the model's K.
        threshold: t. A predicate with the share f of all relations has the factor max(1, √(t / f)).

    Attributes:
        of_predicate, of_image: (K,) and (I,) repeat factors.
    """

    def __init__(
        self, datasets: Sequence[Dataset], predicates: Sequence[str], threshold: float, seed: int
    ) -> None:
        row_of = {name: row for row, name in enumerate(predicates)}
        rows = [np.array([row_of[x] for x in one.vocabulary.predicates], int) for one in datasets]
        used = np.concatenate([x[y.relations()[:, 2]] for x, y in zip(rows, datasets, strict=True)])
        counts = np.bincount(used, minlength=len(predicates)).clip(min=1)
        self.of_predicate = np.sqrt(threshold * len(used) / counts).clip(min=1)
        sizes = np.concatenate([dataset.counts()[:, 1] for dataset in datasets])
        self.of_image = np.ones(len(sizes))
        np.maximum.at(self.of_image, np.arange(len(sizes)).repeat(sizes), self.of_predicate[used])
        super().__init__(torch.from_numpy(self.of_image), seed=seed)


class BiLevelSampler(PredicateRepeatSampler):
    """Also ignores commoner relations in the repeated images, as BGNN does (Li et al., 2021).

    Args:
        drop_rate: γ. A relation is ignored with the chance γ (1 - its factor / its image's).
    """

    def __init__(
        self,
        datasets: Sequence[Dataset],
        predicates: Sequence[str],
        threshold: float,
        seed: int,
        drop_rate: float,
    ) -> None:
        super().__init__(datasets, predicates, threshold, seed)
        self.drop_rate = drop_rate

    def thin(self, image: int, relations: Relations, rng: np.random.Generator) -> Relations:
        """The mapper's `relations` of that image, with `IGNORED` for the predicates of some."""
        factors = self.of_predicate[relations.values.numpy()]
        dropped = rng.random(len(factors)) < self.drop_rate * (1 - factors / self.of_image[image])
        values = relations.values.masked_fill(torch.from_numpy(dropped), IGNORED)
        return replace(relations, values=values)


def check_sampler(cfg: CfgNode, size: int) -> None:
    """`size` is the number of images to draw from."""
    own = cfg.DATALOADER
    one_of("DATALOADER.SAMPLER_TRAIN", own.SAMPLER_TRAIN, SAMPLERS)
    for key in "REPEAT_THRESHOLD", "PREDICATE_THRESHOLD", "RANDOM_SUBSET_RATIO":
        in_range(f"DATALOADER.{key}", own[key], 0, 1)
    in_range("DATALOADER.DROP_RATE", own.DROP_RATE, 0, 10)
    if own.SAMPLER_TRAIN == "RandomSubsetTrainingSampler" and size * own.RANDOM_SUBSET_RATIO < 1:
        raise InputError(f"DATALOADER.RANDOM_SUBSET_RATIO leaves none of the {size:,} images")


def build_sampler(cfg: CfgNode, sets: Sequence[Records]) -> Iterable[int]:
    """This rank's endless indices into the joined `sets`. They depend on SEED alone."""
    own, seed, size = cfg.DATALOADER, cfg.SEED, sum(map(len, sets))
    check_sampler(cfg, size)
    if own.SAMPLER_TRAIN == "TrainingSampler":
        return TrainingSampler(size, seed=seed)
    if own.SAMPLER_TRAIN == "RandomSubsetTrainingSampler":
        return RandomSubsetTrainingSampler(size, own.RANDOM_SUBSET_RATIO, True, seed, seed)
    if own.SAMPLER_TRAIN == "RepeatFactorTrainingSampler":
        factors = RepeatFactorTrainingSampler.repeat_factors_from_category_frequency(
            ConcatDataset(sets), own.REPEAT_THRESHOLD
        )
        return RepeatFactorTrainingSampler(factors, seed=seed)
    datasets, predicates = [records.dataset for records in sets], LabelSpace.of(cfg).predicates
    if own.SAMPLER_TRAIN == "PredicateRepeatSampler":
        return PredicateRepeatSampler(datasets, predicates, own.PREDICATE_THRESHOLD, seed)
    return BiLevelSampler(datasets, predicates, own.PREDICATE_THRESHOLD, seed, own.DROP_RATE)
