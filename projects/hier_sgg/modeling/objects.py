"""What every source of objects hands to the relation head, and its sampling for training."""

from dataclasses import dataclass, fields, replace

import torch
from detectron2.modeling.sampling import subsample_labels
from detectron2.structures import Boxes, Instances, pairwise_iou
from torch import Tensor


def extent_of(size: tuple[int, int]) -> Tensor:
    """(2,) width and height, of a height and width. They stay variables in an exported graph."""
    return torch.stack([torch.as_tensor(side) for side in size[::-1]])


@dataclass(frozen=True)
class Objects:
    """One image's objects, from the RPN, a detector or the annotations.

    Attributes:
        image_size: height and width of the resized image.
        boxes: (N, 4).
        scores: (N,) objectness, the detector's confidence, or 1.
        labels: (N,) classes, if the source knows them. Otherwise the head classifies.
        are_proposals: whether the boxes are rough and repeated, for the head to refine.
        gt_index: in training, (N,) the annotated box that each one stands for, or -1.
        gt_labels: in training, (N,) that box's class, or C.
        gt_boxes: in training, (N, 4) that box; arbitrary for background.
        seed: in training, what this image's samples are drawn from, whichever batch it is in.
    """

    image_size: tuple[int, int]
    boxes: Tensor
    scores: Tensor
    labels: Tensor | None = None
    are_proposals: bool = False
    gt_index: Tensor | None = None
    gt_labels: Tensor | None = None
    gt_boxes: Tensor | None = None
    seed: int | None = None

    @property
    def extent(self) -> Tensor:
        """(2,) the image's width and height."""
        return extent_of(self.image_size).to(self.boxes)

    def draw(self, kinds: Tensor, size: int, positive_fraction: float, negative: int) -> Tensor:
        """At most `size` indices into `kinds`, positives first. A kind of -1 is never drawn."""
        if self.seed is not None:
            torch.default_generator.manual_seed(self.seed)
        drawn = subsample_labels(kinds.cpu(), size, positive_fraction, negative)
        return torch.cat(drawn).to(kinds.device)

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, which: Tensor) -> "Objects":
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return Objects(**{k: v[which] if isinstance(v, Tensor) else v for k, v in values.items()})  # type: ignore[arg-type]

    @classmethod
    def from_proposals(cls, proposals: Instances) -> "Objects":
        boxes, scores = proposals.proposal_boxes.tensor, proposals.objectness_logits.sigmoid()
        return cls(proposals.image_size, boxes, scores, are_proposals=True)

    @classmethod
    def from_detections(cls, found: Instances) -> "Objects":
        return cls(found.image_size, found.pred_boxes.tensor, found.scores, found.pred_classes)

    @classmethod
    def from_annotations(cls, given: Instances, *, with_labels: bool) -> "Objects":
        """The annotated boxes, each matched to itself. A user's detections also have scores."""
        boxes = given.gt_boxes.tensor
        return cls(
            given.image_size,
            boxes,
            given.scores if given.has("scores") else boxes.new_ones(len(boxes)),
            given.gt_classes if with_labels else None,
            gt_index=torch.arange(len(boxes), device=boxes.device),
            gt_labels=given.gt_classes,
            gt_boxes=boxes,
        )


@dataclass(frozen=True)
class ObjectSampler:
    """Matches found objects to the annotated ones, and draws those that a step trains on."""

    num_classes: int
    size: int = 256
    positive_fraction: float = 0.5
    iou_thresholds: tuple[float, float] = (0.4, 0.5)
    append_gt: bool = True

    def __call__(self, objects: Objects, truth: Instances) -> Objects:
        if objects.gt_index is not None:  # Given boxes are all foreground.
            return objects[objects.draw(objects.gt_index, self.size, 1.0, len(objects))]
        true_boxes, true_labels = truth.gt_boxes.tensor, truth.gt_classes
        boxes, scores, labels = objects.boxes, objects.scores, objects.labels
        if self.append_gt:
            boxes = torch.cat([boxes, true_boxes])
            scores = torch.cat([scores, scores.new_ones(len(truth))])
            labels = None if labels is None else torch.cat([labels, true_labels])

        # A last, empty box of the background class gives every row something to match.
        true_boxes = torch.cat([true_boxes, true_boxes.new_zeros(1, 4)])
        true_labels = torch.cat([true_labels, true_labels.new_full((1,), self.num_classes)])
        ious = pairwise_iou(Boxes(boxes), Boxes(true_boxes))
        if labels is not None:
            ious *= labels[:, None] == true_labels
        best, index = ious.max(1)
        low, high = self.iou_thresholds
        index = index.masked_fill(best < high, -1)
        classes = true_labels[index]
        kinds = classes.masked_fill((best >= low) & (best < high), -1)
        drawn = objects.draw(kinds, self.size, self.positive_fraction, self.num_classes)
        matched = replace(
            objects,
            boxes=boxes,
            scores=scores,
            labels=labels,
            gt_index=index,
            gt_labels=classes,
            gt_boxes=true_boxes[index],
        )
        return matched[drawn]
