"""A saved model, ready to run."""

from typing import Any

import msgspec
import torch
from detectron2.config import CfgNode
from detectron2.modeling import BACKBONE_REGISTRY, build_model

from hier_sgg.config import flatten, one_of
from hier_sgg.errors import InputError
from hier_sgg.files import StrPath
from hier_sgg.modeling import SceneGraphRCNN

from .model_file import ModelInfo, locate, read_model_info
from .weights import Weights


def read_info(weights: StrPath | None) -> ModelInfo:
    """Of a model file, of the run in a folder, or for None, of the bundled model."""
    return read_model_info(locate(weights))


def load_model(cfg: CfgNode) -> SceneGraphRCNN:
    """The model of a `ModelInfo`'s config, in evaluation mode."""
    check_model(cfg)
    model = build_model(cfg).eval()
    Weights.read(cfg.MODEL.WEIGHTS).load_into(model, complete=True)
    return model


def _check_counts(settings: dict[str, Any], *keys: str) -> None:
    for key in keys:
        if settings[key] < 1:
            raise InputError(f"{key} must be 1 or more")


def check_model(cfg: CfgNode) -> None:
    one_of("MODEL.BACKBONE.NAME", cfg.MODEL.BACKBONE.NAME, [name for name, _ in BACKBONE_REGISTRY])
    head, settings = "MODEL.ROI_RELATION_HEAD", flatten(cfg)
    _check_counts(settings, "MODEL.DETR.DETECTIONS", "MODEL.DETR.VIT_SIZE", f"{head}.LIGHT.PAIRS")
    for key, value in settings.items():
        if key.endswith((".DROPOUT", ".UNKNOWN_RATE")) and not 0 <= value < 1:
            raise InputError(f"{key} must be from 0 to below 1, not {value}")
    shapes = {
        "MODEL.DETR.ALIASES": (list[tuple[str, str]], "[['our name', 'their name'], …]"),
        "DATASETS.ALIKE": (list[list[str]], "[['horse', 'zebra', …], …]"),
        "TEST.SURE_SCORES": (tuple[float, float], "[0.3, 0.1]"),
    }
    for key, (shape, example) in shapes.items():
        try:
            msgspec.convert(settings[key], shape)
        except msgspec.ValidationError:
            raise InputError(f"{key} must be like {example}, not {settings[key]}") from None
    try:
        torch.empty(0, device=cfg.MODEL.DEVICE)
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"the device {cfg.MODEL.DEVICE!r} cannot be used here: {error}") from None
