"""Reading weights without running code, and refusing those that do not fit."""

import logging
import pickle
from dataclasses import dataclass, field, replace
from typing import Any

import safetensors.torch
import torch
from detectron2.checkpoint.c2_model_loading import align_and_update_state_dicts
from detectron2.utils.file_io import PathManager
from torch import Tensor, nn

from hier_sgg.errors import InputError

from .model_file import locate, read_model_info
from .transfer import Data, carry_over, describe, names_in, respelled

logger = logging.getLogger(__name__)

_ADMITTED = {
    "collections.OrderedDict",
    "_codecs.encode",
    "numpy.ndarray",
    "numpy.dtype",
    "numpy.core.multiarray._reconstruct",
    "numpy.core.multiarray.scalar",
    "numpy.core.numeric._frombuffer",
}


class _ArrayUnpickler(pickle.Unpickler):
    """Admits arrays and plain containers, which is all that Detectron2's model zoo holds."""

    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}".replace("numpy._core", "numpy.core") not in _ADMITTED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, and only arrays may load")
        return super().find_class(module, name)


@dataclass(frozen=True)
class Weights:
    """
    Attributes:
        data: the MODEL.DATA that they were trained with, if they are ours.
        extras: what else the file holds, such as a checkpoint's trainer state.
        new_data: the MODEL.DATA of the model that they will load into, if it has other names.
    """

    path: str
    tensors: dict[str, Tensor]
    data: Data | None = None
    extras: dict[str, Any] = field(default_factory=dict)
    new_data: Data | None = None

    @classmethod
    def read(cls, path: str) -> "Weights":
        """Read `.safetensors`, `.pth` or Detectron2's `.pkl`, from a path or `detectron2://`."""
        path = locate(path)
        local = PathManager.get_local_path(path)
        if path.endswith(".safetensors"):
            data = dict(read_model_info(local).cfg.MODEL.DATA)
            return cls(path, safetensors.torch.load_file(local), data)
        with open(local, "rb") as file:
            try:
                if path.endswith(".pkl"):
                    content = _ArrayUnpickler(file, encoding="latin1").load()
                    if "model" not in content:  # From Caffe2.
                        blobs = content.get("blobs", content)
                        blobs = {k: v for k, v in blobs.items() if not k.endswith("_momentum")}
                        content = {"model": blobs, "__author__": "Caffe2", "matching_heuristics": 1}
                else:
                    content = torch.load(file, map_location="cpu", weights_only=True)
                extras = content if "model" in content else {"model": content}
                tensors = {
                    name.removeprefix("module."): torch.as_tensor(values)
                    for name, values in extras.pop("model").items()
                }
                trained_on = extras.get("trainer", {}).get("data")
            except Exception as error:  # A damaged pickle can raise anything.
                reason = str(error).partition("\n")[0]
                raise InputError(f"{path} is damaged, or is not plain weights: {reason}") from None
        return cls(path, tensors, trained_on, extras)

    def for_data(self, data: Data) -> "Weights":
        """Weights whose rows for classes, predicates and parents will load by name into `data`."""
        if self.data is None or names_in(self.data) == names_in(data):
            return self
        return replace(self, data=respelled(self.data, data), new_data=data)

    def load_into(self, model: nn.Module, *, complete: bool) -> None:
        """
        Args:
            complete: every tensor of the model must be there, in its shape. Otherwise that holds
                only for its frozen parts, and training starts the rest afresh.
        """
        wanted, found = model.state_dict(), self.tensors
        if self.extras.get("matching_heuristics"):
            from_caffe2 = self.extras.get("__author__") == "Caffe2"
            found = align_and_update_state_dicts(wanted, found, c2_conversion=from_caffe2)
        if self.new_data is not None:
            found = self._by_name(wanted, model.frozen)  # type: ignore[arg-type]
        fitting = {k: v for k, v in found.items() if k in wanted and v.shape == wanted[k].shape}
        missing = model.load_state_dict(fitting, strict=False).missing_keys

        # Given MODEL.WEIGHTS, a pretrained backbone is not downloaded, so it has to be in them.
        needed = {*model.frozen, *["backbone"] * getattr(model.backbone, "pretrained", False)}  # type: ignore[misc]
        for name in missing:
            if complete or name.split(".")[0] in needed or not fitting:
                problem = f"has no {name}"
                if name in found:
                    shapes = tuple(found[name].shape), tuple(wanted[name].shape)
                    problem = f"has {name} in shape {shapes[0]}, and the model needs {shapes[1]}"
                raise InputError(f"{self.path} does not fit the config: it {problem}")
        unused = [name for name in found if name not in wanted and name.startswith("relation_head")]
        for_proposals = (".predictor.boxes.", ".duplicates.")  # Not needed with given boxes.
        if complete and (unused := [x for x in unused if not any(y in x for y in for_proposals)]):
            raise InputError(f"{self.path} does not fit the config, which has no {unused[0]}")
        if missing:
            parts = dict.fromkeys(".".join(name.split(".")[:2]) for name in missing)
            logger.warning(f"Not in {self.path}, so wholly or partly new: {', '.join(parts)}")

    def _by_name(self, wanted: dict[str, Tensor], frozen: list[str]) -> dict[str, Tensor]:
        assert self.data is not None
        assert self.new_data is not None
        tensors = {}
        for name, old in self.tensors.items():
            if name not in wanted:
                continue
            values, new = carry_over(name, old, wanted[name], self.data, self.new_data)
            if new and (part := name.split(".")[0]) in frozen:
                raise InputError(
                    f"{self.path} has nothing for {new[0][1]!r}, and its {part} is frozen"
                )
            if values is not None:
                tensors[name] = values
        kept = describe(self.data, self.new_data)
        logger.warning(f"{self.path} has another vocabulary. Keeping the rows of {kept}")
        return tensors
