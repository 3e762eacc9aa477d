"""Our model files as MODEL.WEIGHTS of Detectron2's `DefaultPredictor` and `DefaultTrainer`."""

from functools import cache
from typing import Any

from detectron2.checkpoint import DetectionCheckpointer
from safetensors.torch import load_file


@cache
def let_detectron2_read_safetensors() -> None:
    """Those classes make their own `DetectionCheckpointer`, so a subclass would not reach them."""
    read_others = DetectionCheckpointer._load_file

    def read(self: DetectionCheckpointer, filename: str) -> dict[str, Any]:
        if filename.endswith(".safetensors"):
            return {"model": load_file(filename)}
        return read_others(self, filename)

    DetectionCheckpointer._load_file = read
