"""Checkpoints that survive being killed, and an output folder that loses nothing."""

import io
import logging
from itertools import count
from pathlib import Path
from typing import Any

import torch
from detectron2.utils.file_io import PathManager
from fvcore.common.checkpoint import Checkpointer

from hier_sgg.files import atomic_write

from .weights import Weights

logger = logging.getLogger(__name__)

FINAL_MODEL, BEST_MODEL = "model_final.safetensors", "model_best.safetensors"
TEST_FILES = ("inference",)
RESULT_FILES = (*TEST_FILES, FINAL_MODEL, "config.yaml")  # A resumed run writes these anew.
RUN_FILES = (
    *("last_checkpoint", "model_[0-9]*.pth", "model_final.pth", BEST_MODEL),
    *("metrics.json", "log.txt*", "events.out.tfevents.*", *RESULT_FILES),
)


class AtomicCheckpointer(Checkpointer):
    """A checkpoint, and the pointer to it, appear whole or not at all. Loading runs no code."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.path_manager = PathManager

    def save(self, name: str, **kwargs: Any) -> None:
        if not self.save_to_disk:
            return
        state = {key: part.state_dict() for key, part in self.checkpointables.items()}
        data, path = io.BytesIO(), Path(self.save_dir, f"{name}.pth")
        torch.save({"model": self.model.state_dict(), **state, **kwargs}, data)
        with atomic_write(path) as temporary:
            temporary.write_bytes(data.getbuffer())  # torch's writer hides a full disk.
        self.tag_last_checkpoint(path.name)

    def tag_last_checkpoint(self, last_filename_basename: str) -> None:
        with atomic_write(Path(self.save_dir, "last_checkpoint")) as temporary:
            temporary.write_text(last_filename_basename)

    def _load_file(self, f: str) -> dict[str, Any]:
        weights = Weights.read(f)
        return {"model": weights.tensors, **weights.extras}


def set_aside(folder: Path, patterns: tuple[str, ...]) -> None:
    """Move an earlier run's files into `folder/previous/N`, so that a new run overwrites none."""
    if not (paths := [path for pattern in patterns for path in folder.glob(pattern)]):
        return
    names = (folder / "previous" / str(number) for number in count(1))
    target = next(name for name in names if not name.exists())
    target.mkdir(parents=True)
    for path in paths:
        path.rename(target / path.name)
    logger.info(f"The earlier results are now in {target}")
