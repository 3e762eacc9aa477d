"""The two frozen networks in plain PyTorch. Each takes (B, 3, H, W) RGB images in 0 to 1."""

from contextvars import ContextVar
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import box_convert

from hier_sgg.errors import InputError

from ..precision import full_precision
from .pretrained import load_detector, load_vit

# The families whose maps and detections are tested, by the `model_type` of `transformers`.
FAMILIES = "detr", "conditional_detr", "deformable_detr", "rt_detr", "rt_detr_v2", "d_fine"
# Where the convolutional network leaves its output during a call. Each thread has its own.
_CONVOLVED: ContextVar[list[Any]] = ContextVar("convolved")


class Network(nn.Module):
    """Returns a tuple of tensors, of which the first is a (B, h, w, D) map.

    Attributes:
        size: the only height and width that it takes, if it does not take all.
    """

    size: tuple[int, int] | None = None

    def facts(self) -> dict[str, Any]:
        """What a model has to know of it in order to be built, as JSON values."""
        raise NotImplementedError

    def coarse_parts(self) -> list[nn.Module]:
        """The parts whose products may be computed in bfloat16 or int8."""
        raise NotImplementedError


class DetectorNetwork(Network):
    """Gives the decoder's map, (B, Q, 4) boxes as shares of the image, and (B, Q, L) scores."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.model, settings = load_detector(name)
        config = self.model.config
        _check_family(name, config.model_type, settings)
        self.model.model.backbone.register_forward_hook(_keep_convolved)
        _fold_norms(self.model.model.backbone)
        self.is_plain_detr = config.model_type == "detr"
        self.class_names = [name for _, name in sorted(config.id2label.items())]
        self.normalize = Normalize()
        if settings.get("do_normalize", True):
            self.normalize = Normalize(settings["image_mean"], settings["image_std"])
        size = settings.get("size")
        if isinstance(size, dict) and size.get("height"):
            self.size = size["height"], size["width"]

    def facts(self) -> dict[str, Any]:
        channels = self.model.config.d_model
        if not self.is_plain_detr:
            channels = self(torch.zeros(1, 3, *self.size or (320, 320)))[0].shape[3]
        return {
            "channels": channels,
            "class_names": self.class_names,
            "is_plain_detr": self.is_plain_detr,
            "is_dilated": getattr(self.model.config, "dilation", False),
            "normalization": [x.tolist() for x in self.normalize.buffers()],
            "size": self.size,
        }

    def coarse_parts(self) -> list[nn.Module]:
        if not self.is_plain_detr:  # Their boxes pass through every layer, and would be rounded.
            return []
        return [getattr(self.model.model, part) for part in ("backbone", "encoder", "decoder")]

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        run = self._run_detr if self.is_plain_detr else self._run_kin
        _CONVOLVED.set([])
        features, logits, boxes = run(self.normalize(image))
        has_background = int(logits.shape[2]) > len(self.class_names)
        scores = logits.softmax(2)[:, :, :-1] if has_background else logits.sigmoid()
        return features, box_convert(boxes, "cxcywh", "xyxy"), scores

    def _run_detr(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The map, (B, Q, classes) logits and (B, Q, 4) centres and sizes."""
        model, out, last = self.model, self.model.model(pixels), _last_convolved()
        with full_precision(pixels.device):
            queries = out.last_hidden_state.float()
            logits, boxes = model.class_labels_classifier(queries), model.bbox_predictor(queries)
        memory = out.encoder_last_hidden_state.to(last.dtype)
        return memory.reshape(last.shape[0], *last.shape[2:], -1), logits, boxes.sigmoid()

    def _run_kin(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        with full_precision(pixels.device):
            out = self.model(pixels)
        return _last_convolved().permute(0, 2, 3, 1), out.logits, out.pred_boxes


class VitNetwork(Network):
    """Gives two blocks' maps side by side. The last block knows what, and an earlier one where."""

    def __init__(self, name: str, side: int) -> None:
        super().__init__()
        vit: Any = load_vit(name, side)
        self.model = vit
        self.normalize = Normalize(vit.pretrained_cfg["mean"], vit.pretrained_cfg["std"])
        self.size = side, side

    def facts(self) -> dict[str, Any]:
        return {"channels": 2 * self.model.embed_dim}

    def coarse_parts(self) -> list[nn.Module]:
        return [self.model]

    def forward(self, image: Tensor) -> tuple[Tensor]:
        last = len(self.model.blocks) - 1
        blocks = self.model.forward_intermediates(
            self.normalize(image), indices=[last * 3 // 4, last], intermediates_only=True
        )
        maps = [F.layer_norm(x.permute(0, 2, 3, 1), [int(x.shape[1])]) for x in blocks]
        kind, joined = image.device.type, torch.cat(maps, 3)
        is_halved = torch.is_autocast_enabled(kind)  # Then it needs half the room in a cache.
        return (joined.to(torch.get_autocast_dtype(kind)) if is_halved else joined,)


class Normalize(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, mean: Any = 0.0, std: Any = 1.0) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean).view(-1, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(std).view(-1, 1, 1), persistent=False)

    def forward(self, image: Tensor) -> Tensor:
        return (image - self.mean) / self.std


def _keep_convolved(_: nn.Module, __: Any, stages: Any) -> None:
    _CONVOLVED.get().append(stages)


def _last_convolved() -> Tensor:
    last, _mask = _CONVOLVED.get().pop()[-1]
    return last


def _check_family(name: str, family: str, settings: dict[str, Any]) -> None:
    advice = "Write its detections with `hier-sgg predict --detector`, and train on those"
    if family not in FAMILIES:
        raise InputError(
            f"{name} is a {family} model, and MODEL.DETR.NAME takes {', '.join(FAMILIES)}. {advice}"
        )
    size = settings.get("size")
    if settings.get("pad_size") or (isinstance(size, dict) and size.get("max_height")):
        raise InputError(
            f"{name} has a processor that pads photos to one size, which MODEL.DETR.NAME does "
            f"not take. {advice}"
        )


def _fold_norms(network: nn.Module) -> None:
    """Merge each frozen BatchNorm into the convolution before it."""
    for module in list(network.modules()):
        for (_, conv), (name, norm) in pairwise(list(module.named_children())):
            if isinstance(conv, nn.Conv2d) and "FrozenBatchNorm" in type(norm).__name__:
                state = norm.state_dict()
                conv.weight, conv.bias = nn.utils.fuse_conv_bn_weights(
                    conv.weight,
                    conv.bias,
                    state["running_mean"],
                    state["running_var"],
                    1e-5,
                    state["weight"],
                    state["bias"],
                )
                setattr(module, name, nn.Identity())
