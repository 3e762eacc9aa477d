"""Reading boxes from square (B, S, S, D) maps that span the whole image."""

import torch
from torch import Tensor


def bin_weights(starts: Tensor, ends: Tensor, bins: int, cells: int) -> Tensor:
    """(..., bins, cells) weights that average each bin of the (...,) spans over a row of cells.

    A bin is widened to one cell at least, which makes it linear interpolation. Whatever lies
    outside the row counts as zero.
    """
    width = ((ends - starts) * cells / bins)[..., None, None]
    steps = torch.arange(bins, device=starts.device)[:, None] + 0.5
    centres, reach = starts[..., None, None] * cells + steps * width, width.clamp(min=1) / 2
    edges = torch.arange(cells, device=starts.device).float()
    covered = (centres + reach).minimum(edges + 1) - (centres - reach).maximum(edges)
    return covered.clamp(min=0) / (2 * reach)


def pool(maps: Tensor, boxes: Tensor, bins: int) -> Tensor:
    """(B, Q, bins, bins, D) means of (B, Q, 4) boxes, as two matrix products."""
    side, channels = int(maps.shape[1]), int(maps.shape[3])
    across = bin_weights(boxes[:, :, 0], boxes[:, :, 2], bins, side)
    down = bin_weights(boxes[:, :, 1], boxes[:, :, 3], bins, side)
    if bins == 1:
        return ((down.transpose(2, 3) * across).flatten(2) @ maps.flatten(1, 2))[:, :, None, None]
    rows = down.flatten(1, 2) @ maps.flatten(2)
    return across[:, :, None] @ rows.view(maps.shape[0], boxes.shape[1], bins, side, channels)


def cell_centres(side: int) -> Tensor:
    """(S × S, 2) x and y, row by row."""
    steps = (torch.arange(side) + 0.5) / side
    return torch.cartesian_prod(steps, steps).flip(1)
