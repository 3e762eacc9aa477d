"""New detection heads over frozen features. A few hundred photos are enough to train them."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hier_sgg.errors import InputError

from ...backbones import Features
from ...backbones.detr import DetrBackbone, map_size
from ...losses import global_mean
from ...precision import full_precision
from .detector import Target, found_in
from .proposer import Proposer
from .refiner import Refiner

DIM = 256  # Of the square map that the heads read.
OWN_BOXES, DETECTOR_BOXES, TRUE_BOXES = 60, 40, 12  # Refined in each image; the last in training.
CLASS_WEIGHT = 0.3


class Heads(nn.Module):
    """Mixes the frozen maps, proposes boxes beside the detector's own, and refines them all.

    Args:
        pretrained_rows: (C,) each class's index among the detector's, or -1.
        side: that of the square map.
        hears_detector: if not, they take only boxes from it, and work with any detector or none.
    """

    def __init__(
        self,
        backbone: DetrBackbone,
        pretrained_rows: Tensor,
        dropout: float = 0.1,
        side: int = 24,
        hears_detector: bool = True,
    ) -> None:
        super().__init__()
        self.side, self.hears_detector = side, hears_detector and bool(backbone.class_names)
        shapes = backbone.output_shape()
        self.in_features = [x for x in ("detr", "vit")[not self.hears_detector :] if x in shapes]
        if not self.in_features:
            raise InputError("heads that read no detector need MODEL.DETR.VIT")
        raw_dim = sum(shapes[name].channels for name in self.in_features)
        heard = len(backbone.class_names) * self.hears_detector
        self.dropout = nn.Dropout2d(dropout)
        self.mix = nn.Linear(raw_dim, DIM)
        self.proposer = Proposer(side, DIM, len(pretrained_rows))
        self.refiner = Refiner(DIM, raw_dim, pretrained_rows, heard, dropout)

    def forward(
        self, features: Features, targets: list[Target] | None
    ) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        raw = self.dropout(self._square_map(features)).permute(0, 2, 3, 1)
        maps, pretrained = self.mix(raw), found_in(features)
        rough, rough_logits = self.proposer(maps)
        proposals = []
        for image in range(len(features.image_sizes)):
            own = rough[image].detach(), rough_logits[image].detach()
            boxes = [self.proposer.best(*own, OWN_BOXES)]
            sureness = pretrained[1][image].sum(1)
            sure = sureness.topk(min(DETECTOR_BOXES, int(sureness.shape[0]))).indices
            boxes.append(pretrained[0][image, sure])
            proposals.append(
                torch.cat([*boxes, _shaken(targets[image].boxes)] if targets else boxes)
            )
        before = torch.stack(proposals).clamp(0, 1)
        after, logits = self.refiner(maps, raw, before, pretrained if self.hears_detector else None)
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

    def _square_map(self, features: Features) -> Tensor:
        """(B, D, S, S): the detector's maps without their padding, and the ViT's."""

        def resized(maps: Tensor) -> Tensor:
            maps = maps.contiguous(memory_format=torch.channels_last)
            return F.interpolate(maps, (self.side, self.side), mode="bilinear")

        parts = [resized(features.maps["vit"])] if "vit" in self.in_features else []
        if self.hears_detector:
            images = zip(features.maps["detr"].split(1), features.image_sizes, strict=True)
            sized = ((maps, *map_size(size)) for maps, size in images)
            parts.insert(0, torch.cat([resized(x[:, :, :h, :w]) for x, h, w in sized]))
        return torch.cat(parts, 1)


def _shaken(boxes: Tensor) -> Tensor:
    """(TRUE_BOXES, 4) of one image's annotated boxes, each moved a little."""
    boxes = boxes if len(boxes) else boxes.new_tensor([[0, 0, 1, 1]])
    boxes = boxes[torch.randint(len(boxes), (TRUE_BOXES,))]
    shifts = 0.15 * torch.randn_like(boxes).clamp(-2, 2)
    return boxes + shifts * (boxes[:, 2:] - boxes[:, :2]).repeat(1, 2)
