"""Hierarchy Guided Feature Learning (Zhou et al.): a second, coarse branch that learns the parents.

Each branch has region maps of its own, and the coarse ones may refine the fine: by the Hierarchy
Guided Module of hgm.py, or by one of the two simpler fusions that the paper compares it with.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from torch import Tensor, nn
from torch.nn import functional as F

from hier_sgg.data import LabelSpace
from hier_sgg.errors import InputError, one_of

from ..classifiers import Terms
from ..layers import Linear
from ..losses import WeightedCrossEntropy
from ..precision import full_precision
from .hgm import HierarchyGuidedModule
from .level import Level


class CoarseLevel(Level):
    """The branch whose classes are the G parents. It is trained, and not run at inference.

    Args:
        weighting: the `power` and `balance_background` of `WeightedCrossEntropy`.

    Attributes:
        membership: (K + 1, G + 1), 1 where a predicate has that parent, and for "not related".
    """

    membership: Tensor

    def __init__(
        self, labels: LabelSpace, weighting: tuple[float, bool], loss_weight: float, **parts: Any
    ) -> None:
        super().__init__(**parts)
        membership = F.one_hot(torch.tensor([*labels.parent_index, len(labels.parents)])).float()
        self.register_buffer("membership", membership, persistent=False)
        counts = torch.tensor(labels.predicate_counts).float() @ membership[:-1, :-1]
        self.criterion = WeightedCrossEntropy(counts.tolist(), *weighting)
        self.loss_weight = loss_weight

    def loss(self, terms: Terms, targets: Tensor, known: Tensor | None) -> Tensor:
        """Cross-entropy against the parents of the predicates' (P, K + 1) `targets`.

        `known` is (P, K), the predicates that each pair's data set has.
        """
        with full_precision(targets.device):
            parents = None if known is None else known.float() @ self.membership[:-1, :-1] > 0
            loss = self.criterion(terms.with_prior(terms.total), targets @ self.membership, parents)
        return self.loss_weight * loss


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


# Each is called with the head's config and the maps' channels.
FUSIONS: dict[str, Callable[[CfgNode, int], nn.Module | None]] = {
    "none": lambda head, channels: None,
    "concat": lambda head, channels: ConcatFusion(channels),
    "attention": lambda head, channels: AttentionFusion(channels),
    "hgm": lambda head, channels: HierarchyGuidedModule(
        channels, pooling=head.HGM_POOLING, norm=head.NORM
    ),
}


class RegionFeatures(nn.Module):
    """One stack of convolutions per branch, over regions that are pooled once."""

    @configurable
    def __init__(
        self,
        *,
        channels: int,
        fine: RegionStack,
        coarse: RegionStack | None = None,
        fusion: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.channels, self.fine, self.coarse, self.fusion = channels, fine, coarse, fusion

    @classmethod
    def from_config(cls, cfg: CfgNode, in_channels: int) -> dict[str, Any]:
        head = cfg.MODEL.ROI_RELATION_HEAD
        if one_of("FUSION", head.FUSION, list(FUSIONS)) != "none" and not head.HGFL:
            raise InputError(f"FUSION {head.FUSION!r} needs HGFL; without it, set FUSION none")
        channels = head.CHANNELS if head.REGION_CONVS else in_channels
        return {
            "channels": channels,
            "fine": RegionStack(in_channels, channels, head.REGION_CONVS),
            "coarse": RegionStack(in_channels, channels, head.REGION_CONVS) if head.HGFL else None,
            "fusion": FUSIONS[head.FUSION](head, channels),
        }

    def forward(self, pooled: Tensor, counts: list[int]) -> tuple[Tensor, Tensor | None]:
        """The (M, L, D) fine and coarse maps. The latter are None where nothing reads them."""
        fine = self.fine(pooled)
        if self.coarse is None or (self.fusion is None and not self.training):
            return fine, None
        coarse = self.coarse(pooled)
        return fine if self.fusion is None else self.fusion(coarse, fine, counts), coarse
