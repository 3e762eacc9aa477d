"""The Hierarchy Guided Module (Zhou et al., Eqs. 1 to 7): coarse regions refine the fine ones."""

import math

import torch
from torch import Tensor, nn

from hier_sgg.errors import one_of

from ..layers import Linear, build_norm
from ..precision import full_precision

_CHUNK_VALUES = {"cpu": 2**20}  # To work on at a time; elsewhere, 2**26.


def _chunk_size(maps: Tensor, values_a_region: int) -> int:
    return _CHUNK_VALUES.get(maps.device.type, 2**26) // values_a_region + 1


def _conv_norm_relu(in_channels: int, out_channels: int, norm: str) -> nn.Sequential:
    conv = Linear(in_channels, out_channels, bias=False)
    return nn.Sequential(conv, build_norm(norm, out_channels), nn.ReLU(inplace=True))


class HierarchyGuidedModule(nn.Module):
    """Layers carry the paper's names. Its C1 and C2 are both half of `channels`."""

    def __init__(self, channels: int, *, pooling: str = "max", norm: str = "BN") -> None:
        super().__init__()
        self.pooling = one_of("HGM_POOLING", pooling, ("max", "mean"))
        inner = channels // 2
        self.f_a = _conv_norm_relu(channels, inner, norm)
        self.f_b = _conv_norm_relu(channels, inner, norm)
        self.f_s = _conv_norm_relu(inner, 1, norm)
        self.f_c = _conv_norm_relu(inner, 1, norm)
        self.f_ac = _conv_norm_relu(inner, inner, norm)
        self.f_bs = _conv_norm_relu(inner, channels, norm)

    def forward(self, coarse: Tensor, fine: Tensor, counts: list[int]) -> Tensor:
        """
        Args:
            coarse, fine: (M, L, D) region maps, the paper's A and B.
            counts: the number of regions in each image.

        Returns:
            (M, L, D) float32 refined fine maps.
        """
        # BatchNorm learns from all regions at once. Else a few at a time stay in the cache.
        step = len(fine) + 1 if self.training else _chunk_size(fine, math.prod(fine.shape[1:]))
        chunks = map(self._within_regions, coarse.split(step), fine.split(step))
        a, squeezed, a_out = zip(*chunks, strict=True)
        with full_precision(fine.device):
            images = torch.cat(a).split(counts), torch.cat(squeezed).split(counts)
            s = torch.cat(list(map(self._region_correlation, *images)))
            parts = zip(fine.split(step), a_out, s.split(step), strict=True)
            return torch.cat([b + self.f_bs(x * (1 + s)) for b, x, s in parts])  # Eqs. 6 and 7

    def _within_regions(self, coarse: Tensor, fine: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The paper's Aᵗ (M, L, C1), B_sqz (M, L) and A_out (M, L, C1), in float32."""
        a, b = self.f_a(coarse.relu()).float(), self.f_b(fine.relu()).float()  # Eq. 1
        # Eq. 6's input grows with the cube of the activations, which overflows float16.
        with full_precision(fine.device):
            squeezed = self.f_s(b).squeeze(2)  # Eq. 2
            return a, squeezed, self.f_ac(a * (1 + self._channel_correlation(a, b)))  # Eq. 5

    def _channel_correlation(self, a: Tensor, b: Tensor) -> Tensor:
        """Eq. 4, (M, 1, C1). As w(BAᵀ) = (wB)Aᵀ, the C2×C1 matrix is never built."""
        conv, norm_relu = self.f_c[0], self.f_c[1:]
        products = conv(b).transpose(1, 2) @ a
        return norm_relu(products.transpose(1, 2)).transpose(1, 2)

    def _region_correlation(self, a: Tensor, squeezed: Tensor) -> Tensor:
        """Eq. 3, (M, 1, C1), from one image's (M, L, C1) and (M, L) maps."""
        if self.pooling == "mean" or len(a) == 0:
            return squeezed.sum(0, keepdim=True) / max(len(a), 1) @ a
        chunks = a.split(_chunk_size(a, len(a) * a.shape[2]))
        if not torch.is_grad_enabled():
            # Small results kept between large products would stop their memory being reused.
            best = a.new_empty(len(a), 1, a.shape[2])
            for chunk, out in zip(chunks, best.split(len(chunks[0])), strict=True):
                torch.amax(squeezed @ chunk, 1, keepdim=True, out=out)
            return best
        # Only the winning region has a gradient, so the M×M×C1 products need not be kept.
        winners = a.new_empty(len(a), a.shape[2], dtype=torch.int64)
        with torch.no_grad():
            for chunk, out in zip(chunks, winners.split(len(chunks[0])), strict=True):
                out.copy_((squeezed @ chunk).max(1).indices)
        best = nn.functional.embedding(winners, squeezed).transpose(1, 2)  # (M, L, C1)
        return (a * best).sum(1, keepdim=True)
