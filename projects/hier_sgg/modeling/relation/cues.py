"""Evidence about a pair from beside the pixels: its two classes and the places of its boxes."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from detectron2.config import CfgNode, configurable
from torch import Tensor, nn

from hier_sgg.errors import InputError
from hier_sgg.structures import SceneGraph, Vocabulary, box_iou

from ..classifiers import name_channels
from ..geometry import NUM_PAIR_FEATURES, pair_features
from ..layers import Classifier, Linear
from ..pair_graph import PairGraph

MAX_FREQUENCY_ENTRIES = 2**28


def count_frequencies(
    graphs: Iterable[SceneGraph], vocabulary: Vocabulary, overlapping_only: bool = False
) -> Tensor:
    """(C + 1, C + 1, K + 1) counts by subject class, object class and predicate (Neural Motifs).

    The last predicate counts 1, and every pair of boxes that overlap, related or not; in an image
    where none do, every pair. Class C, which has no counts, stands for an unknown class.

    Args:
        overlapping_only: leave out the relations whose boxes do not overlap, and the images that
            have no others.
    """
    classes, predicates = len(vocabulary.objects) + 1, len(vocabulary.predicates) + 1
    counts = np.zeros((classes, classes, predicates), np.float32)
    counts[..., -1] = 1
    known = None
    for graph in graphs:
        if graph.vocabulary is not known:
            known = graph.vocabulary
            to_class, to_predicate = known.indices_in(vocabulary)
        labels = np.append(to_class, -1)[graph.labels]
        distinct = ~np.eye(len(labels), dtype=bool)
        overlapping = distinct & (box_iou(graph.boxes[:, None], graph.boxes[None]) > 0)
        if overlapping_only:
            graph = graph.select_relations(overlapping[*graph.pairs.T])
            if not len(graph.pairs):
                continue
        np.add.at(counts, (*labels[graph.pairs.T], to_predicate[graph.predicates]), 1)
        subjects, objects = np.nonzero(overlapping if overlapping.any() else distinct)
        np.add.at(counts, (labels[subjects], labels[objects], -1), 1)
    return torch.from_numpy(counts)


class FrequencyBias(nn.Module):
    """A table of logits by subject and object class, which starts at log(P + 0.001)."""

    is_fitted: Tensor

    def __init__(self, num_classes: int, num_outputs: int, trainable: bool) -> None:
        super().__init__()
        shape = (num_classes + 1, num_classes + 1, num_outputs)
        if np.prod(shape) > MAX_FREQUENCY_ENTRIES:
            raise InputError(
                f"{num_classes} classes and {num_outputs - 1} predicates are too many for "
                "CUES.FREQUENCY_BIAS, whose table holds 1 GiB at most; use CUES.LABELS"
            )
        self.table = nn.Parameter(torch.zeros(shape), requires_grad=trainable)
        self.register_buffer("is_fitted", torch.tensor(False))

    @torch.no_grad()
    def fit(self, counts: Tensor) -> None:
        self.table.copy_((counts / counts.sum(2, keepdim=True) + 1e-3).log())
        self.is_fitted.fill_(True)

    def forward(self, labels: Tensor) -> Tensor:
        """(P, outputs) logits of (P, 2) classes."""
        if not self.is_fitted:
            raise InputError("CUES.FREQUENCY_BIAS needs counts: call model.fit_priors(dataset)")
        rows = labels[:, 0] * len(self.table) + labels[:, 1]
        return self.table.flatten(0, 1).index_select(0, rows)


class PairCues(nn.Module):
    """A vector to add to a branch's: an MLP on labels, geometry and context.

    Args:
        context: the width of `graph.context`, or 0.
        unknown_rate: how often a label is replaced by "unknown" in training. With that, a class
            that is never trained on stays the same as "unknown".
        name_channels: if not 0, it reads the objects' `name_vectors` in place of their classes.
    """

    @configurable
    def __init__(
        self,
        num_classes: int,
        num_outputs: int,
        *,
        labels: bool,
        geometry: bool,
        context: int = 0,
        channels: int = 256,
        dropout: float = 0.0,
        unknown_rate: float = 0.0,
        name_channels: int = 0,
    ) -> None:
        super().__init__()
        self.geometry, self.unknown_rate = geometry, unknown_rate
        width = channels // 4
        self.embedding, self.names = None, None
        if labels and name_channels:
            self.names = Linear(name_channels, width, bias=False)
        elif labels:
            # Row C, for a class that the model does not know, stays zero.
            self.embedding = nn.Embedding(num_classes + 1, width, padding_idx=num_classes)
            if unknown_rate:
                nn.init.zeros_(self.embedding.weight)
        self.mlp = None
        self.input_width = 2 * width * labels + NUM_PAIR_FEATURES * geometry + 2 * context
        if self.input_width:
            self.dropout = nn.Dropout(dropout)
            self.mlp = nn.Sequential(
                Linear(self.input_width, channels),
                nn.ReLU(inplace=True),
                nn.Dropout(dropout),
                Linear(channels, channels),
                nn.ReLU(inplace=True),
                nn.Dropout(dropout),
            )
            self.classifier = Classifier(channels, num_outputs)

    @classmethod
    def from_config(cls, cfg: CfgNode, num_outputs: int) -> dict[str, Any]:
        head = cfg.MODEL.ROI_RELATION_HEAD
        return {
            "num_classes": len(cfg.MODEL.DATA.OBJECTS),
            "num_outputs": num_outputs,
            "context": 0 if head.CONTEXT.KIND == "none" else head.CONTEXT.CHANNELS,
            "labels": head.CUES.LABELS,
            "geometry": head.CUES.GEOMETRY,
            "channels": head.CUES.CHANNELS,
            "dropout": head.CUES.DROPOUT,
            "unknown_rate": head.CUES.UNKNOWN_RATE,
            "name_channels": name_channels(cfg),
        }

    def forward(self, graph: PairGraph, labels: Tensor, pairs: Tensor) -> Tensor:
        """(P, outputs) for (P, 2) `pairs` of objects with (N,) `labels`."""
        inputs = []
        if self.embedding is not None:
            ends = self.embedding(labels[pairs])
            if self.training and self.unknown_rate:
                ends = ends * (torch.rand_like(ends[:, :, :1]) >= self.unknown_rate)
            inputs.append(self.dropout(ends.flatten(1)))
        if self.names is not None:
            names = self.names(graph.field("name_vectors"))
            inputs.append(self.dropout(nn.functional.embedding(pairs, names).flatten(1)))
        if graph.context is not None:
            inputs.append(self.dropout(nn.functional.embedding(pairs, graph.context).flatten(1)))
        if self.geometry:
            subjects, objects = graph.boxes[pairs.T]
            inputs.append(pair_features(subjects, objects, graph.image_sizes[pairs[:, 0]]))
        return self.of_inputs(torch.cat(inputs, 1))

    def of_inputs(self, inputs: Tensor) -> Tensor:
        """(P, outputs) of the (P, input_width) numbers that it reads."""
        assert self.mlp is not None
        return self.classifier(self.mlp(inputs))
