"""Fine and coarse region features (HGFL), and the ways in which the coarse refine the fine."""

import math

import torch
from torch import Tensor, nn

from hier_sgg.config import one_of

from .hgm import HierarchyGuidedModule
from .layers import Linear


class RegionStack(nn.Sequential):
    """3×3 convolutions with ReLUs between them, from (M, L, in_channels) to (M, L, channels)."""

    def __init__(self, in_channels: int, channels: int, num_convs: int) -> None:
        super().__init__()
        for index in range(num_convs):
            conv = nn.Conv2d(channels if index else in_channels, channels, 3, padding=1)
            nn.init.kaiming_uniform_(conv.weight, nonlinearity="relu")
            nn.init.zeros_(conv.bias)  # type: ignore[arg-type]
            self.extend([nn.ReLU(inplace=True), conv] if index else [conv])

    def forward(self, pooled: Tensor) -> Tensor:
        side = math.isqrt(pooled.shape[1])
        maps = super().forward(pooled.unflatten(1, (side, side)).permute(0, 3, 1, 2))
        return maps.permute(0, 2, 3, 1).flatten(1, 2)


class ConcatFusion(nn.Module):
    """The paper's HGFL_concat: a 1×1 convolution over both maps, side by side."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv = Linear(2 * channels, channels)

    def forward(self, coarse: Tensor, fine: Tensor, counts: list[int]) -> Tensor:
        return self.conv(torch.cat([coarse, fine], 2).relu())


class AttentionFusion(nn.Module):
    """The paper's HGFL_MPS: each fine region attends to the coarse regions of its image.

    Queries and keys are made from the maps' means, and the values are whole maps.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.query = Linear(channels, channels // 2)
        self.key = Linear(channels, channels // 2, bias=False)
        self.value = Linear(channels, channels)

    def forward(self, coarse: Tensor, fine: Tensor, counts: list[int]) -> Tensor:
        coarse = coarse.relu()
        inputs = self.query(fine.relu().mean(1)), self.key(coarse.mean(1)), coarse.flatten(1)
        gathered = [
            (query @ key.T / math.sqrt(key.shape[1])).softmax(1) @ maps
            for query, key, maps in zip(*(x.split(counts) for x in inputs), strict=True)
        ]
        return fine + self.value(torch.cat(gathered).view_as(coarse))


def build_fusion(name: str, channels: int, *, pooling: str, norm: str) -> nn.Module | None:
    one_of("FUSION", name, ("none", "concat", "attention", "hgm"))
    if name == "hgm":
        return HierarchyGuidedModule(channels, pooling=pooling, norm=norm)
    if name == "none":
        return None
    return ConcatFusion(channels) if name == "concat" else AttentionFusion(channels)


class RegionFeatures(nn.Module):
    """One stack of convolutions per branch, over regions that are pooled once."""

    def __init__(
        self, fine: RegionStack, coarse: RegionStack | None, fusion: nn.Module | None
    ) -> None:
        super().__init__()
        self.fine, self.coarse, self.fusion = fine, coarse, fusion

    def forward(self, pooled: Tensor, counts: list[int]) -> tuple[Tensor, Tensor | None]:
        """The (M, L, D) fine and coarse maps. The latter are None where nothing reads them."""
        fine = self.fine(pooled)
        if self.coarse is None or (self.fusion is None and not self.training):
            return fine, None
        coarse = self.coarse(pooled)
        return fine if self.fusion is None else self.fusion(coarse, fine, counts), coarse
