"""Which of an image's objects a training step learns from."""

from dataclasses import dataclass, replace

import torch
from detectron2.structures import Boxes, Instances, pairwise_iou

from ..objects import Objects


@dataclass(frozen=True)
class ObjectSampler:
    """Matches found objects to the annotated ones, and draws those that a step trains on.

    With `by_class`, a detection matches only an annotated box of its own class.
    """

    num_classes: int
    size: int = 256
    positive_fraction: float = 0.5
    iou_thresholds: tuple[float, float] = (0.4, 0.5)
    append_gt: bool = True
    by_class: bool = True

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
        if labels is not None and self.by_class:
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
            columns={},
            gt_index=index,
            gt_labels=classes,
            gt_boxes=true_boxes[index],
        )
        return matched[drawn]
