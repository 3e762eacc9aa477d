"""Reading a LazyConfig, which is a Python program that the user chose to run.

Its stages must be in their registries, and their arguments plain values. So it comes down to an
ordinary config, with names and arguments in place of the calls, from which the run and any later
user of its model build the same stages without the program.
"""

import json
import os
from collections.abc import Sequence
from typing import Any

from detectron2.config import CfgNode, LazyConfig
from detectron2.modeling import BACKBONE_REGISTRY, ROI_HEADS_REGISTRY
from detectron2.utils.registry import Registry
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from hier_sgg.errors import InputError, one_of
from hier_sgg.modeling import (
    CLASSIFIER_REGISTRY,
    FRAMEWORK_REGISTRY,
    SOURCE_REGISTRY,
    SceneGraphRCNN,
    Source,
)

from .defaults import default_config
from .lazy_solver import called, optimizer_settings, schedule_settings
from .reading import flatten, load_config, locate_config, merge_settings

_HEAD = "MODEL.ROI_RELATION_HEAD"
# Each call in `model`: its registry, the setting that names it, and whether it takes arguments.
_STAGES: dict[str, tuple[Registry, str, bool]] = {
    "backbone": (BACKBONE_REGISTRY, "MODEL.BACKBONE.NAME", False),
    "source": (SOURCE_REGISTRY, "MODEL.SOURCE", True),
    "relation_head": (ROI_HEADS_REGISTRY, f"{_HEAD}.NAME", True),
    "framework": (FRAMEWORK_REGISTRY, f"{_HEAD}.FRAMEWORK", False),
    "classifier": (CLASSIFIER_REGISTRY, f"{_HEAD}.CLASSIFIER", True),
}
# The keys of `train` in Detectron2's own LazyConfigs.
_TRAIN = {
    "output_dir": "OUTPUT_DIR",
    "init_checkpoint": "MODEL.WEIGHTS",
    "max_iter": "SOLVER.MAX_ITER",
    "eval_period": "TEST.EVAL_PERIOD",
    "checkpointer.period": "SOLVER.CHECKPOINT_PERIOD",
    "amp.enabled": "SOLVER.AMP.ENABLED",
    "device": "MODEL.DEVICE",
    "seed": "SEED",
}
_OWN_WAY = "train.ddp.", "train.log_period", "train.checkpointer.max_to_keep"  # Change no result.
_CALLS = "model.", "optimizer.", "lr_multiplier."


def load_lazy_config(path: str, overrides: Sequence[str] = ()) -> CfgNode:
    """Run the file, apply key=value overrides, and give the config that it describes."""
    if not os.path.isfile(path := locate_config(path)):
        raise InputError(f"there is no config {path}")
    if wrong := [text for text in overrides if "=" not in text]:
        raise InputError(f"a LazyConfig's overrides come as key=value, and not as {wrong[0]!r}")
    lazy, typed = LazyConfig.load(path), dict(text.split("=", 1) for text in overrides)
    if "dataloader" in lazy:
        raise InputError(f"{path}: give DATASETS and INPUT in `settings`, in place of dataloader")
    of_calls = [f"{key}={typed.pop(key)}" for key in list(typed) if key.startswith(_CALLS)]
    try:
        lazy.merge_with_dotlist(of_calls)
        parts: Any = OmegaConf.to_container(lazy, resolve=True)
    except OmegaConfBaseException as error:
        raise InputError(f"{path}: {str(error).splitlines()[0]}") from None

    base = parts.get("settings", {}).pop("_BASE_", None)
    beside = os.path.join(os.path.dirname(path), base or "")
    cfg = load_config(beside if os.path.isfile(beside) else base) if base else default_config()
    own = flatten({key: parts.get(key, {}) for key in ("settings", "train")})
    merge_settings(cfg, _as_settings(own, path), path)
    merge_settings(cfg, _settings_of_model(parts.get("model"), path), path)
    typed = _as_settings(typed, "the command line")
    merge_settings(cfg, typed, "the command line")
    solver = optimizer_settings(parts["optimizer"]) if "optimizer" in parts else {}
    if "lr_multiplier" in parts:
        solver |= schedule_settings(parts["lr_multiplier"], cfg.SOLVER.MAX_ITER)
    merge_settings(
        cfg, {f"SOLVER.{k}": v for k, v in solver.items() if f"SOLVER.{k}" not in typed}, path
    )
    return cfg


def _as_settings(values: dict[str, Any], source: str) -> dict[str, Any]:
    settings = {}
    for key, value in values.items():
        if key.startswith(_OWN_WAY):
            continue
        if key.startswith("train."):
            name = key.removeprefix("train.")
            key = _TRAIN[one_of(f"{source}: a key of train", name, list(_TRAIN))]
        settings[key.removeprefix("settings.")] = value
    return settings


def _settings_of_model(model: Any, path: str) -> dict[str, Any]:
    if called(model) is not SceneGraphRCNN:
        raise InputError(f"{path} must have model = LazyCall(SceneGraphRCNN)(…)")
    del model["_target_"]
    if "framework" in (model.get("relation_head") or {}):
        model["framework"] = model["relation_head"].pop("framework")
    settings: dict[str, Any] = {"MODEL.META_ARCHITECTURE": SceneGraphRCNN.__name__}
    arguments = []
    for part, call in model.items():
        registry, key, takes_arguments = _STAGES[
            one_of(f"{path}: a part of model", part, list(_STAGES))
        ]
        stage = called(call)
        name = getattr(stage, "__name__", "")
        if part == "source" and getattr(stage, "task", Source.task) != Source.task:
            settings[f"{_HEAD}.TASK"] = stage.task
        elif dict(iter(registry)).get(name, registry) is stage:
            settings[key] = name
        else:
            raise InputError(
                f"{path}: the {part} must be a LazyCall of something in its registry, "
                f"so that a saved model can name it: one of {', '.join(x for x, _ in registry)}"
            )
        del call["_target_"]
        if call and not takes_arguments:
            raise InputError(f"{path}: {name} takes no arguments; it reads `settings`")
        if not _is_plain(call):
            raise InputError(
                f"{path}: the arguments of {name} must be numbers, text or lists of them"
            )
        arguments += [f"{name}.{argument}={json.dumps(x)}" for argument, x in call.items()]
    return settings | {"MODEL.STAGE_ARGUMENTS": sorted(arguments)}


def _is_plain(value: Any) -> bool:
    if isinstance(value, dict):
        return "_target_" not in value and _is_plain(list(value.values()))
    if isinstance(value, list):
        return all(map(_is_plain, value))
    return isinstance(value, str | int | float | None)
