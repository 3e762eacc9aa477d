"""F-Net's subgraphs: pairs whose enclosing boxes nearly coincide share one region."""

import torch
from torch import Tensor
from torchvision.ops import nms

from ..geometry import areas, enclosing, intersections
from ..pair_graph import Regions

_BLOCK = {"cpu": 256}  # Candidates for founder at a time; elsewhere, 4,096.


def cluster_boxes(boxes: Tensor, threshold: float) -> tuple[Tensor, Tensor]:
    """Going down (P, 4) boxes, a free one founds a cluster and takes the free ones that it meets.

    To meet is to have an IoU of at least `threshold`. The founders among the first free boxes are
    the survivors of NMS, so they are found, and given their members, a block at a time.

    Returns:
        (M,) indices of the founders, and (P,) each box's cluster.
    """
    free = torch.arange(len(boxes), device=boxes.device)
    cluster, founders, count = torch.empty_like(free), [free[:0]], 0
    strictly_above = float(torch.tensor(threshold).nextafter(torch.tensor(0.0)))
    while len(free):
        left = boxes[free].T.contiguous().T  # Each coordinate is contiguous.
        block = left[: _BLOCK.get(boxes.device.type, 4096)].contiguous()
        new = nms(block, -torch.arange(len(block), device=block.device).float(), strictly_above)
        overlap = intersections(left[:, None], block[new].T.contiguous().T)
        area = areas(left)
        meets = overlap >= threshold * (area[:, None] + area[new] - overlap).clamp_(min=1e-9)
        meets[new] = torch.eye(len(new), dtype=torch.bool, device=new.device)  # Empty boxes too.
        taken, first = meets.max(1)
        cluster[free] = count + first
        founders.append(free[new])
        free, count = free[~taken], count + len(new)
    return torch.cat(founders), cluster


def subgraphs(boxes: Tensor, scores: Tensor, pairs: Tensor, threshold: float) -> Regions:
    """Cluster all pairs of (N, 4) boxes, self-pairs too, by the product of their (N,) scores.

    `pairs` only says which (P, 2) pairs are to be scored.
    """
    first, second = torch.triu_indices(len(boxes), len(boxes), device=boxes.device)
    order = (scores[first] * scores[second]).argsort(descending=True, stable=True)
    first, second = first[order], second[order]
    unions = enclosing(boxes[first], boxes[second])
    founders, cluster = cluster_boxes(unions, threshold)

    table = cluster.new_empty(len(boxes), len(boxes))
    table[first, second] = table[second, first] = cluster
    members = table.new_zeros(len(founders), len(boxes), dtype=torch.bool).scatter_(0, table, True)
    return Regions(pairs, unions[founders], table[pairs[:, 0], pairs[:, 1]], members)
