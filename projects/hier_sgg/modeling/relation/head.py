"""The ROI relation head: any framework, with the fine and coarse branches around it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from detectron2.layers import ShapeSpec
from detectron2.modeling import ROI_HEADS_REGISTRY
from torch import Tensor
from torch.nn import functional as F

from hier_sgg.data import LabelSpace, OutputWords
from hier_sgg.errors import InputError
from hier_sgg.structures import SceneGraph

from ..backbones import Features
from ..classifiers import Terms, name_channels
from ..frameworks import Framework, Outputs, Reasoning, build_framework
from ..geometry import BOX_CODER
from ..losses import WeightedCrossEntropy, among_known, global_mean, known_of_rows
from ..objects import Objects, Truth
from ..pair_graph import PairGraph
from ..pairs import PairTargets
from ..sources import source_type
from ..stage import BACKGROUND, Row, Stage, class_layouts, named_rows
from .context import CategoryContext
from .cues import FrequencyBias, PairCues, count_frequencies
from .direct_effect import DirectEffect, Evidence
from .hgfl import CoarseLevel, RegionFeatures
from .level import Level
from .names import NameVectors
from .object_sampler import ObjectSampler
from .pooling import Pooler

MAX_OBJECTS = 1000
MAX_REGIONS = 50_000
# A word's chance among those that the head knows. It is high, as a box may show none of them.
SURE_OF_NAME = 0.9


@dataclass(frozen=True)
class SampledPairs:
    """A training batch's P pairs, as `PredicateClassifier.losses` takes them."""

    terms: Terms
    targets: Tensor
    known: Tensor | None


@dataclass(frozen=True)
class Pairs:
    """One image's pairs at inference.

    Attributes:
        objects: with the classes that the head found, and refined boxes if they were proposals.
        ends: (P, 2) subject and object indices.
        terms: from rows of `ends` to their evidence. A pair that is not asked for costs little.
    """

    objects: Objects
    ends: Tensor
    terms: Evidence


