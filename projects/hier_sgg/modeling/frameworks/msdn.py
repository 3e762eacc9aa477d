"""The Multi-level Scene Description Network (Li et al., 2017), without its captions."""

import math
from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from torch import Tensor, nn

from ..layers import Classifier, Linear, mean_by, two_layers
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


class GatedUpdate(nn.Module):
    """How one kind of node takes in the other, along the subject link and the object link."""

    def __init__(self, dim: int, gates: int) -> None:
        super().__init__()
        self.gates = nn.ModuleList(Linear(2 * dim, gates) for _ in range(2))
        self.from_message, self.from_self = Linear(dim, dim), Linear(dim, dim)
        for layer in (self.from_message, self.from_self):
            nn.init.normal_(layer.weight, std=0.01)

    def gated(self, link: int, target: Tensor, source: Tensor) -> Tensor:
        """(P, D) `source`, scaled by the mean of many sigmoids. Link 0 is the subject's."""
        logits = self.gates[link](torch.cat([target, source], 1).relu())
        return source * logits.sigmoid().mean(1, keepdim=True)

    def forward(self, x: Tensor, messages: list[Tensor]) -> Tensor:
        message = (messages[0] + messages[1]) / 2
        return x + self.from_message(message.relu()) + self.from_self(x.relu())


class GatedMessagePassing(nn.Module):
    """Objects and phrases update each other at the same time, with one set of weights.

    Args:
        objects_are_read: if not, and there is only one step, nothing could see their update.
    """

    def __init__(self, dim: int, gates: int, steps: int, objects_are_read: bool = True) -> None:
        super().__init__()
        self.to_phrase, self.steps = GatedUpdate(dim, gates), steps
        self.to_object = GatedUpdate(dim, gates) if objects_are_read or steps > 1 else None

    def forward(self, objects: Tensor, phrases: Tensor, pairs: Tensor) -> tuple[Tensor, Tensor]:
        """New (N, D) objects and (P, D) phrases."""
        for _ in range(self.steps):
            ends = [objects.index_select(0, end) for end in pairs.T]
            if self.to_object is not None:
                gated = [self.to_object.gated(link, ends[link], phrases) for link in (0, 1)]
                means = [mean_by(gated[link], pairs[:, link], len(objects)) for link in (0, 1)]
                objects = self.to_object(objects, means)
            gated = [self.to_phrase.gated(link, phrases, ends[link]) for link in (0, 1)]
            phrases = self.to_phrase(phrases, gated)
        return objects, phrases


class MSDNBranch(Branch):
    def __init__(
        self, region_size: int, dim: int, gates: int, steps: int, outputs: Outputs
    ) -> None:
        super().__init__()
        self.encoder = two_layers(region_size, dim)
        self.passing = GatedMessagePassing(dim, gates, steps, outputs.num_classes is not None)
        self.predictor = ObjectPredictor(dim, outputs)
        self.classifier = Classifier(dim, outputs.width)

    def forward(self, objects: Tensor, regions: Tensor, graph: PairGraph) -> Reasoning:
        phrases = self.encoder(regions.relu()).index_select(0, graph.region_of_pair)
        refined, phrases = self.passing(objects, phrases, graph.pairs)
        logits, deltas = self.predictor(refined.relu(), objects.relu())
        return Reasoning(lambda rows: self.classifier(phrases[rows].relu()), logits, deltas)


@FRAMEWORK_REGISTRY.register()
class MSDN(Framework):
    @configurable
    def __init__(
        self,
        *,
        pair_sampler: PairSampler,
        pooled_size: int,
        norm: str = "",
        dim: int = 1024,
        gates: int = 128,
        steps: int = 1,
    ) -> None:
        super().__init__(pair_sampler=pair_sampler, object_dim=dim)
        self.encoder = two_layers(pooled_size, dim, norm=norm)
        self.dim, self.gates, self.steps = dim, gates, steps

    @staticmethod
    def add_config(cfg: CfgNode) -> None:
        own = cfg.MODEL.ROI_RELATION_HEAD.MSDN = CfgNode()
        own.DIM = 1024
        own.GATES = 128
        own.STEPS = 1

    @classmethod
    def from_config(cls, cfg: CfgNode, pooled_size: int) -> dict[str, Any]:
        return super().from_config(cfg, pooled_size) | settings_of(cfg, "MSDN")

    def build_branch(self, region_shape: tuple[int, int], outputs: Outputs) -> Branch:
        return MSDNBranch(math.prod(region_shape), self.dim, self.gates, self.steps, outputs)
