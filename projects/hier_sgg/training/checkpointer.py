"""Checkpoints that survive being killed."""

import io
import logging
from pathlib import Path
from typing import Any

import torch
from detectron2.utils.file_io import PathManager
from fvcore.common.checkpoint import Checkpointer

from hier_sgg.checkpoint.weights import Weights
from hier_sgg.errors import InputError
from hier_sgg.files import atomic_write

logger = logging.getLogger(__name__)

BEST_MODEL = "model_best.safetensors"
POINTER, NUMBERED = "last_checkpoint", f"model_{'[0-9]' * 7}.pth"
KEPT = 2  # Of the numbered checkpoints.


class AtomicCheckpointer(Checkpointer):
    """A checkpoint, and the pointer to it, appear whole or not at all. Loading runs no code."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.path_manager = PathManager

    def save(self, name: str, **kwargs: Any) -> None:
        if not self.save_to_disk:
            return
        for key, values in self.model.named_parameters():
            if values.requires_grad and not values.isfinite().all():
                raise InputError(f"training diverged: {key} is not finite, so {name} is not saved")
        state = {key: part.state_dict() for key, part in self.checkpointables.items()}
        data, path = io.BytesIO(), Path(self.save_dir, f"{name}.pth")
        torch.save({"model": self.model.state_dict(), **state, **kwargs}, data)
        with atomic_write(path, durable=True) as temporary:
            temporary.write_bytes(data.getbuffer())  # torch's writer hides a full disk.
        self.tag_last_checkpoint(path.name)
        # Detectron2 removes only what this process saved, so each resume would leave some behind.
        for old in self._up_to(path)[KEPT:]:
            old.unlink()

    def tag_last_checkpoint(self, last_filename_basename: str) -> None:
        with atomic_write(Path(self.save_dir, POINTER), durable=True) as temporary:
            temporary.write_text(last_filename_basename)

    def read_last(self) -> Weights | None:
        """The last checkpoint or, if that is lost or damaged, the one before. None without any."""
        if not self.has_checkpoint():
            return None
        name = Path(self.get_checkpoint_file()).name
        last = Path(self.save_dir, name if name.endswith(".pth") else "model_final.pth")
        for path in dict.fromkeys([last, *self._up_to(last)]):
            try:
                return Weights.read(str(path))
            except (InputError, FileNotFoundError) as error:
                logger.warning(f"Passing over a checkpoint: {error}")
        raise InputError(f"no checkpoint in {self.save_dir} can be read, so it cannot resume")

    def _up_to(self, last: Path) -> list[Path]:
        """The numbered checkpoints that are no later than `last`, newest first."""
        return sorted((x for x in last.parent.glob(NUMBERED) if x.name <= last.name), reverse=True)

    def _load_file(self, f: str) -> dict[str, Any]:
        weights = Weights.read(f)
        return {"model": weights.tensors, **weights.extras}
