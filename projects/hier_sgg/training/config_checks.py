"""Mistakes in a config, found before a run has spent any time."""

import json
from typing import Any

from detectron2.config import CfgNode

from hier_sgg.config import flatten, has_detector, one_of
from hier_sgg.data import load_dataset, vocabulary_of
from hier_sgg.errors import InputError
from hier_sgg.metrics import PROTOCOLS

_FIXED = {
    "MODEL.MASK_ON": False,
    "MODEL.KEYPOINT_ON": False,
    "MODEL.LOAD_PROPOSALS": False,
    "TEST.PRECISE_BN.ENABLED": False,
    "DATALOADER.SAMPLER_TRAIN": "TrainingSampler",
}
# The beginnings of the keys that may differ between training a model and scoring it.
_FREE = (
    *("INPUT.MIN_", "INPUT.MAX_", "INPUT.CROP", "INPUT.RANDOM_FLIP", "TEST."),
    *(f"MODEL.{key}" for key in ("WEIGHTS", "DEVICE", "PRECISION", "DATA.", "HIERARCHY.")),
    *(f"MODEL.BACKBONE.{key}" for key in ("FROZEN", "FREEZE_AT", "CACHE_GIB")),
    *(f"MODEL.DETR.{key}" for key in ("NAME", "DETECTIONS", "NMS_THRESH")),
    "MODEL.ROI_RELATION_HEAD.LIGHT.PAIRS",
    *(f"MODEL.RPN.{key}" for key in ("PRE_NMS", "POST_NMS", "NMS_THRESH")),
    *(f"MODEL.ROI_HEADS.{key}" for key in ("SCORE_THRESH_TEST", "NMS_THRESH_TEST")),
    *(
        f"MODEL.ROI_RELATION_HEAD.{key}"
        for key in ("TASK", "LOGIT_", "OBJECT_NMS", "SAMPLER.", "LOSS.", "GRAPH_RCNN.PAIR")
    ),
)


def _check_counts(settings: dict[str, Any], *keys: str) -> None:
    for key in keys:
        if settings[key] < 1:
            raise InputError(f"{key} must be 1 or more")


def check_training(cfg: CfgNode) -> None:
    settings = flatten(cfg)
    for key, value in _FIXED.items():
        if settings[key] != value:
            raise InputError(f"for scene graphs, {key} must be {value}")
    _check_counts(settings, "SOLVER.MAX_ITER", "SOLVER.CHECKPOINT_PERIOD")
    if cfg.DATASETS.LAYOUTS and not (
        has_detector(cfg) or cfg.MODEL.ROI_RELATION_HEAD.TASK == "predcls"
    ):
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
        shared = dataset.vocabulary.indices_in(vocabulary_of(cfg))
        for kind, indices in zip(("class", "predicate"), shared, strict=True):
            if (indices < 0).all():
                raise InputError(f"the model is for another vocabulary: it has no {kind} of {name}")


def check_same_model(cfg: CfgNode, trained: CfgNode) -> None:
    """Refuse a config that would run the weights in another way than they were trained."""
    ours, theirs = (json.loads(json.dumps(flatten(x))) for x in (cfg, trained))
    theirs.pop("MODEL.DETR.VIT")  # Its folder may have moved. The checksum says if it is the same.
    for key, value in theirs.items():
        is_models = key.startswith(("MODEL.", "INPUT.")) and not key.startswith(_FREE)
        if is_models and ours.get(key, value) != value:
            raise InputError(
                f"{trained.MODEL.WEIGHTS} was trained with {key} {value!r}, not {ours[key]!r}. "
                "Its run's config.yaml has all its settings"
            )
