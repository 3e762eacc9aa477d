"""Mistakes in a model's settings that no single stage can see."""

import json

import msgspec
import torch
from detectron2.config import CfgNode
from detectron2.modeling import BACKBONE_REGISTRY

from hier_sgg.errors import InputError
from hier_sgg.modeling import STAGE_REGISTRIES
from hier_sgg.modeling.stage import look_up

from .reading import flatten

RATES = "VERB_RATE", "LABEL_RATE"
_SHAPES = {
    "MODEL.DETR.ALIASES": (list[tuple[str, str]], "[['our name', 'their name'], …]"),
    "DATASETS.ALIKE": (list[list[str]], "[['horse', 'zebra', …], …]"),
    "MODEL.DETR.TRUST": (tuple[float, float], "[0.6, 16]"),
    "TEST.SURE_SCORES": (tuple[float, float], "[0.3, 0.1]"),
}
# The beginnings of the keys that may differ between training a model and scoring it. Each stage
# adds its `free_settings`.
_FREE = (
    *("INPUT.MIN_", "INPUT.MAX_", "INPUT.CROP", "INPUT.RANDOM_FLIP"),
    *(
        f"MODEL.{key}"
        for key in ("WEIGHTS", "KEEP_WORDS", "DEVICE", "PRECISION", "DATA.", "HIERARCHY.")
    ),
    *(f"MODEL.BACKBONE.{key}" for key in ("FROZEN", "FREEZE_AT", "CACHE_GIB")),
    *(
        f"MODEL.ROI_RELATION_HEAD.{key}"
        for key in ("TASK", "LOGIT_", *RATES, "OBJECT_NMS", "SAMPLER.", "LOSS.", "CUES.COUNT_")
    ),
)


def check_model(cfg: CfgNode) -> None:
    look_up(BACKBONE_REGISTRY, "MODEL.BACKBONE.NAME", cfg.MODEL.BACKBONE.NAME)
    for key in RATES:
        if not 0 < (rate := cfg.MODEL.ROI_RELATION_HEAD[key]) <= 1:
            raise InputError(f"{key} must be above 0 and at most 1, not {rate}")
    if not 0 <= (share := cfg.MODEL.DETR.COMPLETENESS) <= 1:
        raise InputError(f"MODEL.DETR.COMPLETENESS must be from 0 to 1, not {share}")
    settings = flatten(cfg)
    for key, value in settings.items():
        if key.endswith((".DROPOUT", ".UNKNOWN_RATE")) and not 0 <= value < 1:
            raise InputError(f"{key} must be from 0 to below 1, not {value}")
    for key, (shape, example) in _SHAPES.items():
        try:
            msgspec.convert(settings[key], shape)
        except msgspec.ValidationError:
            raise InputError(f"{key} must be like {example}, not {settings[key]}") from None
    try:
        torch.empty(0, device=cfg.MODEL.DEVICE)
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"the device {cfg.MODEL.DEVICE!r} cannot be used here: {error}") from None


def check_same_model(cfg: CfgNode, trained: CfgNode) -> None:
    """Refuse a config that would run the weights in another way than they were trained."""
    stages = (stage for registry in STAGE_REGISTRIES for _, stage in registry)
    free = _FREE + tuple(key for stage in stages for key in stage.free_settings)
    if trained.MODEL.ROI_RELATION_HEAD.TDE:  # Only then has it the means that any TDE needs.
        free += ("MODEL.ROI_RELATION_HEAD.TDE",)
    asked, saved = (json.loads(json.dumps(flatten(x))) for x in (cfg, trained))
    saved.pop("MODEL.DETR.VIT")  # Its folder may have moved. The checksum says if it is the same.
    for key, value in saved.items():
        is_models = key.startswith(("MODEL.", "INPUT.")) and not key.startswith(free)
        is_open = key == "MODEL.SOURCE" and not (value and asked[key])
        if is_models and not is_open and asked.get(key, value) != value:
            raise InputError(
                f"{trained.MODEL.WEIGHTS} was trained with {key} {value!r}, not {asked[key]!r}. "
                "Its run's config.yaml has all its settings"
            )
