"""Iterative Message Passing (Xu et al., 2017), which Zhou et al. call ISGG."""

import math
from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from torch import Tensor, nn

from ..layers import Classifier, Linear, sum_by, two_layers
from ..pair_graph import PairGraph
from ..pairs import PairSampler
from .base import (
    FRAMEWORK_REGISTRY,
    Branch,
    Framework,
    ObjectPredictor,
    Outputs,
    Reasoning,
    settings_of,
)


def _encoder(in_dim: int, fc_dim: int, dim: int, dropout: float, norm: str = "") -> nn.Sequential:
    layers = two_layers(in_dim, fc_dim, norm=norm, dropout=dropout)
    # The release has no last norm, but then these features soon grow until they saturate a GRU.
    projection = Linear(fc_dim, dim), nn.LayerNorm(dim, elementwise_affine=False)
    return nn.Sequential(layers, nn.ReLU(), nn.Dropout(dropout), *projection)


class IterativeMessagePassing(nn.Module):
    """A GRU on the nodes and one on the edges feed each other through scalar gates."""

    def __init__(self, dim: int, steps: int) -> None:
        super().__init__()
        self.node_gru, self.edge_gru = nn.GRUCell(dim, dim), nn.GRUCell(dim, dim)
        self.from_subject, self.from_object = nn.Linear(2 * dim, 1), nn.Linear(2 * dim, 1)
        self.from_outgoing, self.from_incoming = nn.Linear(2 * dim, 1), nn.Linear(2 * dim, 1)
        self.steps = steps
        # A node sums over all its edges. With open gates, that would saturate its GRU and wipe out
        # what the object looks like, so the gates start nearly shut and the GRU keeps its state.
        for gate in (self.from_outgoing, self.from_incoming):
            nn.init.constant_(gate.bias, -4.0)
        nn.init.constant_(self.node_gru.bias_hh[dim : 2 * dim], 1.0)

    def forward(self, nodes: Tensor, edges: Tensor, pairs: Tensor) -> tuple[Tensor, Tensor]:
        """The final states, from (N, D) and (P, D) inputs. Nodes read the edges' new states."""

        def gated(gate: nn.Module, source: Tensor, target: Tensor) -> Tensor:
            return gate(torch.cat([source, target], 1)).sigmoid() * source

        nodes, edges = self.node_gru(nodes.float()), self.edge_gru(edges.float())
        first, second = pairs.T
        for _ in range(self.steps):
            subjects, objects = nodes.index_select(0, first), nodes.index_select(0, second)
            message = gated(self.from_subject, subjects, edges)
            edges = self.edge_gru(message + gated(self.from_object, objects, edges), edges)
            outgoing = sum_by(gated(self.from_outgoing, edges, subjects), first, len(nodes))
            incoming = sum_by(gated(self.from_incoming, edges, objects), second, len(nodes))
            nodes = self.node_gru(outgoing + incoming, nodes)
        return nodes, edges


class ISGGBranch(Branch):
    def __init__(self, encoder: nn.Module, dim: int, steps: int, outputs: Outputs) -> None:
        super().__init__()
        self.encoder, self.passing = encoder, IterativeMessagePassing(dim, steps)
        self.predictor = ObjectPredictor(dim, outputs)
        self.classifier = Classifier(dim, outputs.width)

    def forward(self, objects: Tensor, regions: Tensor, graph: PairGraph) -> Reasoning:
        edges = self.encoder(regions.relu()).relu().index_select(0, graph.region_of_pair)
        nodes, edges = self.passing(objects, edges, graph.pairs)
        return Reasoning(lambda rows: self.classifier(edges[rows]), *self.predictor(nodes, nodes))


@FRAMEWORK_REGISTRY.register()
class ISGG(Framework):
    @configurable
    def __init__(
        self,
        *,
        pair_sampler: PairSampler,
        pooled_size: int,
        norm: str = "",
        fc_dim: int = 4096,
        dim: int = 512,
        dropout: float = 0.5,
        steps: int = 2,
    ) -> None:
        super().__init__(pair_sampler=pair_sampler, object_dim=dim)
        self.encoder = _encoder(pooled_size, fc_dim, dim, dropout, norm)
        self.fc_dim, self.dim, self.dropout, self.steps = fc_dim, dim, dropout, steps

    @staticmethod
    def add_config(cfg: CfgNode) -> None:
        own = cfg.MODEL.ROI_RELATION_HEAD.ISGG = CfgNode()
        own.FC_DIM = 4096
        own.DIM = 512
        own.DROPOUT = 0.5
        own.STEPS = 2

    @classmethod
    def from_config(cls, cfg: CfgNode, pooled_size: int) -> dict[str, Any]:
        return super().from_config(cfg, pooled_size) | settings_of(cfg, "ISGG")

    def build_branch(self, region_shape: tuple[int, int], outputs: Outputs) -> Branch:
        encoder = _encoder(math.prod(region_shape), self.fc_dim, self.dim, self.dropout)
        return ISGGBranch(encoder, self.dim, self.steps, outputs)
