"""Objects from Detectron2's own detectors: an RPN alone, or a Faster or Mask R-CNN."""

import logging
from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from detectron2.data import MetadataCatalog
from detectron2.evaluation import inference_context
from detectron2.modeling import Backbone, build_proposal_generator, build_roi_heads
from detectron2.structures import ImageList, Instances
from torch import Tensor

from hier_sgg.data import LabelSpace
from hier_sgg.errors import InputError, some_of
from hier_sgg.structures import COCO_NAMES
from hier_sgg.words import match_names

from ..backbones import Features
from ..objects import Objects, Truth
from ..precision import full_precision
from .base import SOURCE_REGISTRY, Source, SourceOutput

logger = logging.getLogger(__name__)


@SOURCE_REGISTRY.register()
class RPN(Source):
    """Proposals, which the relation head classifies and refines, as in the paper.

    Args:
        test_nms_thresh: the RPN's NMS threshold at inference, if that is another.
    """

    gives_names, gives_proposals = False, True
    free_settings: tuple[str, ...] = tuple(
        f"MODEL.RPN.{key}" for key in ("PRE_NMS", "POST_NMS", "NMS_THRESH")
    )

    @configurable
    def __init__(
        self, *, labels: LabelSpace, proposal_generator: Any, test_nms_thresh: float = 0.0
    ) -> None:
        super().__init__(labels=labels)
        self.proposal_generator, self.in_features = (
            proposal_generator,
            proposal_generator.in_features,
        )
        in_training = proposal_generator.nms_thresh
        self.nms_thresholds = {True: in_training, False: test_nms_thresh or in_training}

    @staticmethod
    def add_config(cfg: CfgNode) -> None:
        cfg.MODEL.RPN.NMS_THRESH_TEST = 0.0  # At inference; 0 keeps NMS_THRESH.

    @classmethod
    def from_config(cls, cfg: CfgNode, backbone: Backbone) -> dict[str, Any]:
        shape = backbone.output_shape()
        if not set(cfg.MODEL.RPN.IN_FEATURES) <= set(shape):
            raise InputError(f"RPN.IN_FEATURES is not among the backbone's {list(shape)}")
        return super().from_config(cfg, backbone) | {
            "proposal_generator": build_proposal_generator(cfg, shape),
            "test_nms_thresh": cfg.MODEL.RPN.NMS_THRESH_TEST,
        }

    def train(self, mode: bool = True) -> "RPN":
        self.proposal_generator.nms_thresh = self.nms_thresholds[mode]
        return super().train(mode)

    def forward(
        self, features: Features, inputs: list[dict[str, Any]], truth: list[Truth] | None
    ) -> SourceOutput:
        images = ImageList(None, features.image_sizes)  # Detectron2 reads only the sizes.
        maps = {name: x.float() for name, x in features.maps.items()}
        annotated = None if truth is None else [image.instances for image in truth]
        with full_precision(next(iter(maps.values())).device):  # In bfloat16, scores would tie.
            proposals, losses = self.proposal_generator(images, maps, annotated)
            objects, more = self.from_proposals(images, maps, proposals, annotated)
        return objects, losses | more

    def from_proposals(
        self,
        images: ImageList,
        maps: dict[str, Tensor],
        proposals: list[Instances],
        annotated: list[Instances] | None,
    ) -> SourceOutput:
        return [
            Objects(
                image.image_size,
                image.proposal_boxes.tensor,
                image.objectness_logits.sigmoid(),
                are_proposals=True,
            )
            for image in proposals
        ], {}


