"""From scored boxes to an image's objects."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import nms

from ...backbones import Features
from ...geometry import pairwise_ious
from .classes import as_ours
from .families import Families

CANDIDATES = 8  # NMS looks at this many times the objects that may stay.
LOWEST_SCORE = 0.005
SAME_BOX = 0.5  # The overlap from which a box is that of an annotated thing.


class Target(NamedTuple):
    """One image's (n, 4) annotated boxes and their (n,) classes.

    Attributes:
        known: (C,) bool, the classes that its data set has; None for all.
        completeness: how much it counts against a class that the image has no box of it.
    """

    boxes: Tensor
    labels: Tensor
    known: Tensor | None = None
    completeness: float = 1.0

    def class_error(self, boxes: Tensor, logits: Tensor, scores: Tensor) -> Tensor:
        """The summed cross-entropy of (Q, 4) boxes' (Q, C) `logits` against `scores`.

        A box on an annotated thing is known to be nothing else. Any other may show something
        that nobody mentioned.
        """
        weights = logits.new_full(logits.shape[1:], self.completeness).index_fill(0, self.labels, 1)
        if self.completeness < 1:
            is_annotated = (pairwise_ious(boxes, self.boxes) > SAME_BOX).any(1, keepdim=True)
            weights = weights.maximum(is_annotated)
        weights = weights if self.known is None else weights * self.known
        return F.binary_cross_entropy_with_logits(logits, scores, weights, reduction="sum")


def found_in(features: Features) -> tuple[Tensor, Tensor]:
    """The pretrained detector's own (B, Q, 4) boxes and (B, Q, L) scores."""
    return features.for_source["boxes"], features.for_source["scores"]


class Detector(nn.Module):
    """Joins what `tuned` finds with what the pretrained detector is sure of.

    The latter keeps the classes that the data has few examples of, or none. One box may stay
    under several classes, as the data may call the same thing "coat" or "jacket".

    Args:
        pretrained_rows: (C,) each class's index among the pretrained detector's, or -1.
        tuned: called with the features and, in training, the `Target`s. It
            returns (B, Q, 4) boxes, their (B, Q, C) scores and its losses.
        learned: for each class, whether `tuned` has had examples of it.
        families: if some classes started from others.
        trust: beside tuned scores, the pretrained detector's p counts as trust[0] × p ** trust[1].
        limit: the most objects in an image.
    """

    pretrained_rows: Tensor
    learned: Tensor

    def __init__(
        self,
        pretrained_rows: Tensor,
        tuned: nn.Module | None,
        *,
        learned: Sequence[bool],
        families: Families | None = None,
        trust: Sequence[float] = (1.0, 1.0),
        limit: int = 48,
        nms_thresh: float = 0.4,
    ) -> None:
        super().__init__()
        self.tuned, self.limit, self.nms_thresh = tuned, limit, nms_thresh
        self.families, (self.share, self.power) = families, trust
        self.register_buffer("pretrained_rows", pretrained_rows, persistent=False)
        self.register_buffer("learned", torch.tensor(learned), persistent=False)

    def candidates(
        self, features: Features, targets: list[Target] | None = None
    ) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        """(B, Q, 4) boxes, (B, Q, C) scores and the losses."""
        boxes, scores = found_in(features)
        scores, losses = as_ours(scores, self.pretrained_rows), {}
        if self.tuned is not None:
            more_boxes, more_scores, losses = self.tuned(features, targets)
            boxes = torch.cat([boxes, more_boxes.detach()], 1)
            more_scores = more_scores.detach() * self.learned
            scores = torch.cat([self.share * scores**self.power, more_scores], 1)
        return boxes.clamp(0, 1), scores, losses

    def select(self, boxes: Tensor, scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """One image's (N, 4) boxes, (N,) scores and (N,) classes, after NMS within each class."""
        if self.families is None:
            return self._best(boxes, scores)
        kept, kept_scores, founders = self._best(boxes, self.families.joined(scores))
        return kept, kept_scores, self.families.named(kept, founders, boxes, scores)

    def _best(self, boxes: Tensor, scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        classes = len(self.pretrained_rows)
        scores = scores * (boxes[:, 2:] > boxes[:, :2]).all(1, keepdim=True)
        scores, cells = scores.flatten().topk(min(CANDIDATES * self.limit, int(scores.numel())))
        boxes, labels = boxes[cells // classes], cells % classes
        keep = nms(boxes + 2 * labels[:, None], scores, self.nms_thresh)[: self.limit]
        keep = keep[scores[keep] >= LOWEST_SCORE]
        return boxes[keep], scores[keep], labels[keep]
