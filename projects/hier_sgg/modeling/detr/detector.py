"""From scored boxes to an image's objects."""

from collections.abc import Sequence

import torch
from detectron2.structures import Boxes, Instances
from torch import Tensor, nn
from torchvision.ops import nms

from ..feature_cache import Features
from ..objects import extent_of
from .classes import as_ours

CANDIDATES = 8  # NMS looks at this many times the objects that may stay.
LOWEST_SCORE = 0.005
# Beside tuned scores, the detector's probability p counts as SHARE × p ** POWER: it is sure far
# more often than a thing is annotated, and only its surest boxes are better than the tuned ones.
SHARE, POWER = 0.6, 16

Target = tuple[Tensor, Tensor]  # One image's (n, 4) annotated boxes and (n,) classes.


def found_in(features: Features) -> tuple[Tensor, Tensor]:
    """The pretrained detector's own (B, Q, 4) boxes and (B, Q, L) scores."""
    found = features["found"][..., 0].transpose(1, 2)
    return found[:, :, :4], found[:, :, 4:]


class Detector(nn.Module):
    """Joins what `tuned` finds with what the pretrained detector is sure of.

    The latter keeps the classes that the data has few examples of, or none. One box may stay
    under several classes, as the data may call the same thing "coat" or "jacket".

    Args:
        theirs: (C,) each class's index among the pretrained detector's, or -1.
        tuned: called with the features, the image sizes and, in training, the `Target`s. It
            returns (B, Q, 4) boxes, their (B, Q, C) scores and its losses.
        learned: for each class, whether `tuned` has had examples of it.
        limit: the most objects in an image.
    """

    theirs: Tensor
    learned: Tensor

    def __init__(
        self,
        theirs: Tensor,
        tuned: nn.Module | None,
        *,
        learned: Sequence[bool],
        limit: int = 48,
        nms_thresh: float = 0.4,
    ) -> None:
        super().__init__()
        self.tuned, self.limit, self.nms_thresh = tuned, limit, nms_thresh
        self.register_buffer("theirs", theirs, persistent=False)
        self.register_buffer("learned", torch.tensor(learned), persistent=False)

    def forward(
        self, features: Features, sizes: list[tuple[int, int]], truth: list[Instances] | None = None
    ) -> tuple[list[Instances], dict[str, Tensor]]:
        """Each image's objects, best first, in pixels of its height and width; and any losses."""
        boxes, scores, losses = self.candidates(features, sizes, truth)
        found = []
        for size, *image in zip(sizes, boxes, scores, strict=True):
            corners, best, labels = self.select(*image)
            corners = Boxes(corners * extent_of(size).to(corners).repeat(2))
            found.append(Instances(size, pred_boxes=corners, scores=best, pred_classes=labels))
        return found, losses

    def candidates(
        self, features: Features, sizes: list[tuple[int, int]], truth: list[Instances] | None = None
    ) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        """(B, Q, 4) boxes, (B, Q, C) scores and the losses."""
        boxes, scores = found_in(features)
        scores, losses = as_ours(scores, self.theirs), {}
        if self.tuned is not None:
            targets = list(map(_target, truth)) if truth and self.training else None
            more_boxes, more_scores, losses = self.tuned(features, sizes, targets)
            boxes = torch.cat([boxes, more_boxes.detach()], 1)
            scores = torch.cat([SHARE * scores**POWER, more_scores.detach() * self.learned], 1)
        return boxes.clamp(0, 1), scores, losses

    def select(self, boxes: Tensor, scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """One image's (N, 4) boxes, (N,) scores and (N,) classes, after NMS within each class."""
        classes = len(self.theirs)
        scores = scores * (boxes[:, 2:] > boxes[:, :2]).all(1, keepdim=True)
        scores, cells = scores.flatten().topk(min(CANDIDATES * self.limit, int(scores.numel())))
        boxes, labels = boxes[cells // classes], cells % classes
        keep = nms(boxes + 2 * labels[:, None], scores, self.nms_thresh)[: self.limit]
        keep = keep[scores[keep] >= LOWEST_SCORE]
        return boxes[keep], scores[keep], labels[keep]


def _target(truth: Instances) -> Target:
    boxes = truth.gt_boxes.tensor
    return boxes / extent_of(truth.image_size).to(boxes).repeat(2), truth.gt_classes
