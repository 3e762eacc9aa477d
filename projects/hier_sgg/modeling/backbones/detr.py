"""A frozen detector of the DETR family and a frozen vision transformer, as a backbone."""

import zlib
from collections.abc import Collection, Sequence
from contextvars import ContextVar
from itertools import pairwise
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.layers import ShapeSpec
from detectron2.modeling import BACKBONE_REGISTRY, Backbone
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import box_convert

from hier_sgg.errors import InputError, at_least_one

from ..precision import full_precision, uses_bfloat16
from .pretrained import checksum_of, load_detector, load_vit, vit_source
from .runner import Traits

STRIDE = 32
# The families whose maps and detections are tested, by the `model_type` of `transformers`.
FAMILIES = "detr", "conditional_detr", "deformable_detr", "rt_detr", "rt_detr_v2", "d_fine"
# Where the convolutional network leaves its output during a call. Each thread has its own.
_CONVOLVED: ContextVar[list[Any]] = ContextVar("convolved")


def map_size(image_size: Sequence[int]) -> list[int]:
    """The rows and columns of "detr" for an image's height and width."""
    return [(side + STRIDE - 1) // STRIDE for side in image_size]


class DetrBackbone(Backbone):
    """Takes one RGB image in 0 to 1. Its maps are:

        "detr": (1, D, H / 32, W / 32), the map that the detector's decoder reads, if there is one.
        "vit": (1, D', S, S), a vision transformer's view of the whole image, if there is one.

    The weights stay where they came from. `state_dict` holds only their checksum, so a model
    trained on them refuses to run on others.

    Args:
        name: a DETR-family detector: a name on the Hugging Face hub, a folder, or "".
        vit, vit_size: a timm name or "", and the side of the square that it sees the image in.
        dtype: of the weights that autocast would otherwise convert for every image.
        size: the side of the square that the detector sees the image in; 0 for the image as it is.
    """

    traits = Traits(
        is_selective=True,
        is_frozen=True,
        image_format="RGB",
        pixel_mean=(0.0,) * 3,
        pixel_std=(255.0,) * 3,
        min_side=0,
    )
    checksum: Tensor
    hub: Any

    def __init__(
        self,
        name: str,
        vit: str = "",
        vit_size: int = 336,
        dtype: torch.dtype = torch.float32,
        size: int = 0,
    ) -> None:
        super().__init__()
        if not name and not vit:
            raise InputError("MODEL.DETR.NAME and MODEL.DETR.VIT cannot both be empty")
        self.names = [name] * bool(name) + [vit_source(vit)] * bool(vit)
        self.hub = nn.ModuleDict({"vit": load_vit(vit, vit_size)} if vit else {})
        self.register_state_dict_post_hook(_drop_hub_weights)
        self.register_load_state_dict_pre_hook(_keep_hub_weights)

        self.is_plain_detr, self.class_names, self.channels = False, [], 0
        self.normalize, self.fixed_size = Normalize(), None
        if name:
            self._add_detector(name, dtype)
        self.vit_size, self.vit_channels = vit_size, 2 * self.hub.vit.embed_dim if vit else 0
        self.vit_dtype = dtype if self.is_plain_detr or not name else torch.float32
        if vit:
            self.normalize_for_vit = Normalize(
                *map(self.hub.vit.pretrained_cfg.get, ("mean", "std"))
            )
            _cast_products(self.hub.vit, self.vit_dtype)

        preprocessing = f"{[x.tolist() for x in self.normalize.buffers()]}{self.fixed_size}"
        checksum = zlib.crc32(preprocessing.encode()) + sum(map(checksum_of, self.names))
        self.register_buffer("checksum", torch.tensor(checksum))
        self.fixed_size = (size, size) if size else self.fixed_size
        self.requires_grad_(False)

    def _add_detector(self, name: str, dtype: torch.dtype) -> None:
        model, settings = load_detector(name)
        _check_family(name, model.config.model_type, settings)
        model.model.backbone.register_forward_hook(_keep_convolved)
        self.hub["detr"] = model.requires_grad_(False)
        self.is_plain_detr = model.config.model_type == "detr"
        self.class_names = [name for _, name in sorted(model.config.id2label.items())]
        if settings.get("do_normalize", True):
            self.normalize = Normalize(settings["image_mean"], settings["image_std"])
        size = settings.get("size")
        if isinstance(size, dict) and size.get("height"):
            self.fixed_size = size["height"], size["width"]
        _fold_norms(model.model.backbone)
        if self.is_plain_detr:
            self.channels = model.config.d_model
            for part in (model.model.backbone, model.model.encoder):
                _cast_products(part, dtype)
        else:
            self.channels = self._run_detector(torch.zeros(1, 3, 320, 320))[0].shape[1]

    def output_shape(self) -> dict[str, ShapeSpec]:
        vit = {"vit": ShapeSpec(self.vit_channels)} if self.vit_channels else {}
        return vit | ({"detr": ShapeSpec(self.channels, stride=STRIDE)} if self.channels else {})

    def extra_repr(self) -> str:
        return f"size={self.fixed_size}, vit_size={self.vit_size}"

    def forward(self, image: Tensor, names: Collection[str] = ("detr", "vit")) -> dict[str, Tensor]:
        """The maps of those `names`. A network whose map is not named is not run."""
        maps = {"detr": self.detect(image)[0]} if "detr" in names and self.channels else {}
        if "vit" in names and self.vit_channels:
            square = self.normalize_for_vit(_stretch(image, (self.vit_size, self.vit_size)))
            depth = len(self.hub.vit.blocks)  # The last block knows what, an earlier one where.
            blocks = self.hub.vit.forward_intermediates(
                square, indices=[(depth - 1) * 3 // 4, depth - 1], intermediates_only=True
            )
            maps["vit"] = torch.cat([_standardize(x) for x in blocks], 1).to(self.vit_dtype)
        return maps

    def detect(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The map "detr", and from the same pass the detector's answer to each of its Q queries.

        Those are (1, Q, 4) boxes as shares of the image, and (1, Q, len(class_names)) scores.
        Without a detector, the map has no channels and Q is 0.
        """
        if not self.channels:
            no_map = image.new_zeros(1, 0, *map_size(image.shape[2:]))
            return no_map, image.new_zeros(1, 0, 4), image.new_zeros(1, 0, 0)
        features, logits, boxes = self._run_detector(image)
        if self.fixed_size or not self.is_plain_detr or self.hub.detr.config.dilation:
            features = F.interpolate(features, map_size(image.shape[2:]), mode="bilinear")
        has_background = int(logits.shape[2]) > len(self.class_names)
        scores = logits.softmax(2)[:, :, :-1] if has_background else logits.sigmoid()
        return features, box_convert(boxes, "cxcywh", "xyxy"), scores

    def _run_detector(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The (1, D, h, w) map, (1, Q, classes) logits and (1, Q, 4) centres and sizes."""
        model = self.hub.detr
        pixels = self.normalize(_stretch(image, self.fixed_size) if self.fixed_size else image)
        _CONVOLVED.set([])
        if self.is_plain_detr:
            out = model.model(pixels)
        else:  # Their boxes pass through every layer, which bfloat16 would round to pixels.
            with full_precision(image.device):
                out = model(pixels)
        last, _mask = _CONVOLVED.get().pop()[-1]
        if not self.is_plain_detr:
            return last, out.logits, out.pred_boxes
        memory = out.encoder_last_hidden_state.transpose(1, 2).to(last.dtype)
        with full_precision(image.device):
            queries = out.last_hidden_state.float()
            logits, boxes = model.class_labels_classifier(queries), model.bbox_predictor(queries)
        return memory.reshape(1, -1, *last.shape[2:]), logits, boxes.sigmoid()


def _keep_convolved(_: nn.Module, __: Any, stages: Any) -> None:
    _CONVOLVED.get().append(stages)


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


class Normalize(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, mean: Any = 0.0, std: Any = 1.0) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean).view(-1, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(std).view(-1, 1, 1), persistent=False)

    def forward(self, image: Tensor) -> Tensor:
        return (image - self.mean) / self.std


def _stretch(image: Tensor, size: tuple[int, int]) -> Tensor:
    return F.interpolate(image, size, mode="bilinear", antialias=True)


def _standardize(maps: Tensor) -> Tensor:
    return F.layer_norm(maps.permute(0, 2, 3, 1), [int(maps.shape[1])]).permute(0, 3, 1, 2)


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


def _cast_products(network: nn.Module, dtype: torch.dtype) -> None:
    for module in network.modules():
        if isinstance(module, nn.Conv2d | nn.Linear):
            module.to(dtype)


def _drop_hub_weights(_: nn.Module, state: dict[str, Tensor], prefix: str, *__: Any) -> None:
    for name in [name for name in state if name.startswith(f"{prefix}hub.")]:
        del state[name]


def _keep_hub_weights(module: DetrBackbone, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    if int(state.get(f"{prefix}checksum", module.checksum)) != int(module.checksum):
        raise InputError(
            f"the model was trained on other weights than those of {' and '.join(module.names)}. "
            "MODEL.DETR.NAME and VIT must be as they were, and TUNE heads or not"
        )
    state.update(module.hub.state_dict(prefix=f"{prefix}hub."))


def add_detr_config(cfg: CfgNode) -> None:
    own = cfg.MODEL.DETR = CfgNode()  # The source of objects adds its settings here too.
    own.NAME = "facebook/detr-resnet-50"  # On the Hugging Face hub, or a folder; or "" for none.
    own.SIZE = 0  # The side of a square to stretch the image to; 0 for the image as it is.
    own.VIT = "vit_small_patch14_dinov2.lvd142m"  # Likewise.
    own.VIT_SIZE = 336


@BACKBONE_REGISTRY.register()
def build_detr_backbone(cfg: CfgNode, input_shape: ShapeSpec) -> DetrBackbone:
    model, detr = cfg.MODEL, cfg.MODEL.DETR
    halved = uses_bfloat16(model.PRECISION, torch.device(model.DEVICE))
    reads_vit = detr.TUNE == "heads" or "vit" in model.ROI_RELATION_HEAD.IN_FEATURES
    return DetrBackbone(
        detr.NAME,
        detr.VIT if reads_vit else "",
        at_least_one("MODEL.DETR.VIT_SIZE", detr.VIT_SIZE),
        torch.bfloat16 if halved else torch.float32,
        detr.SIZE,
    )
