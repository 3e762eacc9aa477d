"""ROIAlign into (boxes, L, D) maps."""

import torch
from detectron2.layers import ROIAlign, ShapeSpec
from detectron2.modeling.poolers import ROIPooler
from detectron2.structures import Boxes
from torch import Tensor, nn

from hier_sgg.errors import InputError

from .precision import full_precision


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
    """Pools boxes from one feature map or a pyramid. `dropout` drops whole channels of a box."""

    def __init__(
        self,
        input_shape: dict[str, ShapeSpec],
        in_features: list[str],
        resolution: int,
        sampling_ratio: int = 0,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        if not set(in_features) <= set(input_shape):
            raise InputError(f"IN_FEATURES is {in_features}; the backbone has {list(input_shape)}")
        self.in_features, self.dropout = in_features, dropout
        self.channels, self.pixels = input_shape[in_features[0]].channels, resolution**2
        scales = [1 / input_shape[name].stride for name in in_features]
        self.align = ROIPooler(resolution, scales, sampling_ratio, "ROIAlignV2")
        self.align.level_poolers = nn.ModuleList(
            SparseROIAlign(self.align.output_size, scale, sampling_ratio) for scale in scales
        )

    def forward(self, features: dict[str, Tensor], boxes: list[Tensor]) -> Tensor:
        """`boxes` holds one (n, 4) tensor per image. Images after the last map pool zeros."""
        with full_precision(boxes[0].device):
            maps = [features[name].float() for name in self.in_features]
            pooled = self.align(maps, [Boxes(image) for image in boxes[: len(maps[0])]])
        pooled = nn.functional.dropout2d(pooled, self.dropout, self.training)
        if unseen := sum(map(len, boxes[len(maps[0]) :])):
            pooled = torch.cat([pooled, pooled.new_zeros(unseen, *pooled.shape[1:])])
        return pooled.flatten(2).transpose(1, 2).contiguous()
