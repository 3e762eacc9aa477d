"""What a source hands to the relation head, and the annotations that go with it in training."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import torch
from detectron2.structures import Instances
from torch import Tensor

from hier_sgg.data import ClassMatcher, Relations


def extent_of(size: tuple[int, int]) -> Tensor:
    """(2,) width and height, of a height and width. They stay variables in an exported graph."""
    return torch.stack([torch.as_tensor(side) for side in size[::-1]])


@dataclass(frozen=True)
class Objects:
    """One image's objects. A source sets the attributes down to `columns`.

    Attributes:
        image_size: height and width of the resized image.
        boxes: (N, 4).
        scores: (N,) objectness, the detector's confidence, or 1.
        labels: (N,) indices into `class_names`, or None if the head is to classify.
        class_names: the source's own words.
        are_proposals: whether the boxes are rough and repeated, for the head to refine.
        columns: (N, ...) further tensors, which become fields of the output's `Instances`.
        names: for given objects at inference, each one's own name, which the model may not
            know; "" for one without.
        name_vectors: (N, D) their names' vectors, if the model takes any words; 0 for no name.
        gt_index: (N,) the annotated or given box that each one stands for, or -1.
        gt_labels: in training, (N,) that box's class, or C.
        gt_boxes: in training, (N, 4) that box; arbitrary for background.
        seed: in training, what this image's samples are drawn from, whichever batch it is in.
    """

    image_size: tuple[int, int]
    boxes: Tensor
    scores: Tensor
    labels: Tensor | None = None
    class_names: Sequence[str] = ()
    are_proposals: bool = False
    columns: dict[str, Tensor] = field(default_factory=dict)
    names: Sequence[str] = ()
    name_vectors: Tensor | None = None
    gt_index: Tensor | None = None
    gt_labels: Tensor | None = None
    gt_boxes: Tensor | None = None
    seed: int | None = None

    @property
    def extent(self) -> Tensor:
        """(2,) the image's width and height."""
        return extent_of(self.image_size).to(self.boxes)

    @property
    def are_given(self) -> bool:
        """Whether the user or the annotations gave the boxes. Sampling for training hides this."""
        return self.gt_index is not None

    def draw(self, kinds: Tensor, size: int, positive_fraction: float, negative: int) -> Tensor:
        """At most `size` indices into `kinds`, positives first. A kind of -1 is never drawn."""
        generator = None if self.seed is None else torch.Generator().manual_seed(self.seed)

        def some_of(chosen: Tensor, count: int) -> Tensor:
            indices = chosen.nonzero().squeeze(1)
            return indices[torch.randperm(len(indices), generator=generator)[:count]]

        positives = some_of((kinds != -1) & (kinds != negative), int(size * positive_fraction))
        return torch.cat([positives, some_of(kinds == negative, size - len(positives))])

    def in_classes(self, matcher: ClassMatcher) -> "Objects":
        """With a model's classes as their labels, and C for a name that it does not know."""
        if self.labels is None or self.class_names == matcher.classes:
            return self
        rows = torch.tensor(matcher.rows(self.class_names), dtype=torch.int64)
        labels = rows.to(self.labels.device)[self.labels]
        return replace(self, labels=labels, class_names=matcher.classes)

    def without_unknown(self) -> "Objects":
        """After `in_classes`, without the detections of class C, which inference drops too."""
        if self.labels is None or self.are_given:
            return self
        return self[self.labels < len(self.class_names)]

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, which: Tensor) -> "Objects":
        values = {item.name: getattr(self, item.name) for item in fields(self)}
        rows: dict[str, Any] = {k: v[which] for k, v in values.items() if isinstance(v, Tensor)}
        return replace(self, columns={k: v[which] for k, v in self.columns.items()}, **rows)

    @classmethod
    def given(
        cls,
        inputs: dict[str, Any],
        classes: Sequence[str],
        device: torch.device,
        named: bool = True,
    ) -> "Objects":
        """The boxes of the mapper's `inputs`, each matched to itself.

        Args:
            classes: what the gt_classes of its "instances" stand for.
            named: whether the head is told the classes.
        """
        instances = inputs["instances"].to(device)
        boxes, labels = instances.gt_boxes.tensor, instances.gt_classes
        return cls(
            instances.image_size,
            boxes,
            instances.scores if instances.has("scores") else boxes.new_ones(len(boxes)),
            labels if named else None,
            classes,
            names=inputs.get("names", ()) if named else (),
            gt_index=torch.arange(len(boxes), device=device),
            gt_labels=labels,
            gt_boxes=boxes,
        )


@dataclass(frozen=True)
class Truth:
    """One training image's annotations, in the model's classes and predicates.

    Attributes:
        known_classes, known_predicates: (C,) and (K,) bool, the names that its data set has, or
            None for all. Of any other name, the annotations say nothing.
    """

    instances: Instances
    relations: Relations
    known_classes: Tensor | None = None
    known_predicates: Tensor | None = None

    @classmethod
    def of(cls, inputs: dict[str, Any], device: torch.device) -> "Truth":
        """From the mapper's `inputs`."""
        parts = (inputs.get(item.name) for item in fields(cls))
        return cls(*(part if part is None else part.to(device) for part in parts))  # type: ignore[arg-type]
