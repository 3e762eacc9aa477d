"""A frozen detector of the DETR family and a frozen vision transformer, as a backbone."""

import zlib
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.layers import ShapeSpec
from detectron2.modeling import BACKBONE_REGISTRY, Backbone
from torch import Tensor
from torch.nn import functional as F

from hier_sgg.errors import InputError, at_least_one

from .frozen import Frozen
from .networks import DetectorNetwork, VitNetwork
from .pretrained import detector_files, vit_files, vit_source
from .runner import Traits

STRIDE = 32
_NO_DETECTOR: dict[str, Any] = {
    "channels": 0,
    "class_names": [],
    "is_plain_detr": False,
    "is_dilated": False,
    "normalization": [[[[0.0]]], [[[1.0]]]],
    "size": None,
}


def map_size(image_size: Sequence[int]) -> list[int]:
    """The rows and columns of "detr" for an image's height and width."""
    return [(side + STRIDE - 1) // STRIDE for side in image_size]


class DetrBackbone(Backbone):
    """Takes (B, 3, H, W) RGB images in 0 to 1, without padding. Its maps are:

        "detr": (B, D, H / 32, W / 32), the map that the detector's decoder reads, if there is one.
        "vit": (B, D', S, S), a vision transformer's view of the whole image, if there is one.

    The weights stay where they came from. `state_dict` holds only their checksum, so a model
    trained on them refuses to run on others.

    Args:
        name: a DETR-family detector: a name on the Hugging Face hub, a folder, or "".
        vit, vit_size: a timm name or "", and the side of the square that it sees the image in.
        precision: as MODEL.PRECISION.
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

    def __init__(
        self,
        name: str,
        vit: str = "",
        vit_size: int = 336,
        precision: str = "float32",
        size: int = 0,
    ) -> None:
        super().__init__()
        if not name and not vit:
            raise InputError("MODEL.DETR.NAME and MODEL.DETR.VIT cannot both be empty")
        self.detector = self.vit = None
        if name:
            build = partial(DetectorNetwork, name)
            self.detector = Frozen(name, detector_files(name), build, precision)
        if vit:
            build_vit = partial(VitNetwork, vit, vit_size)
            self.vit = Frozen(vit_source(vit), vit_files(vit), build_vit, precision, vit_size)
        self.networks = [network for network in (self.detector, self.vit) if network]
        self.names = [network.name for network in self.networks]

        facts = self.detector.facts if self.detector else _NO_DETECTOR
        self.channels, self.class_names = facts["channels"], facts["class_names"]
        self.is_plain_detr, own_size = facts["is_plain_detr"], facts["size"] and (*facts["size"],)
        self.fixed_size = (size, size) if size else own_size
        self.has_stride = self.is_plain_detr and not (facts["is_dilated"] or self.fixed_size)
        self.vit_size, self.vit_channels = vit_size, self.vit.facts["channels"] if self.vit else 0

        checksum = zlib.crc32(f"{facts['normalization']}{own_size}".encode())
        checksum += sum(network.checksum for network in self.networks)
        self.register_buffer("checksum", torch.tensor(checksum))
        self.register_load_state_dict_pre_hook(_check_weights)

    def output_shape(self) -> dict[str, ShapeSpec]:
        vit = {"vit": ShapeSpec(self.vit_channels)} if self.vit_channels else {}
        return vit | ({"detr": ShapeSpec(self.channels, stride=STRIDE)} if self.channels else {})

    def extra_repr(self) -> str:
        return f"size={self.fixed_size}, {self.networks}"

    def forward(self, image: Tensor, names: Collection[str] = ("detr", "vit")) -> dict[str, Tensor]:
        """The maps of those `names`. A network whose map is not named is not even loaded."""
        maps = {"detr": self.detect(image)[0]} if "detr" in names and self.detector else {}
        if "vit" in names and self.vit:
            (cells,) = self.vit(_stretch(image, (self.vit_size, self.vit_size)))
            maps["vit"] = cells.permute(0, 3, 1, 2)
        return maps

    def detect(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The map "detr", and from the same pass the detector's answer to each of its Q queries.

        Those are (B, Q, 4) boxes as shares of the image, and (B, Q, len(class_names)) scores.
        Without a detector, the map has no channels and Q is 0.
        """
        if self.detector is None:
            count, empty = image.shape[0], image.new_zeros
            no_map = empty(count, 0, *map_size(image.shape[2:]))
            return no_map, empty(count, 0, 4), empty(count, 0, 0)
        seen = _stretch(image, self.fixed_size) if self.fixed_size else image
        cells, boxes, scores = self.detector(seen)
        features = cells.permute(0, 3, 1, 2)
        if not self.has_stride:
            features = F.interpolate(features, map_size(image.shape[2:]), mode="bilinear")
        return features, boxes, scores


def _stretch(image: Tensor, size: tuple[int, int]) -> Tensor:
    return F.interpolate(image, size, mode="bilinear", antialias=True)


def _check_weights(module: DetrBackbone, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    if int(state.get(f"{prefix}checksum", module.checksum)) != int(module.checksum):
        raise InputError(
            f"the model was trained on other weights than those of {' and '.join(module.names)}. "
            "MODEL.DETR.NAME and VIT must be as they were, and TUNE heads or not"
        )


def add_detr_config(cfg: CfgNode) -> None:
    own = cfg.MODEL.DETR = CfgNode()  # The source of objects adds its settings here too.
    own.NAME = "facebook/detr-resnet-50"  # On the Hugging Face hub, or a folder; or "" for none.
    own.SIZE = 0  # The side of a square to stretch the image to; 0 for the image as it is.
    own.VIT = "vit_small_patch14_dinov2.lvd142m"  # Likewise.
    own.VIT_SIZE = 336


@BACKBONE_REGISTRY.register()
def build_detr_backbone(cfg: CfgNode, input_shape: ShapeSpec) -> DetrBackbone:
    model, detr = cfg.MODEL, cfg.MODEL.DETR
    reads_vit = detr.TUNE.endswith("heads") or "vit" in model.ROI_RELATION_HEAD.IN_FEATURES
    return DetrBackbone(
        detr.NAME,
        detr.VIT if reads_vit else "",
        at_least_one("MODEL.DETR.VIT_SIZE", detr.VIT_SIZE),
        model.PRECISION,
        detr.SIZE and at_least_one("MODEL.DETR.SIZE", detr.SIZE),
    )
