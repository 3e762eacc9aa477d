"""Any timm model as a Detectron2 backbone."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.layers import ShapeSpec
from detectron2.modeling import BACKBONE_REGISTRY, Backbone
from torch import Tensor, nn
from torch.nn import functional as F

from hier_sgg.errors import InputError, did_you_mean
from hier_sgg.hub import REVISIONS, model_folder

from .runner import Traits


class TimmBackbone(Backbone):
    """Outputs "stage{i}" for each of timm's feature indices in `out_indices`.

    A model of one input size, such as ViT or Swin, sees the image stretched to that size, and its
    maps are stretched back. Pretrained BatchNorm layers keep their statistics.

    Args:
        freeze_at: how many of the first stages are not trained, if the model is pretrained.
        image_size: for a model of one input size, a size other than its own.
    """

    def __init__(
        self,
        name: str,
        out_indices: Sequence[int],
        *,
        pretrained: bool = True,
        download: bool = True,
        freeze_at: int = 0,
        image_size: int = 0,
    ) -> None:
        import timm  # It takes a second, which Detectron2's own backbones need not pay.

        super().__init__()
        if not timm.is_model(name):
            hint = did_you_mean(name.split(".")[0], timm.list_models())
            raise InputError(f"timm has no model {name!r}.{hint}")
        self.out_indices, self.pretrained = list(out_indices), pretrained
        options: dict[str, Any] = {"img_size": image_size} if image_size else {}
        source = _hub_name(name) if pretrained and download else ""
        if source in REVISIONS:
            file = model_folder(source, "model.safetensors") / "model.safetensors"
            options["pretrained_cfg_overlay"] = {"file": str(file)}
        try:
            model: Any = timm.create_model(
                name,
                pretrained=pretrained and download,
                features_only=True,
                out_indices=tuple(range(max(out_indices) + 1)),
                **options,
            )
        except (RuntimeError, IndexError, AssertionError, TypeError) as error:
            raise InputError(f"timm cannot give stages {out_indices} of {name}: {error}") from error
        self.model, about = model, model.pretrained_cfg
        mean, std = ([255 * x for x in about[key]] for key in ("mean", "std"))
        self.traits = Traits(
            is_pretrained=pretrained, image_format="RGB", pixel_mean=mean, pixel_std=std
        )
        self.input_size = None
        if about.get("fixed_input_size"):
            self.input_size = (image_size, image_size) if image_size else about["input_size"][1:]
        self.channels_last = getattr(self.model, "output_fmt", "NCHW") == "NHWC"

        info = self.model.feature_info
        self._out_features = [f"stage{index}" for index in out_indices]
        self._out_feature_channels = {f"stage{i}": info.channels(i) for i in out_indices}
        self._out_feature_strides = {
            f"stage{i}": 2 ** round(math.log2(info.reduction(i))) for i in out_indices
        }
        self._freeze(min(freeze_at, max(out_indices) + 1) if pretrained else 0)

    def _freeze(self, stages: int) -> None:
        """Freeze what the first `stages` depend on, and what no output depends on."""
        parameters = list(self.model.parameters())
        with torch.enable_grad():
            maps = self.model.eval()(torch.zeros(1, 3, *(self.input_size or (64, 64))))
        early = _leaves(maps[:stages])
        used = _leaves([maps[index] for index in self.out_indices])
        for parameter in parameters:
            parameter.requires_grad_(parameter in used and parameter not in early)
        self.train()

    def train(self, mode: bool = True) -> "TimmBackbone":
        super().train(mode)
        for module in self.modules():
            if self.pretrained and isinstance(module, nn.BatchNorm2d):
                module.eval()
        return self

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        height, width = images.shape[2:]
        if self.input_size:
            images = F.interpolate(images, self.input_size, mode="bilinear", antialias=True)
        maps, outputs = self.model(images), {}
        for name, index in zip(self._out_features, self.out_indices, strict=True):
            out = maps[index].permute(0, 3, 1, 2) if self.channels_last else maps[index]
            if self.input_size:
                stride = self._out_feature_strides[name]
                size = math.ceil(height / stride), math.ceil(width / stride)
                out = F.interpolate(out, size, mode="bilinear")
            outputs[name] = out
        return outputs


def _hub_name(name: str) -> str:
    import timm

    try:
        return str(getattr(timm.models.get_pretrained_cfg(name), "hf_hub_id", None))
    except RuntimeError as error:
        raise InputError(f"timm has no model {name!r}: {error}") from None


def _leaves(outputs: Sequence[Tensor]) -> set[Tensor]:
    """The parameters that `outputs` were computed from."""
    seen, waiting = set(), [output.grad_fn for output in outputs]
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting.extend(source for source, _ in node.next_functions)
    return {node.variable for node in seen if hasattr(node, "variable")}


def add_timm_config(cfg: CfgNode) -> None:
    own = cfg.MODEL.TIMM = CfgNode()
    own.NAME = "vgg16.tv_in1k"
    own.PRETRAINED = True
    own.OUT_INDICES = (4,)  # timm's feature indices; index i is the feature "stage{i}".
    own.IMAGE_SIZE = 0  # For models of one input size, such as ViT; 0 keeps their own.


@BACKBONE_REGISTRY.register()
def build_timm_backbone(cfg: CfgNode, input_shape: ShapeSpec) -> TimmBackbone:
    return TimmBackbone(
        cfg.MODEL.TIMM.NAME,
        cfg.MODEL.TIMM.OUT_INDICES,
        pretrained=cfg.MODEL.TIMM.PRETRAINED,
        download=not cfg.MODEL.WEIGHTS,  # They would be overwritten at once.
        freeze_at=cfg.MODEL.BACKBONE.FREEZE_AT,
        image_size=cfg.MODEL.TIMM.IMAGE_SIZE,
    )
