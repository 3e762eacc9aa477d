"""Mistakes in a config, found before a run has spent any time."""

from detectron2.config import CfgNode

from hier_sgg.config import flatten
from hier_sgg.data import OutputWords, load_dataset
from hier_sgg.errors import InputError, at_least_one, one_of
from hier_sgg.metrics import PROTOCOLS
from hier_sgg.modeling.sources import source_type

_FIXED = {
    "MODEL.LOAD_PROPOSALS": False,
    "TEST.PRECISE_BN.ENABLED": False,
    "DATALOADER.SAMPLER_TRAIN": "TrainingSampler",
}


def check_training(cfg: CfgNode) -> None:
    settings = flatten(cfg)
    for key, value in _FIXED.items():
        if settings[key] != value:
            raise InputError(f"for scene graphs, {key} must be {value}")
    for key in "SOLVER.MAX_ITER", "SOLVER.CHECKPOINT_PERIOD":
        at_least_one(key, settings[key])
    if cfg.DATASETS.LAYOUTS and not source_type(cfg).gives_names:
        raise InputError("DATASETS.LAYOUTS needs TASK predcls, or sgdet with a detector")
    schedules = ("WarmupMultiStepLR", "WarmupCosineLR")
    one_of("SOLVER.LR_SCHEDULER_NAME", cfg.SOLVER.LR_SCHEDULER_NAME, schedules)


def check_test_sets(cfg: CfgNode) -> None:
    """`cfg.MODEL.DATA` must be filled in."""
    for protocol in cfg.TEST.PROTOCOLS or [None]:
        one_of("an entry of TEST.PROTOCOLS", protocol, list(PROTOCOLS))
    for name in cfg.DATASETS.TEST:
        if not len(dataset := load_dataset(name)):
            raise InputError(f"the test set {name} has no images")
        shared = dataset.vocabulary.indices_in(OutputWords.of(cfg).vocabulary)
        for kind, indices in zip(("class", "predicate"), shared, strict=True):
            if (indices < 0).all():
                raise InputError(f"the model is for another vocabulary: it has no {kind} of {name}")
