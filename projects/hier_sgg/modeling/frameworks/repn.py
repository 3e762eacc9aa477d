"""Graph R-CNN's relation proposal network, which picks the pairs that are worth a region."""

import torch
from torch import Tensor, nn

from ..geometry import areas, box_features, intersections
from ..objects import Objects
from ..precision import full_precision

_NMS_POOL = 4  # Pair NMS looks at this many times the pairs that it has to leave.


def _mlp(in_dim: int, dim: int = 64) -> nn.Sequential:
    return nn.Sequential(nn.Linear(in_dim, dim), nn.ReLU(), nn.Linear(dim, dim))


class RelationProposalNetwork(nn.Module):
    """Relatedness is a dot product of subject and object embeddings, of classes and of boxes."""

    def __init__(self, num_classes: int, num_pairs: int, nms_thresh: float) -> None:
        super().__init__()
        self.by_class = nn.ModuleList(_mlp(num_classes + 1) for _ in range(2))
        self.by_box = nn.ModuleList(_mlp(6) for _ in range(2))
        self.num_pairs, self.nms_thresh = num_pairs, nms_thresh

    def forward(self, objects: Objects, class_probabilities: Tensor) -> Tensor:
        """(N, N) logits that subject i is related to object j."""
        boxes = box_features(objects.boxes, objects.boxes.new_tensor([objects.image_size[::-1]]))
        with full_precision(boxes.device):
            as_subject, as_object = (
                torch.cat([by_class(class_probabilities), by_box(boxes)], 1)
                for by_class, by_box in zip(self.by_class, self.by_box, strict=True)
            )
            return as_subject @ as_object.T

    def select(self, objects: Objects, pairs: Tensor, logits: Tensor) -> Tensor:
        """The best of (P, 2) `pairs` by their (P,) `logits`. Only proposals have duplicates."""
        pairs = pairs[logits.argsort(descending=True, stable=True)[: _NMS_POOL * self.num_pairs]]
        if objects.are_proposals and self.nms_thresh < 1:
            pairs = pairs[pair_nms(objects.boxes, pairs, self.nms_thresh)]
        return pairs[: self.num_pairs]


def pair_nms(boxes: Tensor, pairs: Tensor, threshold: float) -> Tensor:
    """(P,) bool: greedy suppression down ranked `pairs` of (N, 4) `boxes`.

    Two pairs overlap by the sum of their ends' intersections over the sum of their ends' unions.
    """
    shared, area = intersections(boxes[:, None], boxes), areas(boxes)
    excess = shared - threshold * (area[:, None] + area - shared)  # (N, N)
    subjects, objects = pairs.T
    beats = (excess[subjects][:, subjects] + excess[objects][:, objects] > 0).triu(1)
    # Each pass settles at least one more pair, and in practice a handful settle all.
    keep = pairs.new_ones(len(pairs), dtype=torch.bool)
    while not torch.equal(keep, survivors := ~beats[keep].any(0)):
        keep = survivors
    return keep
