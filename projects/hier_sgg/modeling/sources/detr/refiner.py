"""A second look at each proposed box, which moves it and scores it for every class."""

import torch
from torch import Tensor, nn
from torchvision.ops import generalized_box_iou_loss

from ...geometry import pairwise_ious
from ...grid import pool
from ...layers import Classifier
from .classes import as_ours
from .detector import Target
from .proposer import RARE

BINS, BIN_CHANNELS, SURROUNDINGS = 5, 48, 0.25  # The last is a share of the box, on each side.
NEAR, HIT = 0.35, 0.7  # The target score climbs from 0 to 1 between these overlaps.


class Refiner(nn.Module):
    """
    Args:
        dim, raw_dim: the channels of the mixed map, and of the pretrained one.
        pretrained_rows: (C,) each class's index among the detector's `num_pretrained`, or -1.
            With none of those, it hears no detector.
    """

    pretrained_rows: Tensor

    def __init__(
        self,
        dim: int,
        raw_dim: int,
        pretrained_rows: Tensor,
        num_pretrained: int,
        dropout: float,
        width: int = 512,
    ) -> None:
        super().__init__()
        self.register_buffer("pretrained_rows", pretrained_rows, persistent=False)
        self.narrow = nn.Linear(dim, BIN_CHANNELS)
        self.mlp = nn.Sequential(
            nn.Linear(BINS**2 * BIN_CHANNELS + dim + num_pretrained + 8, width),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(width, width),
            nn.ReLU(),
            nn.Dropout(dropout),
        )
        self.by_class = Classifier(width + raw_dim, len(pretrained_rows), std=0.02)
        nn.init.constant_(self.by_class.bias, RARE)
        if num_pretrained:  # The trust in the detector's score for the same class.
            self.trust = nn.Parameter(torch.ones(()))
        self.shifts = Classifier(width, 4, std=0.0)

    def forward(
        self, maps: Tensor, raw: Tensor, boxes: Tensor, pretrained: tuple[Tensor, Tensor] | None
    ) -> tuple[Tensor, Tensor]:
        """(B, Q, 4) better `boxes` and (B, Q, C) logits. `pretrained` is the detector's output."""
        size = (boxes[:, :, 2:] - boxes[:, :, :2]).clamp(min=0.005)
        around = boxes + SURROUNDINGS * torch.cat([-size, size], 2)
        opinion = boxes[:, :, :0]  # What the detector says of the boxes that are nearly this one.
        if pretrained is not None:
            overlap = pairwise_ious(boxes, pretrained[0])[..., None].square()
            opinion = (overlap * pretrained[1][:, None]).amax(2)
        evidence = [
            pool(self.narrow(maps), around, BINS).flatten(2),
            pool(maps, boxes, 1).flatten(2),
            *(4 * opinion, 4 * boxes - 2, size.log() + 1, 4 * size - 1),
        ]
        hidden = self.mlp(torch.cat(evidence, 2))
        logits = self.by_class(torch.cat([hidden, pool(raw, boxes, 1).flatten(2)], 2))
        if pretrained is not None:
            logits = logits + 3 * self.trust * as_ours(opinion, self.pretrained_rows)
        return boxes + 0.1 * self.shifts(hidden) * size.repeat(1, 1, 2), logits

    @staticmethod
    def errors(
        before: Tensor, after: Tensor, logits: Tensor, target: Target
    ) -> tuple[Tensor, Tensor]:
        """One image's summed class and box errors. Each object's boxes share one box's weight."""
        true_boxes, labels = target.boxes, target.labels
        targets, box_error = torch.zeros_like(logits), 0 * after.sum()
        if len(labels):
            quality = (pairwise_ious(after.detach(), true_boxes) - NEAR) / (HIT - NEAR)
            targets.scatter_reduce_(1, labels.expand_as(quality), quality.clamp(0, 1), "amax")
            ious, owners = pairwise_ious(before, true_boxes).max(1)
            near, owners = after[ious > NEAR], owners[ious > NEAR]
            errors = generalized_box_iou_loss(near, true_boxes[owners])
            box_error = (errors / owners.bincount()[owners]).sum()
        return target.class_error(after.detach(), logits, targets), box_error
