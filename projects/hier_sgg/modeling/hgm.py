"""The Hierarchy Guided Module (Zhou et al., Eqs. 1 to 7): coarse regions refine the fine ones."""

import torch
from torch import Tensor, nn

from hier_sgg.config import one_of

from .layers import Linear, build_norm
from .precision import full_precision

_CHUNK_VALUES = {"cpu": 2**19}  # Of Eq. 3's products at a time; elsewhere, 2**26.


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
        a, b = self.f_a(coarse.relu()), self.f_b(fine.relu())  # Eq. 1
        # Eq. 6's input grows with the cube of the activations, which overflows float16.
        with full_precision(fine.device):
            a, b = a.float(), b.float()
            squeezed = self.f_s(b).squeeze(2)  # Eq. 2: (M, L)
            images = zip(a.split(counts), squeezed.split(counts), strict=True)
            region_wise = torch.cat([self._region_correlation(*image) for image in images])
            a = self.f_ac(a * (1 + self._channel_correlation(a, b)))  # Eq. 5
            return fine + self.f_bs(a * (1 + region_wise))  # Eqs. 6 and 7

    def _channel_correlation(self, a: Tensor, b: Tensor) -> Tensor:
        """Eq. 4, (M, 1, C1). As w(BAᵀ) = (wB)Aᵀ, the C2×C1 matrix is never built."""
        conv, norm_relu = self.f_c[0], self.f_c[1:]
        products = conv(b).transpose(1, 2) @ a
        return norm_relu(products.transpose(1, 2)).transpose(1, 2)

    def _region_correlation(self, a: Tensor, squeezed: Tensor) -> Tensor:
        """Eq. 3, (M, 1, C1), from one image's (M, L, C1) and (M, L) maps."""
        if self.pooling == "mean" or len(a) == 0:
            return squeezed.sum(0, keepdim=True) / max(len(a), 1) @ a
        values = _CHUNK_VALUES.get(a.device.type, 2**26)
        chunks = a.split(max(1, values // (len(a) * a.shape[2])))
        if not torch.is_grad_enabled():
            return torch.cat([(squeezed @ chunk).amax(1, keepdim=True) for chunk in chunks])
        # Only the winning region has a gradient, so the M×M×C1 products need not be kept.
        with torch.no_grad():
            winners = torch.cat([(squeezed @ chunk).max(1).indices for chunk in chunks])
        best = nn.functional.embedding(winners, squeezed).transpose(1, 2)  # (M, L, C1)
        return (a * best).sum(1, keepdim=True)
