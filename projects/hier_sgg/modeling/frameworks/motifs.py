"""A lighter Neural Motifs: no decoding LSTM and no box masks. neural_motifs.py has the whole."""

import math
from dataclasses import replace
from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from torch import Tensor, nn

from ..geometry import box_features
from ..layers import Classifier, Linear, two_layers
from ..objects import Objects
from ..pair_graph import PairGraph
from ..pairs import PairSampler, PairTargets
from .base import (
    FRAMEWORK_REGISTRY,
    Branch,
    Framework,
    ObjectPredictor,
    Outputs,
    Reasoning,
    settings_of,
)
from .first_guess import FirstGuess
from .sequences import LSTMContext, Sequences


class MotifsBranch(Branch):
    """Classes come from a linear layer on the object context, not from a decoding LSTM."""

    def __init__(
        self,
        region_size: int,
        fc_dim: int,
        dim: int,
        layers: tuple[int, int],
        num_classes: int,
        outputs: Outputs,
    ) -> None:
        super().__init__()
        width = min(200, dim)
        self.by_class = nn.ModuleList(Linear(num_classes + 1, width, bias=False) for _ in range(2))
        self.position = nn.Sequential(Linear(6, width), nn.ReLU())
        self.object_context = LSTMContext(fc_dim + 2 * width, dim, layers[0])
        self.edge_context = LSTMContext(dim + width, dim, layers[1])
        self.predictor = ObjectPredictor(dim + fc_dim, outputs)
        self.subject, self.object = Linear(dim, fc_dim), Linear(dim, fc_dim)
        for layer in (self.subject, self.object):
            nn.init.ones_(layer.bias)  # Their product starts out letting the region through.
        self.encoder = two_layers(region_size, fc_dim)
        self.classifier = Classifier(fc_dim, outputs.width)

    def forward(self, objects: Tensor, regions: Tensor, graph: PairGraph) -> Reasoning:
        objects, guess = objects.relu(), graph.class_probabilities
        assert guess is not None
        sequences = Sequences(graph)
        position = self.position(box_features(graph.boxes, graph.image_sizes))
        context = self.object_context(
            torch.cat([objects, self.by_class[0](guess), position], 1), sequences
        )
        both = torch.cat([context, objects], 1)
        logits, deltas = self.predictor(both, both)

        labels = graph.labels_from(guess if logits is None else logits, self.training)
        embedded = self.by_class[1](nn.functional.one_hot(labels, guess.shape[1]).float())
        edges = self.edge_context(torch.cat([context, embedded], 1), sequences)
        as_subject, as_object = self.subject(edges), self.object(edges)
        unions = self.encoder(regions.relu())

        def score(rows: Tensor) -> Tensor:
            subjects, targets = graph.pairs[rows].T
            ends = as_subject.index_select(0, subjects) * as_object.index_select(0, targets)
            return self.classifier(ends * unions.index_select(0, graph.region_of_pair[rows]))

        return Reasoning(score, logits, deltas)


@FRAMEWORK_REGISTRY.register()
class Motifs(Framework):
    @configurable
    def __init__(
        self,
        *,
        pair_sampler: PairSampler,
        pooled_size: int,
        num_classes: int,
        norm: str = "",
        fc_dim: int = 4096,
        dim: int = 512,
        object_layers: int = 1,
        edge_layers: int = 1,
    ) -> None:
        super().__init__(pair_sampler=pair_sampler, object_dim=fc_dim)
        self.encoder = two_layers(pooled_size, fc_dim, norm=norm)
        self.first_guess = FirstGuess(fc_dim, num_classes)
        self.fc_dim, self.dim, self.num_classes = fc_dim, dim, num_classes
        self.layers = object_layers, edge_layers

    @staticmethod
    def add_config(cfg: CfgNode) -> None:
        own = cfg.MODEL.ROI_RELATION_HEAD.MOTIFS = CfgNode()
        own.FC_DIM = 4096
        own.DIM = 512
        own.OBJECT_LAYERS = 1
        own.EDGE_LAYERS = 1

    @classmethod
    def from_config(cls, cfg: CfgNode, pooled_size: int) -> dict[str, Any]:
        own = settings_of(cfg, "MOTIFS") | {"num_classes": len(cfg.MODEL.DATA.OBJECTS)}
        return super().from_config(cfg, pooled_size) | own

    def propose(
        self, objects: list[Objects], encoded: Tensor, targets: list[PairTargets] | None
    ) -> tuple[PairGraph, dict[str, Tensor]]:
        graph, _ = super().propose(objects, encoded, targets)
        classes, losses = self.first_guess(encoded, objects)
        return replace(graph, class_probabilities=classes), losses

    def build_branch(self, region_shape: tuple[int, int], outputs: Outputs) -> Branch:
        return MotifsBranch(
            math.prod(region_shape), self.fc_dim, self.dim, self.layers, self.num_classes, outputs
        )
