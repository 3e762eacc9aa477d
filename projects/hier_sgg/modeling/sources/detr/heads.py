"""New detection heads over frozen features. A few hundred photos are enough to train them."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...backbones import Features
from ...backbones.detr import DetrBackbone, map_size
from ...losses import global_mean
from ...precision import full_precision
from .detector import Target, found_in
from .proposer import Proposer
from .refiner import Refiner

SIDE, DIM = 24, 256  # Of the square map that the heads read.
OWN_BOXES, THEIR_BOXES, TRUE_BOXES = 60, 40, 12  # Refined in each image; the last in training.
CLASS_WEIGHT = 0.3


class Heads(nn.Module):
    """Mixes the two frozen maps, proposes boxes beside the detector's own, and refines them all.

    Args:
        pretrained_rows: (C,) each class's index among the detector's, or -1.
    """

    in_features = "detr", "vit"

    def __init__(
        self, backbone: DetrBackbone, pretrained_rows: Tensor, dropout: float = 0.1
    ) -> None:
        super().__init__()
        raw_dim = backbone.vit_channels + backbone.output_shape()["detr"].channels
        self.dropout = nn.Dropout2d(dropout)
        self.mix = nn.Linear(raw_dim, DIM)
        self.proposer = Proposer(SIDE, DIM, len(pretrained_rows))
        self.refiner = Refiner(DIM, raw_dim, pretrained_rows, len(backbone.class_names), dropout)

    def forward(
        self, features: Features, targets: list[Target] | None
    ) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        raw = self.dropout(_square_map(features)).permute(0, 2, 3, 1)
        maps, pretrained = self.mix(raw), found_in(features)
        rough, rough_logits = self.proposer(maps)
        proposals = []
        for image in range(len(features.image_sizes)):
            own = self.proposer.best(rough[image].detach(), rough_logits[image].detach(), OWN_BOXES)
            sure = (
                pretrained[1][image]
                .sum(1)
                .topk(min(THEIR_BOXES, int(pretrained[1].shape[1])))
                .indices
            )
            boxes = [own, pretrained[0][image, sure]]
            proposals.append(
                torch.cat([*boxes, _shaken(targets[image].boxes)] if targets else boxes)
            )
        before = torch.stack(proposals).clamp(0, 1)
        after, logits = self.refiner(maps, raw, before, pretrained)
        if targets is None:
            return after, logits.sigmoid(), {}

        with full_precision(maps.device):
            first = torch.stack(
                [torch.stack(x) for x in map(self.proposer.errors, rough, rough_logits, targets)]
            )
            second = torch.stack(
                [torch.stack(x) for x in map(self.refiner.errors, before, after, logits, targets)]
            )
        totals = torch.cat([first.sum(0), second.sum(0)])
        means = global_mean(totals, sum(max(len(target.labels), 1) for target in targets))
        losses = {
            "loss_proposal_class": CLASS_WEIGHT * means[0],
            "loss_proposal_box": means[1],
            "loss_detection_class": CLASS_WEIGHT * means[2],
            "loss_detection_box": 2 * means[3],
        }
        return after[:, :-TRUE_BOXES], logits[:, :-TRUE_BOXES].sigmoid(), losses


def _square_map(features: Features) -> Tensor:
    """(B, D, S, S): the detector's maps without their padding, and the ViT's."""

    def resized(maps: Tensor) -> Tensor:
        maps = maps.contiguous(memory_format=torch.channels_last)
        return F.interpolate(maps, (SIDE, SIDE), mode="bilinear")

    parts = []
    for image, size in enumerate(features.image_sizes):
        rows, columns = map_size(size)
        parts.append(resized(features.maps["detr"][image : image + 1, :, :rows, :columns]))
    vit = [resized(features.maps["vit"])] if "vit" in features.maps else []
    return torch.cat([torch.cat(parts), *vit], 1)


def _shaken(boxes: Tensor) -> Tensor:
    """(TRUE_BOXES, 4) of one image's annotated boxes, each moved a little."""
    boxes = boxes if len(boxes) else boxes.new_tensor([[0, 0, 1, 1]])
    boxes = boxes[torch.randint(len(boxes), (TRUE_BOXES,))]
    shifts = 0.15 * torch.randn_like(boxes).clamp(-2, 2)
    return boxes + shifts * (boxes[:, 2:] - boxes[:, :2]).repeat(1, 2)
