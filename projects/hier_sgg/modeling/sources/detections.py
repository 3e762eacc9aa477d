"""The source that runs no detector, and reads what one has saved: DATASETS.DETECTIONS."""

from typing import Any

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.structures import Instances

from hier_sgg.data import LabelSpace
from hier_sgg.errors import InputError
from hier_sgg.structures import decode_mask

from ..backbones import Features
from ..objects import Objects, Truth
from .base import SOURCE_REGISTRY, Source, SourceOutput


@SOURCE_REGISTRY.register()
class Detections(Source):
    """The mapper's "detections". As with any detector, the figures are those of SGDet."""

    needs_boxes = reads_detections = True

    @staticmethod
    def add_config(cfg: CfgNode) -> None:
        # Files or folders of a detector's output, which together cover TRAIN, VAL and TEST.
        # An image keeps its best TEST.DETECTIONS_PER_IMAGE.
        cfg.DATASETS.DETECTIONS = ()

    @classmethod
    def classes_of(cls, cfg: CfgNode, labels: LabelSpace, weights: Any) -> tuple[str, ...]:
        return ()

    def layout(self, inputs: dict[str, Any]) -> Instances:
        if (own := inputs.get("detections")) is None:
            return super().layout(inputs)
        return Instances(own.image_size, gt_boxes=own.pred_boxes, gt_classes=own.pred_classes)

    def forward(
        self, features: Features, inputs: list[dict[str, Any]], truth: list[Truth] | None
    ) -> SourceOutput:
        device = next(iter(features.maps.values())).device
        return [self._objects(image, device, truth is not None) for image in inputs], {}

    def _objects(self, inputs: dict[str, Any], device: torch.device, training: bool) -> Objects:
        classes = self.labels.objects
        if "detections" not in inputs:
            if training and "image" not in inputs:  # One of DATASETS.LAYOUTS.
                return Objects.given(inputs, classes, device)
            raise InputError("this model was trained on saved detections, so it needs boxes")
        own, columns = inputs["detections"].to(device), {}
        if masks := inputs.get("detection_masks"):
            size = inputs["width"], inputs["height"]
            pixels = [decode_mask(x, size) if x else np.zeros(size[::-1], bool) for x in masks]
            columns["pred_masks"] = torch.from_numpy(np.stack(pixels)).to(device)
        boxes, labels = own.pred_boxes.tensor, own.pred_classes
        return Objects(own.image_size, boxes, own.scores, labels, classes, columns=columns)
