"""Graph R-CNN (Yang et al., 2018): RePN, and an attentional graph convolution."""

from dataclasses import dataclass
from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from torch import Tensor, nn
from torch.nn import functional as F

from ..layers import Classifier, Linear, softmax_over_others, sum_by, two_layers
from ..losses import global_mean
from ..objects import Objects
from ..pair_graph import PairGraph
from ..pairs import PairSampler, PairTargets
from ..precision import full_precision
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
from .repn import RelationProposalNetwork


@dataclass(frozen=True)
class EdgeWeights:
    """How each object weighs its neighbours. An object's weights of one kind sum to 1, or to 0.

    Attributes:
        others: for each image, (n, n) over the other objects.
        as_subject, as_object: (P,) the weight of a pair for its subject, and for its object.
    """

    others: list[Tensor]
    as_subject: Tensor
    as_object: Tensor


class NeighbourAttention(nn.Module):
    """A softmax of w·ρ(W[target; source]) over each kind of neighbour. With `dim` 0, their mean."""

    def __init__(self, dim: int, hidden: int = 64) -> None:
        super().__init__()
        kinds = range(3 if dim else 0)
        self.target = nn.ModuleList(Linear(dim, hidden) for _ in kinds)
        self.source = nn.ModuleList(Linear(dim, hidden, bias=False) for _ in kinds)
        self.score = nn.ModuleList(nn.Linear(hidden, 1, bias=False) for _ in kinds)

    def forward(self, objects: Tensor, relations: Tensor, graph: PairGraph) -> EdgeWeights:
        def logits(kind: int, targets: Tensor, sources: Tensor, pick: Any) -> Tensor:
            if not self.score:
                return (targets[pick][..., 0] + sources[..., 0]).detach().float() * 0
            hidden = self.target[kind](targets)[pick] + self.source[kind](sources)
            return self.score[kind](hidden.relu()).squeeze(-1).float()

        others = [
            softmax_over_others(logits(0, image, image, (slice(None), None)))
            for image in objects.split(graph.object_counts)
        ]
        linked = [
            _softmax_by(logits(kind, objects, relations, end), end, len(objects))
            for kind, end in enumerate(graph.pairs.T, 1)
        ]
        return EdgeWeights(others, *linked)


def _softmax_by(logits: Tensor, index: Tensor, size: int) -> Tensor:
    """A softmax over the (P,) `logits` that share an `index`."""
    peak = logits.new_zeros(size).scatter_reduce(
        0, index, logits.detach(), "amax", include_self=False
    )
    weights = (logits - peak[index]).exp()
    return weights / sum_by(weights[:, None], index, size)[index, 0]


class GraphConvolution(nn.Module):
    """One simultaneous, residual update of objects and relations along five kinds of edge."""

    def __init__(self, object_dim: int, relation_dim: int) -> None:
        super().__init__()
        self.from_others = Linear(object_dim, object_dim)
        self.from_relations = nn.ModuleList(Linear(relation_dim, object_dim) for _ in range(2))
        self.from_ends = nn.ModuleList(Linear(object_dim, relation_dim) for _ in range(2))
        for layer in (self.from_others, *self.from_relations, *self.from_ends):
            nn.init.constant_(layer.bias, 0.1)  # Logits start near 0; this keeps the ReLUs open.

    def forward(
        self, objects: Tensor, relations: Tensor, graph: PairGraph, weights: EdgeWeights
    ) -> tuple[Tensor, Tensor]:
        others = self.from_others(objects).relu().split(graph.object_counts)
        to_objects = torch.cat([w @ x for w, x in zip(weights.others, others, strict=True)])
        to_relations: Tensor | int = 0
        for link, weight in enumerate([weights.as_subject, weights.as_object]):
            end, sent = graph.pairs[:, link], self.from_relations[link](relations).relu()
            to_objects = to_objects + sum_by(weight[:, None] * sent, end, len(objects))
            to_relations = to_relations + self.from_ends[link](objects).relu().index_select(0, end)
        return objects + to_objects / 3, relations + to_relations / 2


