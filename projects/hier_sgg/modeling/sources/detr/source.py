"""The source itself: its settings, and the way between its tensors and `Objects`."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from torch import Tensor, nn

from hier_sgg.data import LabelSpace, OutputWords
from hier_sgg.errors import InputError, at_least_one, one_of

from ...backbones import DetrBackbone, Features, add_detr_config
from ...objects import Objects, Truth, extent_of
from ..base import SOURCE_REGISTRY, Source, SourceOutput
from .classes import detector_classes
from .detector import Detector, Target
from .families import Families
from .heads import Heads
from .tuned_decoder import TunedDecoder

_OF_HEADS = "NAME", "SIZE", "VIT_SIZE", "TUNE", "GRID", "TRUST", "NMS_THRESH"


def _heads(backbone: DetrBackbone, rows: Tensor, own: CfgNode, hears: bool = True) -> Heads:
    return Heads(backbone, rows, own.DROPOUT, at_least_one("MODEL.DETR.GRID", own.GRID), hears)


_TUNERS: dict[str, Callable[[DetrBackbone, Tensor, CfgNode], nn.Module | None]] = {
    "none": lambda backbone, rows, own: None,
    "decoder": lambda backbone, rows, own: TunedDecoder(backbone, rows),
    "heads": _heads,
    "vit_heads": partial(_heads, hears=False),
}


@SOURCE_REGISTRY.register()
class Detr(Source):
    """
    Args:
        is_sought: (C,) bool, the classes to look for at inference; by default all.
        completeness: as `Target` has it.
    """

    free_settings = tuple(
        f"MODEL.DETR.{key}" for key in ("NAME", "DETECTIONS", "NMS_THRESH", "TRUST", "COMPLETENESS")
    )
    is_traceable = True
    own_class: Tensor
    is_sought: Tensor

    @configurable
    def __init__(
        self,
        *,
        labels: LabelSpace,
        detector: Detector,
        is_sought: Tensor | None = None,
        lr_factor: float = 1.0,
        completeness: float = 1.0,
    ) -> None:
        super().__init__(labels=labels)
        self.detector, self.lr_factor, self.completeness = detector, lr_factor, completeness
        self.in_features = getattr(detector.tuned, "in_features", ())
        places = {name: place for place, name in enumerate(labels.source_classes)}
        own_class = torch.tensor([places.get(name, -1) for name in labels.objects])
        self.register_buffer("own_class", own_class, persistent=False)  # Of each of the model's.
        everything = torch.ones(len(places), dtype=torch.bool)
        self.register_buffer(
            "is_sought", everything if is_sought is None else is_sought, persistent=False
        )

    @staticmethod
    def add_config(cfg: CfgNode) -> None:
        own = cfg.MODEL.DETR
        # What learns the data's classes: "none", the detector's own "decoder", new "heads", or
        # "vit_heads" that read the ViT alone.
        own.TUNE = "heads"
        own.DROPOUT = 0.1
        own.GRID = 24  # The side of the square map that the heads read.
        # Under 1 for data that boxes only part of each photo: the weight of what it leaves unsaid.
        own.COMPLETENESS = 1.0
        # [a, b]: beside the tuned scores, the detector's probability p counts as a × p ** b.
        own.TRUST = [0.6, 16.0]
        own.ALIASES = []  # [our class, the detector's] where the two have other names.
        own.EXTRA_CLASSES = []  # The detector's classes to keep though the data lacks them.
        own.DETECTIONS = 48  # The most objects in an image.
        own.NMS_THRESH = 0.4  # Within a class.
        cfg.SOLVER.DETECTOR_LR_FACTOR = 1.0  # For TUNE's heads; its decoder gets a tenth.

    @classmethod
    def fit_settings(cls, cfg: CfgNode, weights: Any) -> None:
        """Trained heads see photos as they did, where the config has the default for that."""
        if weights.info and any(name.startswith("detector.tuned.") for name in weights.tensors):
            own, trained, default = cfg.MODEL.DETR, weights.info.cfg.MODEL.DETR, CfgNode()
            default.update(MODEL=CfgNode(), SOLVER=CfgNode())
            add_detr_config(default)
            cls.add_config(default)
            own.update(
                {key: trained[key] for key in _OF_HEADS if own[key] == default.MODEL.DETR[key]}
            )

    @classmethod
    def from_config(cls, cfg: CfgNode, backbone: DetrBackbone) -> dict[str, Any]:
        if not hasattr(backbone, "detect"):
            raise InputError("MODEL.SOURCE Detr needs MODEL.BACKBONE.NAME build_detr_backbone")
        own, labels = cfg.MODEL.DETR, LabelSpace.of(cfg)
        tuner = _TUNERS[one_of("MODEL.DETR.TUNE", own.TUNE, list(_TUNERS))]
        rows = detector_classes(
            labels.source_classes,
            backbone.class_names,
            dict(own.ALIASES),
            own.EXTRA_CLASSES,
            labels.synonyms,
        )
        classes = labels.source_classes
        founders = [classes.index(labels.founder_of(name)) for name in classes]
        # The tuned layers hear what the detector says of "person" as evidence of "man" too.
        tuned = tuner(backbone, rows.where(rows >= 0, rows[founders]), own)
        if tuned is None and (rows < 0).all():
            raise InputError(
                f"{own.NAME} knows none of the data's classes. Tune it with MODEL.DETR.TUNE, or "
                "give its names for them in MODEL.DETR.ALIASES"
            )
        places = [labels.vocabulary.object_index[name] for name in labels.source_classes]
        detector = Detector(
            rows,
            tuned,
            learned=[tuned is not None and labels.object_counts[i] > 0 for i in places],
            families=Families(founders) if len(set(founders)) < len(classes) else None,
            trust=own.TRUST,
            limit=at_least_one("MODEL.DETR.DETECTIONS", own.DETECTIONS),
            nms_thresh=own.NMS_THRESH,
        )
        return {
            "labels": labels,
            "detector": detector,
            "is_sought": torch.from_numpy(OutputWords.of(cfg).of_class[places] >= 0),
            "completeness": own.COMPLETENESS,
            "lr_factor": cfg.SOLVER.DETECTOR_LR_FACTOR * getattr(tuned, "lr_factor", 1),
        }

    def look(
        self, backbone: DetrBackbone, batch: Tensor, maps: Collection[str]
    ) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        own_map, boxes, scores = backbone.detect(batch)
        others = backbone(batch, {*maps, *self.in_features} - {"detr"})
        return others | {"detr": own_map}, {"boxes": boxes, "scores": scores}

    def forward(
        self, features: Features, inputs: list[dict[str, Any]], truth: list[Truth] | None
    ) -> SourceOutput:
        targets = list(map(self._target, truth)) if truth and self.training else None
        all_boxes, all_scores, losses = self.detector.candidates(features, targets)
        all_scores, objects = all_scores if truth else all_scores * self.is_sought, []
        for image, size in enumerate(features.image_sizes):
            scores = all_scores[image]
            # Of a class that its data set lacks, an object would be taught to have no relations.
            if targets and (known := targets[image].known) is not None:
                scores = scores * known
            shares, scores, labels = self.detector.select(all_boxes[image], scores)
            boxes = shares * extent_of(size).to(shares).repeat(2)
            objects.append(Objects(size, boxes, scores, labels, self.labels.source_classes))
        return objects, losses

    def _target(self, truth: Truth) -> Target:
        boxes, labels = truth.instances.gt_boxes.tensor, self.own_class[truth.instances.gt_classes]
        boxes = boxes / extent_of(truth.instances.image_size).to(boxes).repeat(2)
        known = None
        if truth.known_classes is not None:
            rows = self.own_class[truth.known_classes]
            known = torch.zeros_like(self.is_sought).index_fill_(0, rows[rows >= 0], True)
        return Target(boxes[labels >= 0], labels[labels >= 0], known, self.completeness)
