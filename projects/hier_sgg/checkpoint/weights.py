"""Reading weights without running code, and refusing those that do not fit."""

import logging
import pickle
from dataclasses import dataclass, field
from typing import Any

import safetensors.torch
import torch
from detectron2.checkpoint.c2_model_loading import align_and_update_state_dicts
from detectron2.utils.file_io import PathManager
from torch import Tensor

from hier_sgg.data import LabelSpace
from hier_sgg.errors import InputError
from hier_sgg.modeling import SceneGraphRCNN
from hier_sgg.modeling.frameworks.base import FOR_PROPOSALS
from hier_sgg.modeling.sources.base import saved_name

from .model_file import ModelInfo, locate, read_model_info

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
        labels: the names that they were trained with, if they are ours.
        extras: what else the file holds, such as a checkpoint's trainer state.
        image_format: the INPUT.FORMAT that they were trained with, if the file says so.
        info: a model file's metadata.
    """

    path: str
    tensors: dict[str, Tensor]
    labels: LabelSpace | None = None
    extras: dict[str, Any] = field(default_factory=dict)
    image_format: str = ""
    info: ModelInfo | None = None

    @classmethod
    def read(cls, path: str) -> "Weights":
        """Read `.safetensors`, `.pth` or Detectron2's `.pkl`, from a path or `detectron2://`."""
        path = locate(path)
        try:
            local = PathManager.get_local_path(path)
        except (OSError, AssertionError) as error:
            raise InputError(f"{path} cannot be downloaded: {error}") from None
        if path.endswith(".safetensors"):
            info, tensors = read_model_info(local), safetensors.torch.load_file(local)
            return cls(path, tensors, LabelSpace.of(info.cfg), {}, info.cfg.INPUT.FORMAT, info)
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
                data = extras.get("trainer", {}).get("data")
                trained_on = data and LabelSpace.from_settings(data)
            except Exception as error:  # A damaged pickle can raise anything.
                reason = str(error).partition("\n")[0]
                raise InputError(f"{path} is damaged, or is not plain weights: {reason}") from None
        return cls(path, tensors, trained_on, extras)

    @property
    def has_relations(self) -> bool:
        return any(name.startswith("relation_head.") for name in self.tensors)

    def unused_by(self, model: SceneGraphRCNN) -> list[str]:
        """The names of their relation head's tensors that `model` lacks."""
        own = model.state_dict()
        unused = [k for k in self.tensors if k not in own and k.startswith("relation_head")]
        unused = [name for name in unused if ".direct_effect." not in name]  # TDE may be off.
        if model.source.needs_boxes:  # It has no use for the layers that refine proposals.
            return [name for name in unused if not any(part in name for part in FOR_PROPOSALS)]
        return unused

    def load_into(self, model: SceneGraphRCNN, *, complete: bool) -> None:
        """
        Args:
            complete: every tensor of the model must be there, in its shape. Otherwise that holds
                only for its frozen parts, and training starts the rest afresh.
        """
        own, stored = model.state_dict(), self.tensors
        if self.extras.get("matching_heuristics"):
            from_caffe2 = self.extras.get("__author__") == "Caffe2"
            stored = align_and_update_state_dicts(own, stored, c2_conversion=from_caffe2)
        fitting = {k: v for k, v in stored.items() if k in own and v.shape == own[k].shape}
        model.load_state_dict(fitting, strict=False)

        needed = set(own) if complete or not fitting else frozen_tensors(model)
        if model.runner.traits.is_pretrained:  # Given MODEL.WEIGHTS, it was not downloaded.
            needed |= set(model.backbone.state_dict(prefix="backbone."))
        missing = [name for name in own if name not in fitting]
        for name in filter(needed.__contains__, missing):
            problem = f"has no {name}"
            if name in stored:
                shapes = tuple(stored[name].shape), tuple(own[name].shape)
                problem = f"has {name} in shape {shapes[0]}, and the model needs {shapes[1]}"
            raise InputError(f"{self.path} does not fit the config: it {problem}")
        if complete and (unused := self.unused_by(model)):
            raise InputError(f"{self.path} does not fit the config, which has no {unused[0]}")
        if missing:
            parts = dict.fromkeys(".".join(name.split(".")[:2]) for name in missing)
            logger.warning(f"Not in {self.path}, so wholly or partly new: {', '.join(parts)}")


def frozen_tensors(model: SceneGraphRCNN) -> set[str]:
    """Their names in the model's `state_dict`."""
    parts = (model.get_submodule(part).state_dict(prefix=f"{part}.") for part in model.frozen)
    return {saved_name(model, name) for part in parts for name in part}