class GraphRCNNBranch(Branch):
    """Convolves the features, classifies, and convolves the logits with the same attention."""

    def __init__(
        self,
        channels: int,
        dim: int,
        num_classes: int,
        steps: int,
        attention: bool,
        outputs: Outputs,
    ) -> None:
        super().__init__()
        self.encoder, self.steps = two_layers(channels, dim), steps
        self.attention = NeighbourAttention(dim if attention else 0)
        self.on_features = GraphConvolution(dim, dim)
        self.by_class_and_predicate = GraphConvolution(num_classes + 1, outputs.width)
        # Even the coarse branch needs class logits, of its own, to convolve.
        self.predictor = ObjectPredictor(dim, Outputs(0, num_classes, outputs.refines_proposals))
        self.classifier = Classifier(dim, outputs.width)

    def forward(self, objects: Tensor, regions: Tensor, graph: PairGraph) -> Reasoning:
        relations = self.encoder(regions.relu().mean(1)).index_select(0, graph.region_of_pair)
        refined, attended = objects, []
        for _ in range(self.steps):
            attended.append(self.attention(refined, relations, graph))
            refined, relations = self.on_features(refined, relations, graph, attended[-1])
        classes, deltas = self.predictor(refined, objects.relu())
        predicates = self.classifier(relations)
        with full_precision(objects.device):
            for weights in attended:
                classes, predicates = self.by_class_and_predicate(
                    classes, predicates, graph, weights
                )
        return Reasoning(lambda rows: predicates[rows], classes, deltas)


@FRAMEWORK_REGISTRY.register()
class GraphRCNN(Framework):
    free_settings = ("MODEL.ROI_RELATION_HEAD.GRAPH_RCNN.PAIR",)

    @configurable
    def __init__(
        self,
        *,
        pair_sampler: PairSampler,
        pooled_size: int,
        num_classes: int,
        norm: str = "",
        dim: int = 1024,
        steps: int = 2,
        pairs: int = 256,
        pair_nms_thresh: float = 0.7,
        attention: bool = True,
    ) -> None:
        super().__init__(pair_sampler=pair_sampler, object_dim=dim)
        self.encoder = two_layers(pooled_size, dim, norm=norm)
        self.first_guess = FirstGuess(dim, num_classes)
        self.repn = RelationProposalNetwork(num_classes, pairs, pair_nms_thresh)
        self.dim, self.num_classes, self.steps, self.attention = dim, num_classes, steps, attention

    @staticmethod
    def add_config(cfg: CfgNode) -> None:
        own = cfg.MODEL.ROI_RELATION_HEAD.GRAPH_RCNN = CfgNode()
        own.DIM = 1024
        own.STEPS = 2
        own.PAIRS = 256  # Kept by RePN, in training and at inference.
        own.PAIR_NMS_THRESH = 0.7  # 1 turns it off.
        own.ATTENTION = True

    @classmethod
    def from_config(cls, cfg: CfgNode, pooled_size: int) -> dict[str, Any]:
        own = settings_of(cfg, "GRAPH_RCNN") | {"num_classes": len(cfg.MODEL.DATA.OBJECTS)}
        return super().from_config(cfg, pooled_size) | own

    def propose(
        self, objects: list[Objects], encoded: Tensor, targets: list[PairTargets] | None
    ) -> tuple[PairGraph, dict[str, Tensor]]:
        classes, losses = self.first_guess(encoded, objects)
        regions, all_logits, related = [], [], []
        for index, guess in enumerate(classes.split([len(image) for image in objects])):
            image = objects[index]
            pairs = self.pair_sampler(image, None)
            logits = self.repn(image, guess)[pairs[:, 0], pairs[:, 1]]
            regions.append(self.regions_of(image, self.repn.select(image, pairs, logits)))
            if targets:
                all_logits.append(logits)
                related.append(targets[index].rows[pairs[:, 0], pairs[:, 1]] > 0)
        if targets:
            logits, is_related = torch.cat(all_logits), torch.cat(related).float()
            total = F.binary_cross_entropy_with_logits(logits, is_related, reduction="sum")
            losses["loss_repn"] = global_mean(total, len(logits))
        return PairGraph(objects, regions), losses

    def build_branch(self, region_shape: tuple[int, int], outputs: Outputs) -> Branch:
        return GraphRCNNBranch(
            region_shape[1], self.dim, self.num_classes, self.steps, self.attention, outputs
        )
