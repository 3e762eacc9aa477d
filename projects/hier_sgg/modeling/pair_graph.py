"""The objects, pairs and regions that a framework reasons over."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import torch
from torch import Tensor

from .geometry import enclosing
from .objects import Objects


@dataclass(frozen=True)
class Regions:
    """One image's pairs, and the regions that they read their pixels from.

    Attributes:
        pairs: (P, 2) subject and object indices.
        boxes: (M, 4).
        of_pair: (P,) each pair's region.
        members: (M, N) bool, the objects of each region, for frameworks that need them.
    """

    pairs: Tensor
    boxes: Tensor
    of_pair: Tensor
    members: Tensor | None = None

    @classmethod
    def around(cls, boxes: Tensor, pairs: Tensor) -> "Regions":
        """The box that encloses each pair. Both directions of a pair share it."""
        ends = pairs.sort(1).values
        keys, of_pair = (ends[:, 0] * len(boxes) + ends[:, 1]).unique(return_inverse=True)
        return cls(pairs, enclosing(boxes[keys // len(boxes)], boxes[keys % len(boxes)]), of_pair)


@dataclass(frozen=True)
class PairGraph:
    """A batch as one disjoint graph. Indices count over all its images.

    Attributes:
        objects, regions: one entry per image, with indices of their own.
        class_probabilities: (N, C + 1) a first guess at the classes, made before any message
            passing, for frameworks that need one.
        context: (N, D) what the whole image says about each object, if the head asks.
    """

    objects: list[Objects]
    regions: list[Regions]
    class_probabilities: Tensor | None = None
    context: Tensor | None = None

    @cached_property
    def object_counts(self) -> list[int]:
        return [len(image) for image in self.objects]

    @cached_property
    def region_counts(self) -> list[int]:
        return [len(image.boxes) for image in self.regions]

    @cached_property
    def pairs(self) -> Tensor:
        """(P, 2) subject and object indices."""
        return _join([image.pairs for image in self.regions], self.object_counts)

    @cached_property
    def region_of_pair(self) -> Tensor:
        """(P,)."""
        return _join([image.of_pair for image in self.regions], self.region_counts)

    @cached_property
    def boxes(self) -> Tensor:
        """(N, 4)."""
        return self.field("boxes")

    @cached_property
    def image_sizes(self) -> Tensor:
        """(N, 2) the width and height of each object's image."""
        return torch.cat([image.extent.expand_as(image.boxes[:, :2]) for image in self.objects])

    @property
    def knows_labels(self) -> bool:
        return self.objects[0].labels is not None

    @property
    def are_proposals(self) -> bool:
        return self.objects[0].are_proposals

    def field(self, name: str) -> Tensor:
        """A field of `Objects`, over the batch."""
        return torch.cat([getattr(image, name) for image in self.objects])

    def labels_from(self, logits: Tensor, training: bool) -> Tensor:
        """(N,) the classes to condition on, given the (N, C + 1) `logits` of a classifier.

        They are the known ones, else the annotated ones in training, else the best foreground.
        """
        if self.knows_labels:
            return self.field("labels")
        guess = logits[:, :-1].argmax(1)
        if not training:
            return guess
        return torch.where(self.field("gt_index") >= 0, self.field("gt_labels"), guess)


def _join(indices: list[Tensor], counts: list[int]) -> Tensor:
    starts = accumulate(counts[:-1], initial=0)
    return torch.cat([index + start for index, start in zip(indices, starts, strict=True)])
