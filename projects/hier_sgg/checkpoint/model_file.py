"""The `.safetensors` model: weights and priors, with all else that predicting needs as metadata.

The metadata holds "format_version", and as JSON "config" (whose MODEL.DATA has the vocabulary and
the hierarchy), "calibration" and "validation".
"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
from detectron2.config import CfgNode
from safetensors import SafetensorError, safe_open
from torch import nn

from hier_sgg.config import default_config
from hier_sgg.errors import InputError
from hier_sgg.files import StrPath, atomic_write
from hier_sgg.hierarchy import Calibration
from hier_sgg.pretrained import NAMED_MODELS, model_path

# A file of version 1 lacks the newer settings, whose defaults describe it, so it opens as it is.
FORMAT_VERSION = 2
FINAL_MODEL = "model_final.safetensors"
_FOLDER_KEYS = ("NAME", "VIT")  # In MODEL.DETR: a name on the hub, or a folder.


@dataclass(frozen=True)
class ModelInfo:
    """A model file's metadata. `validation` has the figures that its weights were chosen by."""

    cfg: CfgNode
    calibration: Calibration
    validation: dict[str, Any]


def locate(weights: StrPath | None) -> str:
    """A file as it is, a run's folder as its model, and a named model's file. None is "default".

    A folder that merely has a model's name, such as "boxes", does not hide that model.
    """
    if weights is None:
        return str(model_path("default"))
    if weights in NAMED_MODELS and not Path(weights, FINAL_MODEL).exists():
        return str(model_path(str(weights)))
    return str(Path(weights, FINAL_MODEL) if Path(weights).is_dir() else weights)


def save_model(
    path: StrPath,
    model: nn.Module,
    cfg: CfgNode,
    calibration: Calibration | None = None,
    validation: dict[str, Any] | None = None,
) -> None:
    """Write the file atomically. It is made to be shared, so it names no path of this machine.

    The exception is the folder of a pretrained network, with ~ for the home folder.
    """
    settings = json.loads(json.dumps({key: cfg[key] for key in ("MODEL", "INPUT", "TEST")}))
    del settings["MODEL"]["DEVICE"], settings["MODEL"]["WEIGHTS"]
    settings["MODEL"]["HIERARCHY"].update(FILE="", VECTORS="", ENCODER="")
    settings["MODEL"]["ROI_RELATION_HEAD"].update(CLASS_VECTORS="")
    for key in _FOLDER_KEYS:
        if cfg.MODEL.DETR[key] and (folder := Path(cfg.MODEL.DETR[key]).absolute()).is_dir():
            if folder.is_relative_to(Path.home()):
                folder = "~" / folder.relative_to(Path.home())
            settings["MODEL"]["DETR"][key] = str(folder)
    metadata = {
        "format_version": FORMAT_VERSION,
        "config": settings,
        "calibration": asdict(calibration or Calibration()),
        "validation": validation or {},
    }
    tensors = {name: x.detach().cpu().contiguous() for name, x in model.state_dict().items()}
    data = safetensors.torch.save(tensors, {key: json.dumps(x) for key, x in metadata.items()})
    with atomic_write(path, durable=True) as temporary:
        temporary.write_bytes(data)


def read_model_info(path: StrPath) -> ModelInfo:
    """Read the metadata. Its config has `path` as MODEL.WEIGHTS, and this machine's device."""
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
    except (SafetensorError, OSError) as error:
        raise InputError(f"{path} cannot be read as a .safetensors model: {error}") from None
    if (version := metadata.get("format_version")) is None:
        raise InputError(f"{path} is not a hier_sgg model: it has no format version")
    if version not in map(str, range(1, FORMAT_VERSION + 1)):
        raise InputError(f"{path} has format version {version}, which needs a newer hier_sgg")
    cfg = default_config()
    cfg.set_new_allowed(True)  # Another Detectron2, or a framework from outside, has other keys.
    try:
        cfg.merge_from_other_cfg(CfgNode(json.loads(metadata["config"])))
        calibration = Calibration(**json.loads(metadata["calibration"]))
        validation = json.loads(metadata["validation"])
    except (KeyError, ValueError, TypeError) as error:
        raise InputError(f"{path} has damaged metadata: {error!r}") from None
    cfg.MODEL.WEIGHTS = str(path)
    for key in _FOLDER_KEYS:
        if (folder := Path(cfg.MODEL.DETR[key]).expanduser()).is_absolute():
            beside = Path(path).with_name(folder.name)
            cfg.MODEL.DETR[key] = str(beside if beside.is_dir() and not folder.is_dir() else folder)
    return ModelInfo(cfg, calibration, validation)
