"""ROIAlign into (boxes, L, D) maps."""

from collections.abc import Sequence
from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from detectron2.layers import ROIAlign, ShapeSpec
from detectron2.modeling.poolers import ROIPooler, convert_boxes_to_pooler_format
from detectron2.structures import Boxes
from torch import Tensor, nn

from hier_sgg.errors import InputError

from .. import grid
from ..backbones import Features
from ..objects import extent_of
from ..precision import full_precision


class SparseROIAlign(ROIAlign):
    """The same values as `ROIAlign` with aligned=True, several times as fast on a CPU.

    Each output pixel is a weighted sum of input pixels. torchvision's CPU kernel works that out
    channel by channel on one thread; `embedding_bag` sums whole channel vectors on all.
    """

    def forward(self, maps: Tensor, rois: Tensor) -> Tensor:
        """(n, D, side, side) from (B, D, H, W) maps and (n, 5) rows of image index and box."""
        if not maps.is_cpu or torch.jit.is_tracing() or not len(rois):
            return super().forward(maps, rois)
        channels, height, width = maps.shape[1:]
        corners = rois[:, 1:] * self.spatial_scale - 0.5
        y_weights, ys = self._taps(corners[:, 1], corners[:, 3], height)
        x_weights, xs = self._taps(corners[:, 0], corners[:, 2], width)
        rows = (rois[:, :1, None].int() * height + ys) * width
        # (n, side, side, taps in y, taps in x)
        weights = y_weights[:, :, None, :, None] * x_weights[:, None, :, None, :]
        pixels = rows[:, :, None, :, None] + xs[:, None, :, None, :]
        used = weights.flatten().nonzero().squeeze(1)
        starts = torch.searchsorted(
            used, torch.arange(0, weights.numel(), weights[0, 0, 0].numel())
        )
        pooled = nn.functional.embedding_bag(
            pixels.flatten()[used],
            maps.permute(0, 2, 3, 1).reshape(-1, channels).contiguous(),
            starts.int(),
            mode="sum",
            per_sample_weights=weights.flatten()[used],
        )
        return pooled.view(*weights.shape[:3], channels).permute(0, 3, 1, 2)

    def _taps(self, start: Tensor, end: Tensor, size: int) -> tuple[Tensor, Tensor]:
        """Along one axis, the (n, side, taps) weights and positions that each bin reads."""
        side = self.output_size[0]
        bin_size = ((end - start) / side)[:, None, None]
        samples = (
            torch.full_like(bin_size, self.sampling_ratio)
            if self.sampling_ratio
            else bin_size.ceil()
        )
        steps = torch.arange(max(int(samples.max()), 1))
        within = (steps + 0.5) / samples.clamp(min=1)
        at = start[:, None, None] + (torch.arange(side)[:, None] + within) * bin_size
        share = ((steps < samples) & (at >= -1) & (at <= size)) / samples.clamp(min=1)
        at = at.clamp(0, size - 1)
        weights = at.new_zeros(len(start), side, size + 1)
        weights.scatter_add_(2, at.long(), share * (1 - at.frac()))
        weights.scatter_add_(2, at.long() + 1, share * at.frac())
        weights, positions = weights[:, :, :size].topk(max(int(weights.count_nonzero(2).max()), 1))
        return weights, positions.int()


class Pooler(nn.Module):
    """Pools boxes from one feature map or a pyramid. `dropout` drops whole channels of a box.

    A map without a stride, such as a ViT's, is a square that spans the whole image.

    Args:
        all_levels: pool a region from every level of a pyramid, side by side. Else, and for an
            object, the box's size picks one level.
    """

    @configurable
    def __init__(
        self,
        input_shape: dict[str, ShapeSpec],
        in_features: Sequence[str],
        resolution: int,
        sampling_ratio: int = 0,
        dropout: float = 0.0,
        all_levels: bool = False,
    ) -> None:
        super().__init__()
        if not set(in_features) <= set(input_shape):
            raise InputError(f"IN_FEATURES is {in_features}; the backbone has {list(input_shape)}")
        self.in_features, self.resolution, self.dropout = list(in_features), resolution, dropout
        self.channels, self.pixels = input_shape[in_features[0]].channels, resolution**2
        self.all_levels = all_levels
        self.region_channels = self.channels * (len(in_features) if all_levels else 1)
        strides, self.align = [input_shape[name].stride for name in in_features], None
        if all(strides):
            scales = [1 / stride for stride in strides]
            self.align = ROIPooler(resolution, scales, sampling_ratio, "ROIAlignV2")
            self.align.level_poolers = nn.ModuleList(
                SparseROIAlign(self.align.output_size, scale, sampling_ratio) for scale in scales
            )
        elif len(strides) > 1:
            raise InputError(f"IN_FEATURES is {in_features}, whose maps form no pyramid")

    @classmethod
    def from_config(cls, cfg: CfgNode, input_shape: dict[str, ShapeSpec]) -> dict[str, Any]:
        head = cfg.MODEL.ROI_RELATION_HEAD
        detectors_own = [name for name in cfg.MODEL.ROI_HEADS.IN_FEATURES if name in input_shape]
        return {
            "input_shape": input_shape,
            "in_features": head.IN_FEATURES or detectors_own or list(input_shape)[-1:],
            "resolution": head.POOLER_RESOLUTION,
            "sampling_ratio": head.POOLER_SAMPLING_RATIO,
            "dropout": head.DROPOUT,
            "all_levels": head.POOL_ALL_LEVELS,
        }

    def forward(self, features: Features, boxes: list[Tensor], are_regions: bool = False) -> Tensor:
        """`boxes` holds one (n, 4) tensor per image. Images after the last map pool zeros."""
        if not self.training and not any(image.shape[0] for image in boxes):
            channels = self.region_channels if are_regions else self.channels
            return boxes[0].new_zeros(0, self.pixels, channels)
        seen = boxes[: len(features.image_sizes)]
        with full_precision(boxes[0].device):
            maps = [features.maps[name].float() for name in self.in_features]
            if self.align is None:
                images = zip(maps[0], seen, features.image_sizes, strict=True)
                pooled = torch.cat([self._from_square(*image) for image in images])
            elif are_regions and self.all_levels:
                rois = convert_boxes_to_pooler_format(list(map(Boxes, seen)))
                levels = zip(self.align.level_poolers, maps, strict=True)
                pooled = torch.cat([pool(level, rois) for pool, level in levels], 1)
            else:
                pooled = self.align(maps, list(map(Boxes, seen)))
        pooled = nn.functional.dropout2d(pooled, self.dropout, self.training)
        if unseen := sum(map(len, boxes[len(seen) :])):
            pooled = torch.cat([pooled, pooled.new_zeros(unseen, *pooled.shape[1:])])
        return pooled.flatten(2).transpose(1, 2).contiguous()

    def _from_square(self, square: Tensor, boxes: Tensor, size: tuple[int, int]) -> Tensor:
        """(n, D, side, side) from one image's (D, S, S) map."""
        shares = boxes / extent_of(size).to(boxes).repeat(2)
        pooled = grid.pool(square.permute(1, 2, 0)[None], shares[None], self.resolution)
        return pooled[0].permute(0, 3, 1, 2)
