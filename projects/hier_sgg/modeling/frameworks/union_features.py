"""A pair's pixels, together with a picture of where its two boxes lie (Zellers et al., 2018)."""

import math

import torch
from torch import Tensor, nn

from ..layers import RowBatchNorm, two_layers
from ..pair_graph import PairGraph


def box_masks(boxes: Tensor, image_sizes: Tensor, side: int) -> Tensor:
    """(N, side, side) each of the (N, 4) boxes in ones, on a square that spans its image.

    The edges are rounded outwards, so that the smallest box shows too.
    """
    corners = (boxes * (side / image_sizes).repeat(1, 2))[:, :, None]
    cells = torch.arange(side, device=boxes.device)
    inside = (cells >= corners[:, :2].floor()) & (cells <= corners[:, 2:].ceil())
    return (inside[:, 1, :, None] & inside[:, 0, None, :]).float()


def slow_batch_norm(channels: int, momentum: float) -> RowBatchNorm:
    norm = RowBatchNorm(channels, synchronised=False)
    norm.momentum = momentum
    return norm


class UnionFeatures(nn.Module):
    """Two convolutions make the boxes' masks a map, which is added to the region's.

    The two directions of a pair share their region, and differ in the order of the masks.
    """

    def __init__(self, region_shape: tuple[int, int], dim: int) -> None:
        super().__init__()
        pixels, channels = region_shape
        self.side = 4 * math.isqrt(pixels) - 1  # Halved twice, it is the region's.
        self.first = nn.Conv2d(2, channels // 2, 7, stride=2, padding=3)
        self.first_norm = slow_batch_norm(channels // 2, 0.01)
        self.pool = nn.MaxPool2d(3, stride=2, padding=1)
        self.second = nn.Conv2d(channels // 2, channels, 3, padding=1)
        self.second_norm = slow_batch_norm(channels, 0.01)
        self.encoder = two_layers(pixels * channels, dim)

    def forward(self, regions: Tensor, graph: PairGraph, rows: Tensor) -> Tensor:
        """(len(rows), dim) for those `rows` of `graph.pairs`, from (M, L, D) `regions`."""
        masks = box_masks(graph.boxes, graph.image_sizes, self.side)[graph.pairs[rows]]
        x = self.first(masks.contiguous(memory_format=torch.channels_last))
        x = self.first_norm(x.relu_().movedim(1, 3)).movedim(3, 1)
        x = self.second_norm(self.second(self.pool(x)).relu_().movedim(1, 3))
        pixels = regions.index_select(0, graph.region_of_pair[rows]).relu_()
        return self.encoder(pixels + x.flatten(1, 2)).relu()
