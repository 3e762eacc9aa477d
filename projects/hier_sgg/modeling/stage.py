"""What sources, frameworks and classifiers have in common."""

import json
from typing import Any

from detectron2.config import CfgNode
from detectron2.utils.registry import Registry
from torch import nn

from hier_sgg.data import LabelSpace
from hier_sgg.errors import InputError, one_of

Row = tuple[str, ...]  # What one row of a tensor stands for, such as ("class", "horse").
BACKGROUND: Row = ("background",)


class Stage(nn.Module):
    """A part of the model that is chosen by its name in a registry.

    Attributes:
        free_settings: its settings that may differ between training a model and running it.
        is_traceable: whether it runs the same steps on every image, as an ONNX graph has to.
        lr_factor: what SOLVER.BASE_LR is multiplied by for its parameters.
    """

    free_settings: tuple[str, ...] = ()
    is_traceable, lr_factor = False, 1.0

    @staticmethod
    def add_config(cfg: CfgNode) -> None:
        """Add its own settings, with their defaults. `add_hier_sgg_config` calls this."""

    def row_layouts(self, labels: LabelSpace) -> list[list[Row]]:
        """Each way in which an axis of its tensors runs over the names of `labels`.

        Fine-tuning uses these to keep every row with its name.
        """
        return []


def named_rows(kind: str, names: tuple[str, ...]) -> list[Row]:
    return [(kind, name) for name in names]


def class_layouts(classes: tuple[str, ...]) -> list[list[Row]]:
    """A row for each class; those and background; and four box deltas for each class."""
    rows = named_rows("class", classes)
    return [rows, [*rows, BACKGROUND], [(*row, side) for row in rows for side in "xywh"]]


def look_up(registry: Registry, key: str, name: str) -> Any:
    """The entry of that name, or a refusal in the name of the setting `key`."""
    try:
        return registry.get(one_of(key, name, [known for known, _ in registry]))
    except InputError as error:
        raise InputError(f"{error}. If it is your own, first import its file") from None


def build_stage(stage: Any, cfg: CfgNode, *inputs: Any) -> Any:
    """Call the class, with any arguments that MODEL.STAGE_ARGUMENTS has for it."""
    prefix, arguments = f"{stage.__name__}.", {}
    for text in cfg.MODEL.STAGE_ARGUMENTS:
        key, _, value = str(text).partition("=")
        try:
            if key.startswith(prefix):
                arguments[key.removeprefix(prefix)] = json.loads(value)
        except ValueError:
            raise InputError(f"MODEL.STAGE_ARGUMENTS: {text} is not Class.argument=JSON") from None
    try:
        return stage(cfg, *inputs, **arguments)
    except TypeError as error:
        if not arguments:
            raise
        raise InputError(f"{stage.__name__} cannot be built with {arguments}: {error}") from error
