"""ROIAlign into (boxes, L, D) maps."""

from detectron2.layers import ShapeSpec
from detectron2.modeling.poolers import ROIPooler
from detectron2.structures import Boxes
from torch import Tensor, nn

from hier_sgg.errors import InputError

from .precision import full_precision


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

    def forward(self, features: dict[str, Tensor], boxes: list[Tensor]) -> Tensor:
        """`boxes` holds one (n, 4) tensor per image."""
        with full_precision(boxes[0].device):
            maps = [features[name].float() for name in self.in_features]
            pooled = self.align(maps, [Boxes(image) for image in boxes])
        pooled = nn.functional.dropout2d(pooled, self.dropout, self.training)
        return pooled.flatten(2).transpose(1, 2).contiguous()
