"""The whole model: a backbone, then the stages in a row.

    photo ─ backbone ─> 1. source ─> 2. relation head ─> 3. predicate classifier ─> scored pairs

The fourth stage, which makes a `SceneGraph` of those, needs no torch and is in `hier_sgg.graphs`.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from detectron2.modeling import META_ARCH_REGISTRY, ROI_HEADS_REGISTRY, Backbone, build_backbone
from torch import Tensor, nn

from hier_sgg.data import ClassMatcher, LabelSpace
from hier_sgg.errors import InputError, one_of
from hier_sgg.metrics import TASKS
from hier_sgg.structures import SceneGraph

from .backbones import BackboneRunner, Features, traits_of
from .classifiers import PredicateClassifier, classifier_type
from .decoding import Decoder
from .objects import Objects, Truth
from .precision import mixed_precision
from .relation import RelationHead
from .sources import Source, keep_detectron2_names, source_type
from .stage import build_stage

BATCH_SIZES = {"cuda": 8}  # One image keeps a CPU busy.


@META_ARCH_REGISTRY.register()
class SceneGraphRCNN(nn.Module):
    """Takes `SceneGraphMapper`'s dicts. Returns losses in training, and else one dict an image:

        "instances": `Instances` with pred_boxes (in original pixels), pred_classes and scores,
            and the source's further columns, such as pred_masks.
        "relations": `Relations` with (P, 2) pairs of them and (P, K) predicate probabilities.

    The classes and predicates are those of `decoder.words.vocabulary`.

    Args:
        runner: prepares the images for `backbone`, and caches what a frozen one gives.
        relation_head, classifier: None for a model that only detects.
        frozen: the names of the parts that are not trained.
    """

    @configurable
    def __init__(
        self,
        *,
        backbone: Backbone,
        runner: BackboneRunner,
        source: Source,
        relation_head: RelationHead | None,
        classifier: PredicateClassifier | None,
        decoder: Decoder,
        class_matcher: ClassMatcher,
        precision: str = "auto",
        frozen: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self.backbone, self.runner = backbone.to(memory_format=torch.channels_last), runner
        self.source, self.relation_head, self.classifier = source, relation_head, classifier
        self.decoder, self.class_matcher = decoder, class_matcher
        self.precision = one_of("PRECISION", precision, ("auto", "float32", "bfloat16"))
        self.frozen = list(frozen)
        for name in self.frozen:
            self.get_submodule(name).requires_grad_(False)
        keep_detectron2_names(self)
        self.train()

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        model, head = cfg.MODEL, cfg.MODEL.ROI_RELATION_HEAD
        if one_of("TASK", head.TASK, TASKS) != "sgdet" and not model.RELATION_ON:
            raise InputError("without RELATION_ON, TASK must be sgdet")
        backbone, relation_head, classifier = build_backbone(cfg), None, None
        source = build_stage(source_type(cfg), cfg, backbone)
        if model.RELATION_ON:
            classifier = build_stage(classifier_type(cfg), cfg)
            head_type = ROI_HEADS_REGISTRY.get(head.NAME)
            relation_head = build_stage(head_type, cfg, backbone.output_shape(), classifier.width)
        frozen = ["backbone"] * (model.BACKBONE.FROZEN or traits_of(backbone).is_frozen)
        return {
            "backbone": backbone,
            "runner": BackboneRunner(cfg, traits_of(backbone)),
            "source": source,
            "relation_head": relation_head,
            "classifier": classifier,
            "decoder": Decoder(cfg),
            "class_matcher": ClassMatcher(LabelSpace.of(cfg).objects, model.DETR.ALIASES),
            "precision": model.PRECISION,
            "frozen": ["backbone", "source"] if model.FROZEN_DETECTOR else frozen,
        }

    @property
    def device(self) -> torch.device:
        return self.runner.device

    @property
    def batch_size(self) -> int:
        """The most images in a pass of the backbone at inference."""
        return BATCH_SIZES.get(self.device.type, 1)

    @property
    def labels(self) -> LabelSpace:
        return self.source.labels

    @property
    def task(self) -> str:
        return self.source.task

    def train(self, mode: bool = True) -> "SceneGraphRCNN":
        super().train(mode)
        for name in self.frozen:
            self.get_submodule(name).eval()
        return self

    def fit_priors(self, graphs: Iterable[SceneGraph]) -> None:
        """Count the training graphs for CUES.FREQUENCY_BIAS. Without that, it does nothing."""
        if self.relation_head is not None:
            self.relation_head.fit_priors(graphs)

    def forward(self, batched_inputs: list[dict[str, Any]]) -> Any:
        if not self.training:
            shared = self.shared_features(batched_inputs, [None] * len(batched_inputs))
            return [self.inference(x, None, y) for x, y in zip(batched_inputs, shared, strict=True)]
        with mixed_precision(self.precision, self.device):
            return self.losses(batched_inputs)

    @torch.no_grad()
    def inference(
        self, inputs: dict[str, Any], task: str | None = None, features: Features | None = None
    ) -> dict[str, Any]:
        """One image's output. In `task` "predcls" or "sgcls", any model takes given objects."""
        if inputs.get("unreadable"):
            size, none = (inputs["height"], inputs["width"]), torch.zeros(0, device=self.device)
            return self.decoder(Objects(size, none.view(0, 4), none, none.long()), size)
        features = features or self.features(inputs, task)
        (seen,), source = features.image_sizes, self.source.for_task(task)
        size = inputs.get("height", seen[0]), inputs.get("width", seen[1])
        with mixed_precision(self.precision, self.device):
            (objects,), _ = source(features, [inputs], None)
            objects = self.decoder.nameable(objects.in_classes(self.class_matcher))
            if self.relation_head is None or self.classifier is None:
                return self.decoder(objects, size)
            pairs, classifier = self.relation_head.inference(features, objects), self.classifier

            def score(rows: Tensor) -> Tensor:
                return classifier.probabilities(pairs.terms(rows))

            return self.decoder(pairs.objects, size, pairs.ends, score)

    @torch.no_grad()
    def features(self, inputs: dict[str, Any], task: str | None = None) -> Features:
        """One image's maps: those that the head reads, and the source of that `task`."""
        return self._features([inputs], task)

    @torch.no_grad()
    def shared_features(
        self, batch: Sequence[dict[str, Any]], tasks: Sequence[str | None]
    ) -> list[Features | None]:
        """The maps of the images that can share a pass of the backbone, and None for the others.

        They must be of one size, as padding would change the maps.
        """
        shared: list[Features | None] = [None] * len(batch)
        alike = defaultdict(list)
        for index, (inputs, task) in enumerate(zip(batch, tasks, strict=True)):
            if "image" in inputs:
                alike[inputs["image"].shape, task].append(index)
        for (_, task), indices in alike.items():
            for start in range(0, len(indices), self.batch_size):
                if len(group := indices[start : start + self.batch_size]) > 1:
                    with suppress(torch.OutOfMemoryError):  # One at a time may still fit.
                        features = self._features([batch[index] for index in group], task)
                        for row, index in enumerate(group):
                            shared[index] = features.of_image(row)
        return shared

    def _features(self, batch: list[dict[str, Any]], task: str | None) -> Features:
        with mixed_precision(self.precision, self.device):
            return self.runner(self.backbone, self.source.for_task(task), self._head_maps, batch)

    def losses(self, batched_inputs: list[dict[str, Any]]) -> dict[str, Tensor]:
        """Layouts come last in the batch. They have no photo, so their objects are given."""
        truth = [Truth.of(inputs, self.device) for inputs in batched_inputs]
        seen = [inputs for inputs in batched_inputs if self.runner.sees(inputs)]
        run = self.runner.run_frozen if "backbone" in self.frozen else self.runner
        features = run(self.backbone, self.source, self._head_maps, seen)
        objects, losses = self.source(features, seen, truth[: len(seen)])
        if self.relation_head is None or self.classifier is None:
            return losses
        classes = self.labels.objects
        objects += [Objects.given(x, classes, self.device) for x in batched_inputs[len(seen) :]]
        objects = [
            replace(image.in_classes(self.class_matcher).without_unknown(), seed=inputs.get("seed"))
            for image, inputs in zip(objects, batched_inputs, strict=True)
        ]
        pairs, more = self.relation_head(features, objects, truth)
        return losses | more | self.classifier.losses(pairs.terms, pairs.targets, pairs.known)

    @property
    def _head_maps(self) -> Sequence[str]:
        return () if self.relation_head is None else self.relation_head.pooler.in_features
