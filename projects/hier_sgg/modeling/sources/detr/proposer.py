"""A box and class scores from every cell of the map. It finds what the detector never learnt."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import generalized_box_iou_loss, nms

from ...geometry import centres, pairwise_ious
from ...grid import cell_centres
from ...layers import Classifier
from .detector import Target

RARE = -6.0  # The logit that every class starts from.
CELLS_PER_OBJECT = 8
MARGIN = 0.015  # A cell this far outside a box can still stand for it.


class Proposer(nn.Module):
    cells: Tensor

    def __init__(self, side: int, dim: int, num_classes: int, channels: int = 128) -> None:
        super().__init__()
        self.register_buffer("cells", cell_centres(side), persistent=False)
        self.stem = nn.Linear(dim + 4, channels)
        self.tower = nn.ModuleList(
            nn.Conv2d(channels, channels, 3, padding=gap, dilation=gap) for gap in (1, 2, 4, 1)
        )
        self.by_class = nn.Linear(dim + channels, num_classes)
        nn.init.constant_(self.by_class.bias, RARE)
        self.reach = Classifier(channels, 4)

    def forward(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        """(B, S × S, 4) boxes and (B, S × S, C) logits of (B, S, S, dim) maps."""
        places = 4 * self.cells.view(*maps.shape[1:3], 2) - 2
        places = torch.cat([places, places**2 - 1], 2).expand(maps.shape[0], -1, -1, -1)
        hidden = self.stem(torch.cat([maps, places.to(maps)], 3)).permute(0, 3, 1, 2)
        for conv in self.tower:
            hidden = hidden + conv(hidden).relu()
        hidden = hidden.permute(0, 2, 3, 1)
        logits = self.by_class(torch.cat([maps, hidden], 3)).flatten(1, 2).float()
        # From the cell to each edge. A little may be negative, so a box can be beside its cell.
        reach = F.softplus(self.reach(hidden).flatten(1, 2) - 1) ** 2 / 2 - 0.01
        starts = self.cells - reach[:, :, :2]
        return torch.cat(
            [starts, (self.cells + reach[:, :, 2:]).maximum(starts + 0.005)], 2
        ), logits

    @staticmethod
    def best(boxes: Tensor, logits: Tensor, count: int) -> Tensor:
        """(count, 4) of one image's boxes, after NMS. If too few are left, they repeat."""
        keep = nms(boxes, logits.amax(1), 0.7)
        return boxes[keep[torch.arange(count, device=keep.device) % keep.shape[0]]]

    def errors(self, boxes: Tensor, logits: Tensor, target: Target) -> tuple[Tensor, Tensor]:
        """One image's summed class and box errors.

        Each object is assigned the cells that already predict it best, as in TOOD (Feng et al.,
        2021), and a cell's target score grows with the overlap that its object has reached.
        """
        true_boxes, labels = target.boxes, target.labels
        targets, box_error = torch.zeros_like(logits), 0 * boxes.sum()
        if len(labels):
            starts, ends = true_boxes[:, None, :2], true_boxes[:, None, 2:]
            inside = ((self.cells > starts - MARGIN) & (self.cells < ends + MARGIN)).all(2)
            off_centre = ((self.cells - centres(true_boxes)[:, None]) / (ends - starts)).square()
            ious = pairwise_ious(true_boxes, boxes.detach())
            fit = logits.detach()[:, labels].T.sigmoid().sqrt() * (ious + 0.05) ** 4
            fit = inside * fit * (-off_centre.sum(2)).exp()
            fit = fit * (fit >= fit.topk(CELLS_PER_OBJECT).values[:, -1:])
            fit = fit / fit.amax(1, keepdim=True).clamp(min=1e-20)
            claim, owners = (fit * ious).max(0)
            cells = claim.nonzero().squeeze(1)
            owners = owners[cells]
            weights = fit[owners, cells] * ious.amax(1).clamp(min=0.3)[owners]
            targets[cells, labels[owners]] = weights
            box_error = (weights * generalized_box_iou_loss(boxes[cells], true_boxes[owners])).sum()
        return target.class_error(boxes.detach(), logits, targets), box_error
