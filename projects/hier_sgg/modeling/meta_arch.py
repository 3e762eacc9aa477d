"""The whole model: a backbone, a source of objects, and the relation head."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from detectron2.modeling import (
    META_ARCH_REGISTRY,
    ROI_HEADS_REGISTRY,
    Backbone,
    build_backbone,
    build_proposal_generator,
    build_roi_heads,
    detector_postprocess,
)
from detectron2.structures import Boxes, ImageList, Instances
from torch import Tensor, nn

from hier_sgg.config import one_of, uses_detr
from hier_sgg.data import Relations, vocabulary_of
from hier_sgg.errors import InputError
from hier_sgg.metrics import TASKS
from hier_sgg.structures import SceneGraph

from .detr import Detector, DetrBackbone, build_detector
from .feature_cache import FeatureCache, Features, digest
from .layout import LayoutBackbone
from .objects import Objects
from .precision import full_precision, mixed_precision
from .relation_head import RelationHead

MIN_SIDE = 32  # Thinner images are padded, or a backbone's pooling would leave no pixel.


@META_ARCH_REGISTRY.register()
class SceneGraphRCNN(nn.Module):
    """Takes `SceneGraphMapper`'s dicts. Returns losses in training, and else one dict an image:

        "instances": `Instances` with pred_boxes (in original pixels), pred_classes and scores.
        "relations": `Relations` with (P, 2) pairs of them and (P, K) predicate probabilities.

    `backbone`, `proposal_generator` and `roi_heads` are named as in Detectron2's Faster R-CNN,
    whose weights therefore load as they are.

    Args:
        proposal_generator: for SGDet, unless there is a `detector`.
        roi_heads: Faster R-CNN's second stage, if the objects are to come from it.
        detector: finds the objects in a pretrained detector's features.
        relation_head: None for a model that only detects.
        rpn_nms: the RPN's NMS threshold while it is trained, and at inference.
        frozen: the parts that are not trained.
        cache_bytes: disk space for a frozen backbone's output on training images.
    """

    pixel_mean: Tensor
    pixel_std: Tensor

    @configurable
    def __init__(
        self,
        *,
        task: str,
        backbone: Backbone,
        proposal_generator: nn.Module | None,
        roi_heads: nn.Module | None,
        relation_head: RelationHead | None,
        num_predicates: int,
        pixel_mean: Sequence[float],
        pixel_std: Sequence[float],
        detector: Detector | None = None,
        precision: str = "auto",
        rpn_nms: tuple[float, float] = (0.7, 0.7),
        frozen: Sequence[str] = (),
        cache_bytes: float = 0,
    ) -> None:
        super().__init__()
        self.task = one_of("TASK", task, TASKS)
        self.precision = one_of("PRECISION", precision, ("auto", "float32", "bfloat16"))
        self.backbone = backbone.to(memory_format=torch.channels_last)
        self.proposal_generator, self.roi_heads = proposal_generator, roi_heads
        self.detector = detector
        self.relation_head, self.num_predicates = relation_head, num_predicates
        self.register_buffer("pixel_mean", torch.tensor(pixel_mean).view(-1, 1, 1), False)
        self.register_buffer("pixel_std", torch.tensor(pixel_std).view(-1, 1, 1), False)
        self.rpn_nms = rpn_nms
        self.frozen = [name for name in frozen if getattr(self, name) is not None]
        for name in self.frozen:
            getattr(self, name).requires_grad_(False)
        self.cache_bytes = cache_bytes if "backbone" in self.frozen else 0
        self._cache: FeatureCache | None = None
        self.train()

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        model, task = cfg.MODEL, cfg.MODEL.ROI_RELATION_HEAD.TASK
        num_predicates = len(vocabulary_of(cfg).predicates)
        if not model.RELATION_ON and (task != "sgdet" or model.FROZEN_DETECTOR):
            raise InputError("without RELATION_ON, TASK must be sgdet and FROZEN_DETECTOR off")
        backbone = build_backbone(cfg)
        shape, detects = backbone.output_shape(), task == "sgdet" and not uses_detr(cfg)
        if detects and not set(model.RPN.IN_FEATURES) <= set(shape):
            raise InputError(f"RPN.IN_FEATURES is not among the backbone's {list(shape)}")
        two_stage = detects and (model.FROZEN_DETECTOR or not model.RELATION_ON)
        build_head = ROI_HEADS_REGISTRY.get(model.ROI_RELATION_HEAD.NAME)
        frozen = ["backbone"] * (model.BACKBONE.FROZEN or uses_detr(cfg))
        if model.FROZEN_DETECTOR:
            frozen = ["backbone", "proposal_generator", "roi_heads", "detector"]
        repeats = len(set(cfg.INPUT.MIN_SIZE_TRAIN)) == 1 and not cfg.INPUT.CROP.ENABLED
        return {
            "task": task,
            "backbone": backbone,
            "proposal_generator": build_proposal_generator(cfg, shape) if detects else None,
            "roi_heads": build_roi_heads(cfg, shape) if two_stage else None,
            "detector": build_detector(cfg, backbone) if task == "sgdet" and not detects else None,
            "relation_head": build_head(cfg, shape) if model.RELATION_ON else None,
            "num_predicates": num_predicates,
            "pixel_mean": getattr(backbone, "pixel_mean", model.PIXEL_MEAN),
            "pixel_std": getattr(backbone, "pixel_std", model.PIXEL_STD),
            "precision": model.PRECISION,
            "rpn_nms": (model.RPN.NMS_THRESH, model.RPN.NMS_THRESH_TEST or model.RPN.NMS_THRESH),
            "frozen": frozen,
            "cache_bytes": model.BACKBONE.CACHE_GIB * 2**30 if repeats else 0,
        }

    @property
    def device(self) -> torch.device:
        return self.pixel_mean.device

    def train(self, mode: bool = True) -> "SceneGraphRCNN":
        super().train(mode)
        for name in self.frozen:
            getattr(self, name).eval()
        return self

    def load_state_dict(self, *args: Any, **kwargs: Any) -> Any:
        self._cache = None  # Its key stands for the old weights.
        return super().load_state_dict(*args, **kwargs)

    def fit_priors(self, graphs: Iterable[SceneGraph]) -> None:
        """Count the training graphs for CUES.FREQUENCY_BIAS. Without that, it does nothing."""
        if self.relation_head is not None:
            self.relation_head.fit_priors(graphs)

    def forward(self, batched_inputs: list[dict[str, Any]]) -> Any:
        if not self.training:
            # One at a time: padding, and even the batch size, would change the features.
            return [self.inference(inputs) for inputs in batched_inputs]
        with mixed_precision(self.precision, self.device):
            return self._losses(batched_inputs)

    def _losses(self, batched_inputs: list[dict[str, Any]]) -> dict[str, Tensor]:
        """Inputs without an "image" come last. They are layouts, whose objects are given."""
        truth = [inputs["instances"].to(self.device) for inputs in batched_inputs]
        reads_boxes = isinstance(self.backbone, LayoutBackbone)
        seen = [inputs for inputs in batched_inputs if reads_boxes or "image" in inputs]
        features = (self._frozen_features if "backbone" in self.frozen else self._features)(seen)
        found, layouts = truth[: len(seen)], truth[len(seen) :]
        found, losses = self._detect(seen, features, found) if self.task == "sgdet" else (found, {})
        if self.relation_head is None:
            return losses
        objects = [self._as_objects(image, self.task) for image in found]
        objects += [self._as_objects(image, "predcls") for image in layouts]
        objects = [
            replace(image, seed=inputs.get("seed"))
            for image, inputs in zip(objects, batched_inputs, strict=True)
        ]
        relations = [inputs["relations"].to(self.device) for inputs in batched_inputs]
        return losses | self.relation_head(features, objects, truth, relations)

    def features(self, inputs: dict[str, Any], task: str | None = None) -> Features:
        """The backbone's maps of one image, as far as `task` needs them."""
        with torch.no_grad(), mixed_precision(self.precision, self.device):
            return self._features([inputs], detects=(task or self.task) == "sgdet")

    @torch.no_grad()
    def inference(
        self, inputs: dict[str, Any], task: str | None = None, features: Features | None = None
    ) -> dict[str, Any]:
        """One image's output. Any model can also be run in `task` "predcls" or "sgcls"."""
        if inputs.get("unreadable"):
            return self._without_relations(_no_instances((inputs["height"], inputs["width"])))
        task, features = task or self.task, features or self.features(inputs, task)
        seen = _size_of(inputs)
        size = inputs.get("height", seen[0]), inputs.get("width", seen[1])
        with mixed_precision(self.precision, self.device):
            if task == "sgdet":
                (found,), _ = self._detect([inputs], features, None)
            else:
                found = inputs["instances"].to(self.device)
            if self.relation_head is None:
                return self._without_relations(detector_postprocess(found, *size))
            objects = self._as_objects(found, task)
            instances, relations = self.relation_head.inference(features, objects, size)
        return {"instances": instances, "relations": relations}

    def _features(self, batched_inputs: list[dict[str, Any]], detects: bool = True) -> Features:
        """The backbone's maps of the images, padded to one size."""
        if isinstance(self.backbone, LayoutBackbone):
            return self.backbone([x["instances"].to(self.device) for x in batched_inputs])
        pixels = [inputs["image"] for inputs in batched_inputs]
        images = [(x.to(self.device) - self.pixel_mean) / self.pixel_std for x in pixels]
        batch = ImageList.from_tensors(images, self.backbone.size_divisibility).tensor
        if isinstance(self.backbone, DetrBackbone):
            return self.backbone(batch.contiguous(memory_format=torch.channels_last), detects)
        if min(batch.shape[2:]) < MIN_SIDE:
            height, width = batch.shape[2:]
            padding = (0, max(MIN_SIDE - width, 0), 0, max(MIN_SIDE - height, 0))
            batch = nn.functional.pad(batch, padding)
        return self.backbone(batch.contiguous(memory_format=torch.channels_last))

    def _frozen_features(self, batched_inputs: list[dict[str, Any]]) -> Features:
        """Each image's maps as they are at inference, padded to one size."""
        if self.cache_bytes and self._cache is None:
            kind = self.device.type
            dtype = torch.is_autocast_enabled(kind) and torch.get_autocast_dtype(kind)
            weights = [*self.backbone.state_dict().values(), self.pixel_mean, self.pixel_std]
            setting = f"{self.backbone}{self.backbone.output_shape()}{kind}{dtype}"
            self._cache = FeatureCache(digest(weights, setting), self.cache_bytes)
        images = []
        for inputs in batched_inputs:
            image, compute = inputs["image"], partial(self._features, [inputs])
            images.append(
                self._cache.get(image, compute, self.device) if self._cache else compute()
            )
        return {
            name: ImageList.from_tensors([maps[name][0] for maps in images]).tensor
            for name in images[0]
        }

    def _detect(
        self, inputs: list[dict[str, Any]], features: Features, truth: list[Instances] | None
    ) -> tuple[list[Instances], dict[str, Tensor]]:
        """Proposals or detections, and their losses. In bfloat16 their scores would tie."""
        sizes = list(map(_size_of, inputs))
        if self.detector is not None:
            return self.detector(features, sizes, truth)
        rpn: Any = self.proposal_generator
        rpn.nms_thresh = self.rpn_nms[0 if rpn.training else 1]
        images = ImageList(None, sizes)  # Sizes suffice.
        with full_precision(self.device):
            features = {name: maps.float() for name, maps in features.items()}
            found, losses = rpn(images, features, truth)
            if self.roi_heads is not None:
                found, more = self.roi_heads(images, features, found, truth)
                losses |= more
        return found, losses

    def _as_objects(self, found: Instances, task: str) -> Objects:
        if task != "sgdet":
            return Objects.from_annotations(found, with_labels=task == "predcls")
        if self.roi_heads is None and self.detector is None:
            return Objects.from_proposals(found)
        return Objects.from_detections(found)

    def _without_relations(self, instances: Instances) -> dict[str, Any]:
        pairs = torch.zeros(0, 2, dtype=torch.int64)
        relations = Relations(pairs, torch.zeros(0, self.num_predicates))
        return {"instances": instances, "relations": relations}


def _size_of(inputs: dict[str, Any]) -> tuple[int, int]:
    """The height and width that the model sees."""
    return tuple(inputs["image"].shape[1:]) if "image" in inputs else inputs["instances"].image_size


def _no_instances(size: tuple[int, int]) -> Instances:
    boxes, labels = Boxes(torch.zeros(0, 4)), torch.zeros(0, dtype=torch.int64)
    return Instances(size, pred_boxes=boxes, scores=torch.zeros(0), pred_classes=labels)
