"""The ROI relation head: any framework, with the fine and coarse branches around it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from detectron2.layers import ShapeSpec
from detectron2.modeling import ROI_HEADS_REGISTRY
from detectron2.structures import Instances
from torch import Tensor, nn
from torch.nn import functional as F

from hier_sgg.config import has_detector
from hier_sgg.data import Relations, vocabulary_of
from hier_sgg.errors import InputError
from hier_sgg.structures import SceneGraph

from .context import CategoryContext
from .cues import FrequencyBias, PairCues, count_frequencies
from .decoding import BOX_CODER, Decoder
from .frameworks import Framework, Outputs, Reasoning, build_framework
from .level import Level
from .losses import WeightedCrossEntropy, global_mean
from .objects import Objects, ObjectSampler
from .pair_graph import PairGraph
from .pairs import PairTargets
from .pooling import Pooler
from .regions import RegionFeatures, RegionStack, build_fusion

MAX_OBJECTS = 1000
MAX_REGIONS = 50_000


@ROI_HEADS_REGISTRY.register()
class RelationHead(nn.Module):
    """Pools objects and regions, lets the framework reason over them, and scores the pairs."""

    @configurable
    def __init__(
        self,
        *,
        pooler: Pooler,
        object_sampler: ObjectSampler,
        framework: Framework,
        context: CategoryContext | None,
        regions: RegionFeatures,
        fine: Level,
        coarse: Level | None,
        object_criterion: WeightedCrossEntropy,
        decoder: Decoder,
        box_loss_weight: float = 0.5,
        box_beta: float = 1.0,
    ) -> None:
        super().__init__()
        self.pooler, self.object_sampler, self.framework = pooler, object_sampler, framework
        self.context, self.regions, self.fine, self.coarse = context, regions, fine, coarse
        self.object_criterion, self.decoder = object_criterion, decoder
        self.box_loss_weight, self.box_beta = box_loss_weight, box_beta

    @classmethod
    def from_config(cls, cfg: CfgNode, input_shape: dict[str, ShapeSpec]) -> dict[str, Any]:
        head, data = cfg.MODEL.ROI_RELATION_HEAD, cfg.MODEL.DATA
        vocabulary, num_classes = vocabulary_of(cfg), len(data.OBJECTS)
        if head.FUSION != "none" and not head.HGFL:
            raise InputError(f"FUSION {head.FUSION!r} needs HGFL; without it, set FUSION none")
        pooler = Pooler(
            input_shape,
            head.IN_FEATURES,
            head.POOLER_RESOLUTION,
            head.POOLER_SAMPLING_RATIO,
            head.DROPOUT,
        )
        framework = build_framework(cfg, pooler.pixels * pooler.channels)
        region_shape = (pooler.pixels, head.CHANNELS if head.REGION_CONVS else pooler.channels)
        weighting = head.LOSS.CLASS_WEIGHT_POWER, head.LOSS.BALANCE_BACKGROUND
        context, detected = None, has_detector(cfg)
        if head.CONTEXT.KIND != "none":
            context = CategoryContext(
                head.CONTEXT.KIND,
                framework.object_dim,
                num_classes,
                channels=head.CONTEXT.CHANNELS,
                categories=head.CONTEXT.CATEGORIES,
                labels=head.CUES.LABELS,
                geometry=head.CUES.GEOMETRY,
                trains_on_labels=head.TASK == "predcls" or detected,
            )

        def stack() -> RegionStack:
            return RegionStack(pooler.channels, head.CHANNELS, head.REGION_CONVS)

        def level(
            classes: Sequence[int], weight: float, parents: Sequence[int], **objects: Any
        ) -> Level:
            counts = torch.tensor(classes).bincount(torch.tensor(data.PREDICATE_COUNTS))
            width, cues, bias = len(counts) + len(set(parents)), head.CUES, None
            if cues.FREQUENCY_BIAS:
                bias = FrequencyBias(num_classes, len(counts) + 1, cues.TRAIN_FREQUENCY_BIAS)
            return Level(
                classes,
                framework.build_branch(region_shape, Outputs(width, **objects)),
                PairCues(
                    num_classes,
                    width + 1,
                    labels=cues.LABELS,
                    geometry=cues.GEOMETRY,
                    context=0 if context is None else head.CONTEXT.CHANNELS,
                    channels=cues.CHANNELS,
                    dropout=cues.DROPOUT,
                    unknown_rate=cues.UNKNOWN_RATE,
                ),
                WeightedCrossEntropy(counts.tolist(), *weighting),
                parents=parents,
                bias=bias,
                loss_weight=weight,
            )

        return {
            "pooler": pooler,
            "object_sampler": ObjectSampler(
                num_classes,
                head.SAMPLER.OBJECTS,
                head.SAMPLER.OBJECT_POSITIVE_FRACTION,
                head.SAMPLER.IOU_THRESHOLDS,
                head.SAMPLER.APPEND_GT,
            ),
            "framework": framework,
            "context": context,
            "regions": RegionFeatures(
                stack(),
                stack() if head.HGFL else None,
                build_fusion(
                    head.FUSION, region_shape[1], pooling=head.HGM_POOLING, norm=head.NORM
                ),
            ),
            "fine": level(
                range(len(data.PREDICATES)),
                head.LOSS.FINE_WEIGHT,
                data.PARENT_INDEX if head.PARENT_FIRST else (),
                num_classes=num_classes,
                refines_proposals=head.TASK == "sgdet" and not detected,
            ),
            "coarse": level(data.PARENT_INDEX, head.LOSS.COARSE_WEIGHT, ()) if head.HGFL else None,
            "object_criterion": WeightedCrossEntropy(data.OBJECT_COUNTS, *weighting),
            "decoder": Decoder(
                vocabulary,
                data.PREDICATE_COUNTS,
                logit_adjustment=head.LOGIT_ADJUSTMENT,
                given_related=cfg.TEST.GIVEN_RELATED,
                nms_thresh=head.OBJECT_NMS_THRESH,
                nms_per_class=head.OBJECT_NMS_PER_CLASS,
                early_stop=cfg.TEST.PROTOCOLS if cfg.TEST.EARLY_STOP else (),
            ),
            "box_loss_weight": head.LOSS.BOX_WEIGHT,
            "box_beta": head.LOSS.BOX_BETA,
        }

    def fit_priors(self, graphs: Iterable[SceneGraph]) -> None:
        """Start the frequency bias, if there is one, from the training graphs."""
        if self.fine.bias is None:
            return
        counts = count_frequencies(graphs, self.decoder.vocabulary)
        for level in (self.fine, self.coarse):
            if level is not None and level.bias is not None:
                level.bias.fit(counts @ level.membership.cpu())

    def forward(
        self,
        features: dict[str, Tensor],
        objects: list[Objects],
        truth: list[Instances],
        relations: list[Relations],
    ) -> dict[str, Tensor]:
        """The losses of a batch. Their keys depend on the config alone."""
        objects = [self.object_sampler(*image) for image in zip(objects, truth, strict=True)]
        targets = [
            self.framework.pair_sampler.targets(found, len(annotated), related)
            for found, annotated, related in zip(objects, truth, relations, strict=True)
        ]
        graph, encoded, fine_maps, coarse_maps, losses = self._encode(features, objects, targets)
        wanted = torch.cat([t[r.pairs] for t, r in zip(targets, graph.regions, strict=True)])

        fine = self.fine.branch(encoded, fine_maps, graph)
        labels = graph.labels_from(fine.object_logits, training=True)
        losses |= fine.losses | self._object_losses(fine, graph)
        losses["loss_predicate"] = self.fine.loss(fine, graph, labels, wanted)
        if self.coarse is not None:
            coarse = self.coarse.branch(encoded, coarse_maps, graph)
            losses["loss_parent"] = self.coarse.loss(coarse, graph, labels, wanted)
        return losses

    def inference(
        self, features: dict[str, Tensor], objects: Objects, original_size: tuple[int, int]
    ) -> tuple[Instances, Relations]:
        """One image's objects, scaled to the original height and width, and its scored pairs."""
        if len(objects) > MAX_OBJECTS:
            raise InputError(f"{len(objects)} objects are over the limit of {MAX_OBJECTS} an image")
        return self.decoder(objects, *self.reason(features, objects), original_size)

    def reason(
        self, features: dict[str, Tensor], objects: Objects
    ) -> tuple[Reasoning, Tensor, Callable[[Tensor], Tensor]]:
        """One image's reasoning, its (P, 2) pairs, and a function from their rows to logits."""
        graph, encoded, fine_maps, _, _ = self._encode(features, [objects], None)
        fine = self.fine.branch(encoded, fine_maps, graph)
        labels = graph.labels_from(fine.object_logits, training=False)
        return fine, graph.pairs, partial(self.fine.logits, fine, graph, labels)

    def _encode(
        self,
        features: dict[str, Tensor],
        objects: list[Objects],
        targets: list[PairTargets] | None,
    ) -> tuple[PairGraph, Tensor, Tensor, Tensor | None, dict[str, Tensor]]:
        """The graph, (N, D) objects, (M, L, D) fine and coarse maps, and the proposal's losses."""
        encoded = self.framework.encoder(self.pooler(features, [x.boxes for x in objects]))
        context, losses = None, {}
        if self.context is not None:
            encoded, context, losses = self.context(encoded, objects)
        graph, more = self.framework.propose(objects, encoded, targets)
        graph, losses = replace(graph, context=context), losses | more
        if max(graph.region_counts) > MAX_REGIONS:
            raise InputError(f"the objects form over {MAX_REGIONS} regions, the limit for an image")
        pooled = self.pooler(features, [image.boxes for image in graph.regions])
        return graph, encoded, *self.regions(pooled, graph.region_counts), losses

    def _object_losses(self, fine: Reasoning, graph: PairGraph) -> dict[str, Tensor]:
        assert fine.object_logits is not None
        labels = graph.field("gt_labels")
        wanted = F.one_hot(labels, fine.object_logits.shape[1]).float()
        losses = {"loss_object": self.object_criterion(fine.object_logits, wanted)}
        if fine.box_deltas is not None:
            matched = (graph.field("gt_index") >= 0).nonzero().squeeze(1)
            deltas = BOX_CODER.get_deltas(graph.boxes[matched], graph.field("gt_boxes")[matched])
            predicted = fine.box_deltas[matched, labels[matched]]
            error = F.smooth_l1_loss(predicted, deltas, reduction="sum", beta=self.box_beta)
            losses["loss_box"] = self.box_loss_weight * global_mean(error, len(matched))
        return losses