@SOURCE_REGISTRY.register()
class RCNN(RPN):
    """The detections of a second stage, which is trained along or, with FROZEN_DETECTOR, is not."""

    gives_names, gives_proposals = True, False
    free_settings = (
        *RPN.free_settings,
        *(
            f"MODEL.ROI_HEADS.{key}"
            for key in ("SCORE_THRESH_TEST", "NMS_THRESH_TEST", "NUM_CLASSES")
        ),
        *(f"MODEL.ROI_HEADS.{key}" for key in ("BATCH_SIZE", "POSITIVE_FRACTION", "IOU_")),
        "MODEL.RCNN.CLASSES",
        "MODEL.MASK_ON",
    )

    @configurable
    def __init__(self, *, roi_heads: Any, detects_in_training: bool = True, **rpn: Any) -> None:
        super().__init__(**rpn)
        self.roi_heads, self.detects_in_training = roi_heads, detects_in_training
        self.has_masks = getattr(roi_heads, "mask_on", False)

    @staticmethod
    def add_config(cfg: CfgNode) -> None:
        cfg.MODEL.RCNN = CfgNode()
        # The classes of a frozen detector that was trained elsewhere, in its order, or the name
        # of the registered data set that it was trained on. Eighty are taken to be COCO's.
        cfg.MODEL.RCNN.CLASSES = []

    @classmethod
    def from_config(cls, cfg: CfgNode, backbone: Backbone) -> dict[str, Any]:
        if cfg.MODEL.FROZEN_DETECTOR and not cfg.MODEL.RELATION_ON:
            raise InputError("with FROZEN_DETECTOR and without RELATION_ON, nothing is trained")
        own = cfg.clone()
        own.defrost()
        own.MODEL.ROI_HEADS.NUM_CLASSES = len(LabelSpace.of(cfg).source_classes)
        # Training has boxes alone, so only a trained detector's further heads say anything.
        own.MODEL.MASK_ON &= cfg.MODEL.FROZEN_DETECTOR
        own.MODEL.KEYPOINT_ON = False
        return super().from_config(cfg, backbone) | {
            "roi_heads": build_roi_heads(own, backbone.output_shape()),
            "detects_in_training": cfg.MODEL.RELATION_ON,
        }

    @classmethod
    def fit_settings(cls, cfg: CfgNode, weights: Any) -> None:
        if cfg.MODEL.MASK_ON and not any("mask" in name for name in weights.tensors):
            logger.info(f"{weights.path} has no mask head, so the objects get no masks")
            cfg.MODEL.MASK_ON = False

    @classmethod
    def classes_of(cls, cfg: CfgNode, labels: LabelSpace, weights: Any) -> tuple[str, ...]:
        """A frozen detector keeps its own classes, which meet the data's by name."""
        if not cfg.MODEL.FROZEN_DETECTOR or weights is None:
            return ()
        if weights.labels is None:
            classes = _foreign_classes(cfg, labels, weights)
        elif (
            set(labels.objects) <= set(classes := weights.labels.source_classes)
            and not weights.labels.detected
        ):
            return ()  # Its rows are put in the data's order as they load.
        matches = match_names(classes, labels.objects, "objects", cfg.MODEL.DETR.ALIASES)
        lacking = [repr(name) for i, name in enumerate(labels.objects) if i not in matches]
        if len(lacking) == len(labels.objects):
            raise InputError(
                f"the detector in {weights.path} has none of the data's classes. It has "
                f"{some_of(classes)}; if that is wrong, name them in MODEL.RCNN.CLASSES"
            )
        if lacking:
            logger.warning(f"The frozen detector cannot find {some_of(lacking)}")
        return classes

    def from_proposals(
        self,
        images: ImageList,
        maps: dict[str, Tensor],
        proposals: list[Instances],
        annotated: list[Instances] | None,
    ) -> SourceOutput:
        self.roi_heads.mask_on = self.has_masks and annotated is None  # Training reads none.
        losses = self.roi_heads(images, maps, proposals, annotated)[1] if self.training else {}
        if self.training and not self.detects_in_training:
            return [], losses
        with torch.no_grad(), inference_context(self.roi_heads):
            detections, _ = self.roi_heads(images, maps, proposals, None)
        return list(map(self._as_objects, detections)), losses

    def _as_objects(self, detections: Instances) -> Objects:
        columns = dict(detections.get_fields())
        boxes, scores, labels = map(columns.pop, ("pred_boxes", "scores", "pred_classes"))
        classes = self.labels.source_classes
        return Objects(
            detections.image_size, boxes.tensor, scores, labels, classes, columns=columns
        )


def _foreign_classes(cfg: CfgNode, labels: LabelSpace, weights: Any) -> tuple[str, ...]:
    """Detectron2's weights hold no names, only their number."""
    sizes = [len(x) for name, x in weights.tensors.items() if name.endswith("cls_score.bias")]
    if not sizes:
        raise InputError(f"MODEL.FROZEN_DETECTOR needs a trained R-CNN, and {weights.path} is none")
    count, named = sizes[0] - 1, list(cfg.MODEL.RCNN.CLASSES)
    if len(named) == 1 and named[0] in MetadataCatalog:
        named = MetadataCatalog.get(named[0]).get("thing_classes", named)
    guesses = [x for x in (COCO_NAMES, labels.objects) if len(x) == count]
    if len(guesses) == 2 and min(match_names(COCO_NAMES, labels.objects)) >= 0:
        del guesses[1]
    classes = named or (guesses[0] if len(guesses) == 1 else ())
    if len(classes) != count:
        raise InputError(
            f"the detector in {weights.path} has {count} classes. Give their names, in its order, "
            "as MODEL.RCNN.CLASSES"
        )
    if not named:
        logger.info(f"The detector's {count} classes are taken to be {some_of(classes)}")
    return tuple(classes)
