"""A backbone that reads given boxes and classes in place of pixels."""

import math

import torch
from detectron2.config import CfgNode
from detectron2.layers import ShapeSpec
from detectron2.modeling import BACKBONE_REGISTRY, Backbone
from detectron2.structures import Instances
from torch import Tensor, nn

from hier_sgg.data import LAYOUT_STRIDE
from hier_sgg.errors import InputError

from .runner import Traits


def coverage(starts: Tensor, ends: Tensor, cells: int) -> Tensor:
    """(N, cells) how much of each cell the (N,) spans cover. A span counts as a cell at least."""
    edges = torch.arange(cells, device=starts.device)
    covered = (ends[:, None].minimum(edges + 1) - starts[:, None].maximum(edges)).clamp(min=0)
    return covered / (ends - starts).clamp(min=1e-3, max=1)[:, None]


class LayoutBackbone(Backbone):
    """Each box adds its class's embedding to the cells that it covers. The feature is "layout"."""

    traits = Traits(reads_pixels=False)

    def __init__(self, num_classes: int, channels: int) -> None:
        super().__init__()
        # Row C, for a class that the model does not know, stays zero.
        self.embedding = nn.Embedding(num_classes + 1, channels, padding_idx=num_classes)
        self.presence = nn.Parameter(torch.randn(channels) / 2)  # What any box adds.
        self._out_features = ["layout"]
        self._out_feature_channels = {"layout": channels}
        self._out_feature_strides = {"layout": LAYOUT_STRIDE}

    def forward(self, images: list[Instances]) -> dict[str, Tensor]:
        """(B, D, H / 16, W / 16) maps of the images' gt_boxes and gt_classes, padded with zeros."""
        sides = zip(*(image.image_size for image in images), strict=True)
        height, width = (math.ceil(max(side) / LAYOUT_STRIDE) + 1 for side in sides)
        maps = []
        for image in images:
            x1, y1, x2, y2 = image.gt_boxes.tensor.T / LAYOUT_STRIDE
            masks = coverage(y1, y2, height)[:, :, None] * coverage(x1, x2, width)[:, None]
            maps.append(masks.flatten(1).T @ (self.embedding(image.gt_classes) + self.presence))
        return {"layout": torch.stack(maps).unflatten(1, (height, width)).permute(0, 3, 1, 2)}


def add_layout_config(cfg: CfgNode) -> None:
    own = cfg.MODEL.LAYOUT = CfgNode()
    own.CHANNELS = 32
    own.GRID = 24  # Cells along the longer side.


@BACKBONE_REGISTRY.register()
def build_layout_backbone(cfg: CfgNode, input_shape: ShapeSpec) -> LayoutBackbone:
    model = cfg.MODEL
    has_detections = model.SOURCE == "Detections" or cfg.DATASETS.DETECTIONS
    tasks = ("predcls", "sgdet") if has_detections else ("predcls",)
    if model.ROI_RELATION_HEAD.TASK not in tasks or model.BACKBONE.FROZEN or model.FROZEN_DETECTOR:
        raise InputError(
            "the layout backbone needs TASK predcls, or sgdet with DATASETS.DETECTIONS, "
            "and cannot be frozen"
        )
    return LayoutBackbone(len(model.DATA.OBJECTS), model.LAYOUT.CHANNELS)
