"""Our model files as MODEL.WEIGHTS of Detectron2's `DefaultPredictor` and `DefaultTrainer`."""

import json
from functools import cache
from typing import Any

from detectron2.checkpoint import DetectionCheckpointer
from safetensors import safe_open
from safetensors.torch import load_file

from hier_sgg.errors import InputError
from hier_sgg.modeling import SceneGraphRCNN


@cache
def let_detectron2_read_safetensors() -> None:
    """Those classes make their own `DetectionCheckpointer`, so a subclass would not reach them."""
    read_others = DetectionCheckpointer._load_file

    def read(self: DetectionCheckpointer, filename: str) -> dict[str, Any]:
        if filename.endswith(".safetensors"):
            if isinstance(self.model, SceneGraphRCNN):
                _check_same_names(self.model, filename)
            return {"model": load_file(filename)}
        return read_others(self, filename)

    DetectionCheckpointer._load_file = read


def _check_same_names(model: SceneGraphRCNN, path: str) -> None:
    """Detectron2 loads whatever has the right shape, which would give rows to the wrong names."""
    with safe_open(path, "pt") as file:
        config = json.loads((file.metadata() or {}).get("config", "{}")).get("MODEL", {})
    keys = ["OBJECTS", "DETECTED"]
    if config.get("RELATION_ON") and model.relation_head is not None:
        keys += ["PREDICATES", "PARENTS", "PARENT_INDEX"]
    own = model.labels.settings()
    for key in keys if "DATA" in config else ():
        if config["DATA"].get(key, []) != own[key]:
            raise InputError(
                f"{path} has other MODEL.DATA.{key} than the config, or in another order. Predict "
                "with hier_sgg.model_config(path), or train with hier_sgg.Trainer, which keeps "
                "each row with its name"
            )