@ROI_HEADS_REGISTRY.register()
class RelationHead(Stage):
    """Pools objects and regions, and lets the framework reason over them.

    Args:
        names: for a classifier that takes any words.
        blind_rate: the share of pairs whose appearance training hides, as layouts hide theirs.
        word_of_class: (C,) as `OutputWords.of_class`; by default, each class is its own word.
        kinds: as `OutputWords.kinds`.
    """

    is_trained: Tensor
    is_nameable: Tensor
    word_of_class: Tensor
    choices: Tensor

    @configurable
    def __init__(
        self,
        *,
        labels: LabelSpace,
        pooler: Pooler,
        object_sampler: ObjectSampler,
        framework: Framework,
        regions: RegionFeatures,
        fine: Level,
        context: CategoryContext | None = None,
        coarse: CoarseLevel | None = None,
        direct_effect: DirectEffect | None = None,
        names: NameVectors | None = None,
        blind_rate: float = 0.0,
        word_of_class: Sequence[int] = (),
        kinds: Mapping[int, list[int]] | None = None,
        object_criterion: WeightedCrossEntropy | None = None,
        box_loss_weight: float = 0.5,
        box_beta: float = 1.0,
        counts_overlapping_only: bool = False,
    ) -> None:
        super().__init__()
        self.labels, self.is_traceable = labels, context is None
        self.pooler, self.object_sampler, self.framework = pooler, object_sampler, framework
        self.context, self.regions, self.fine, self.coarse = context, regions, fine, coarse
        self.object_criterion = object_criterion or WeightedCrossEntropy(labels.object_counts)
        self.box_loss_weight, self.box_beta = box_loss_weight, box_beta
        self.counts_overlapping_only = counts_overlapping_only
        is_trained = torch.tensor(labels.object_counts) > 0
        self.register_buffer("is_trained", is_trained, persistent=False)
        self.names, self.blind_rate, self.direct_effect = names, blind_rate, direct_effect
        words = torch.tensor(word_of_class or range(len(labels.objects)), dtype=torch.int64)
        self.register_buffer("word_of_class", words, persistent=False)
        # Data sets call one thing by several names, so those that are not in use are no rivals.
        in_source = set(labels.source_classes)
        is_nameable = torch.tensor([name in in_source for name in labels.objects])
        is_nameable |= words >= 0
        self.register_buffer("is_nameable", is_nameable, persistent=False)
        choices = _choices(labels, (is_trained & (words >= 0)).tolist()) | dict(kinds or {})
        table = torch.eye(len(words) if choices else 0, dtype=torch.bool)
        for row, rows in choices.items():
            table[row] = torch.isin(torch.arange(len(words)), torch.tensor(rows))
        self.register_buffer("choices", table, persistent=False)

    @classmethod
    def from_config(
        cls, cfg: CfgNode, input_shape: dict[str, ShapeSpec], width: int
    ) -> dict[str, Any]:
        """`width` is that of the vector that the predicate classifier reads."""
        head, labels, source = cfg.MODEL.ROI_RELATION_HEAD, LabelSpace.of(cfg), source_type(cfg)
        num_classes, sampler = len(labels.objects), head.SAMPLER
        weighting = head.LOSS.CLASS_WEIGHT_POWER, head.LOSS.BALANCE_BACKGROUND
        pooler = Pooler(cfg, input_shape)
        framework = build_framework(cfg, pooler.pixels * pooler.channels)
        context = None
        if head.CONTEXT.KIND != "none":
            context = CategoryContext(cfg, framework.object_dim, source.gives_names)
        regions = RegionFeatures(cfg, pooler.region_channels)

        def level_parts(outputs: Outputs, num_logits: int) -> dict[str, Any]:
            bias = None
            if head.CUES.FREQUENCY_BIAS:
                bias = FrequencyBias(num_classes, num_logits, head.CUES.TRAIN_FREQUENCY_BIAS)
            branch = framework.build_branch((pooler.pixels, regions.channels), outputs)
            return {"branch": branch, "cues": PairCues(cfg, outputs.width), "bias": bias}

        outputs = Outputs(width - 1, num_classes, source.gives_proposals)
        fine, coarse = Level(**level_parts(outputs, len(labels.predicates) + 1)), None
        if head.HGFL:
            parts = level_parts(Outputs(len(labels.parents)), len(labels.parents) + 1)
            coarse = CoarseLevel(labels, weighting, head.LOSS.COARSE_WEIGHT, **parts)
        effect = DirectEffect(head.TDE, framework.object_dim, fine.cues) if head.TDE else None
        return {
            "labels": labels,
            "pooler": pooler,
            "object_sampler": ObjectSampler(
                num_classes,
                sampler.OBJECTS,
                sampler.OBJECT_POSITIVE_FRACTION,
                sampler.IOU_THRESHOLDS,
                sampler.APPEND_GT,
                by_class=not framework.relabels,
            ),
            "framework": framework,
            "context": context,
            "regions": regions,
            "fine": fine,
            "coarse": coarse,
            "direct_effect": effect,
            "names": NameVectors(cfg) if name_channels(cfg) else None,
            "blind_rate": head.TEXT.BLIND_RATE if name_channels(cfg) else 0.0,
            "word_of_class": OutputWords.of(cfg).of_class.tolist(),
            "kinds": OutputWords.of(cfg).kinds,
            "object_criterion": WeightedCrossEntropy(labels.object_counts, *weighting),
            "box_loss_weight": head.LOSS.BOX_WEIGHT,
            "box_beta": head.LOSS.BOX_BETA,
            "counts_overlapping_only": head.CUES.COUNT_OVERLAPPING_ONLY,
        }

    def row_layouts(self, labels: LabelSpace) -> list[list[Row]]:
        levels = named_rows("predicate", labels.predicates), named_rows("parent", labels.parents)
        with_background = ([*rows, BACKGROUND] for rows in levels)
        return [*class_layouts(labels.objects), *levels, *with_background]

    def fit_priors(self, graphs: Iterable[SceneGraph]) -> None:
        """Start the frequency bias, if there is one, from the training graphs."""
        self.framework.start_branches([x.branch for x in (self.fine, self.coarse) if x is not None])
        if self.fine.bias is not None:
            counts = count_frequencies(graphs, self.labels.vocabulary, self.counts_overlapping_only)
            self.fine.bias.fit(counts)
            if self.coarse is not None and self.coarse.bias is not None:
                self.coarse.bias.fit(counts @ self.coarse.membership.cpu())

    def forward(
        self, features: Features, objects: list[Objects], truth: list[Truth]
    ) -> tuple[SampledPairs, dict[str, Tensor]]:
        """A training batch's pairs, and the head's own losses, whose keys never vary."""
        images = zip(objects, truth, strict=True)
        objects = [self.object_sampler(image, true.instances) for image, true in images]
        targets = [
            self.framework.pair_sampler.targets(image, len(true.instances), true.relations)
            for image, true in zip(objects, truth, strict=True)
        ]
        graph, encoded, fine_maps, coarse_maps, losses = self._encode(features, objects, targets)
        pair_targets = torch.cat([t[r.pairs] for t, r in zip(targets, graph.regions, strict=True)])
        pair_counts = [len(image.pairs) for image in graph.regions]
        known = known_of_rows([true.known_predicates for true in truth], pair_counts)
        rows = torch.arange(len(pair_targets), device=pair_targets.device)

        if self.direct_effect is not None:  # Layouts have no appearance to average.
            seen = sum(graph.object_counts[: len(features.image_sizes)])
            self.direct_effect.objects.observe(encoded[:seen])
        fine = self.fine.branch(encoded, fine_maps, graph)
        if (labels := fine.labels) is None:
            labels = graph.labels_from(fine.object_logits, training=True)
        graph = self._with_guessed_names(graph, fine, features)
        losses |= fine.losses | self._object_losses(fine, graph, truth[: len(features.image_sizes)])
        terms = self.fine.terms(fine, graph, labels, rows)
        if self.blind_rate:
            is_shown = torch.rand(len(rows), 1, device=rows.device) >= self.blind_rate
            is_shown[sum(pair_counts[: len(features.image_sizes)]) :] = False
            appearance = terms.vectors["appearance"] * is_shown
            terms = replace(terms, vectors=terms.vectors | {"appearance": appearance})
        if self.coarse is not None:
            coarse = self.coarse.branch(encoded, coarse_maps, graph)
            coarse_terms = self.coarse.terms(coarse, graph, labels, rows)
            losses["loss_parent"] = self.coarse.loss(coarse_terms, pair_targets, known)
        return SampledPairs(terms, pair_targets, known), losses

    def inference(self, features: Features, objects: Objects) -> Pairs:
        if len(objects) > MAX_OBJECTS:
            raise InputError(f"{len(objects)} objects are over the limit of {MAX_OBJECTS} an image")
        graph, encoded, fine_maps, _, _ = self._encode(features, [objects], None)
        fine = self.fine.branch(encoded, fine_maps, graph)
        objects = self._classified(self._among_siblings(graph.objects[0], fine), fine)
        if not all(objects.names) or not graph.knows_labels:
            graph = self._with_guessed_names(graph, fine, features)
        assert objects.labels is not None
        terms: Evidence = partial(self.fine.terms, fine, graph, objects.labels)
        if self.direct_effect is not None:
            terms = self.direct_effect(terms, self.fine, encoded, fine_maps, graph)
        return Pairs(objects, graph.pairs, terms)

    def _encode(
        self, features: Features, objects: list[Objects], targets: list[PairTargets] | None
    ) -> tuple[PairGraph, Tensor, Tensor, Tensor | None, dict[str, Tensor]]:
        """The graph, (N, D) objects, (M, L, D) fine and coarse maps, and the proposal's losses."""
        if self.names is not None:
            objects = self.names(objects, len(features.image_sizes))
        encoded = self.framework.encoder(self.pooler(features, [x.boxes for x in objects]))
        context, losses = None, {}
        if self.context is not None:
            encoded, context, losses = self.context(encoded, objects)
        graph, more = self.framework.propose(objects, encoded, targets)
        graph, losses = replace(graph, context=context), losses | more
        if max(graph.region_counts) > MAX_REGIONS:
            raise InputError(f"the objects form over {MAX_REGIONS} regions, the limit for an image")
        pooled = self.pooler(features, [image.boxes for image in graph.regions], are_regions=True)
        return graph, encoded, *self.regions(pooled, graph.region_counts), losses

    def _with_guessed_names(
        self, graph: PairGraph, fine: Reasoning, features: Features
    ) -> PairGraph:
        if self.names is None:
            return graph
        assert fine.object_logits is not None
        logits = among_known(fine.object_logits, self.is_trained)[:, :-1]
        return self.names.guessed(graph, logits, len(features.image_sizes))

    def _among_siblings(self, objects: Objects, fine: Reasoning) -> Objects:
        """Whether a detected "man" is not a "woman", where both are kinds of "person".

        A detector scores each class alone, and with few examples calls everyone by the commonest.
        """
        if not len(self.choices) or objects.labels is None or objects.are_given:
            return objects
        assert fine.object_logits is not None
        logits = among_known(fine.object_logits, self.choices[objects.labels])[:, :-1]
        return replace(objects, labels=logits.argmax(1))

    def _classified(self, objects: Objects, fine: Reasoning) -> Objects:
        """The objects with the classes, scores and boxes that their source left to the head.

        A given object without a name gets one where the head is sure of its word, which
        several classes may share.
        """
        if objects.labels is not None and all(objects.names):
            return objects
        assert fine.object_logits is not None
        rivals = self.is_nameable if self.names is None else self.is_nameable & self.is_trained
        chances = among_known(fine.object_logits, rivals).softmax(1)[:, :-1]
        if objects.labels is not None:
            chances = chances * self.is_trained
            guesses = chances.argmax(1)
            scores = (chances * (self.word_of_class == self.word_of_class[guesses, None])).sum(1)
            is_named = torch.tensor(list(map(bool, objects.names)), device=scores.device)
            stays = is_named | (scores < SURE_OF_NAME)
            return replace(objects, labels=objects.labels.where(stays, guesses))
        (scores, labels), boxes = chances.max(1), objects.boxes
        if fine.labels is not None:
            scores, labels = chances.gather(1, fine.labels[:, None]).squeeze(1), fine.labels
        if objects.are_proposals:
            assert fine.box_deltas is not None
            deltas = fine.box_deltas[torch.arange(len(labels)), labels]
            boxes = BOX_CODER.apply_deltas(deltas, boxes)
            scores = scores if fine.rescoring is None else scores * fine.rescoring
        classes = self.labels.objects
        return replace(objects, boxes=boxes, scores=scores, labels=labels, class_names=classes)

    def _object_losses(
        self, fine: Reasoning, graph: PairGraph, truth: list[Truth]
    ) -> dict[str, Tensor]:
        """`truth` is that of the images with a photo, which come first."""
        assert fine.object_logits is not None
        labels, counts = graph.field("gt_labels"), graph.object_counts[: len(truth)]
        logits = fine.object_logits[: sum(counts)]
        targets = F.one_hot(labels[: len(logits)], logits.shape[1]).float()
        if self.names is not None and graph.knows_labels:
            # It names only given boxes, so a detection that nobody annotated teaches it nothing.
            targets[:, -1] = 0
        known = known_of_rows([true.known_classes for true in truth], counts)
        losses = {"loss_object": self.object_criterion(logits, targets, known)}
        if fine.box_deltas is not None:
            matched = (graph.field("gt_index") >= 0).nonzero().squeeze(1)
            deltas = BOX_CODER.get_deltas(graph.boxes[matched], graph.field("gt_boxes")[matched])
            predicted = fine.box_deltas[matched, labels[matched]]
            error = F.smooth_l1_loss(predicted, deltas, reduction="sum", beta=self.box_beta)
            losses["loss_box"] = self.box_loss_weight * global_mean(error, len(matched))
        return losses


def _choices(labels: LabelSpace, is_in_use: list[bool]) -> dict[int, list[int]]:
    """For each class in use that fine-tuning started from another, those of the same founder."""
    families: dict[str, list[int]] = {}
    for row, name in enumerate(labels.objects):
        if is_in_use[row] and labels.founder_of(name) != name:
            families.setdefault(labels.founder_of(name), []).append(row)
    return {row: rows for rows in families.values() for row in rows}
