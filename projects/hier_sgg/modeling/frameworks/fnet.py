"""Factorizable Net (Li et al., 2018), as its released code has it."""

import math
from collections.abc import Callable
from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from torch import Tensor, nn

from ..layers import Classifier, Linear, two_layers
from ..objects import Objects
from ..pair_graph import PairGraph, Regions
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
from .object_attention import DuplicateRemoval, ObjectAttention
from .subgraphs import subgraphs

_CHUNK_VALUES = {"cpu": 2**21}  # Of pairs' maps at a time; elsewhere, 2**28.


class SpatialMessagePassing(nn.Module):
    """SMP: objects and the pixels of their subgraphs attend to each other.

    Keys have no bias, which would cancel in the softmax.
    """

    def __init__(self, dim: int, attention: ObjectAttention | None = None) -> None:
        super().__init__()
        self.object_query, self.region_key = Linear(dim, dim // 2), Linear(dim, dim // 2, False)
        self.region_query, self.object_key = Linear(dim, dim // 2), Linear(dim, dim // 2, False)
        self.to_object, self.to_region = Linear(dim, dim), Linear(dim, dim)
        self.attention, self.scale = attention, 1 / math.sqrt(dim // 2)

    def forward(self, objects: Tensor, regions: Tensor, graph: PairGraph) -> tuple[Tensor, Tensor]:
        """New (N, D) objects and (M, L, D) regions. Both directions read the old ones."""
        o, r = objects.relu(), regions.relu()
        of_objects = objects, self.object_query(o) * self.scale, self.object_key(o) * self.scale
        of_regions = regions, self.region_query(r), self.region_key(r)
        images = zip(
            [image.members for image in graph.regions],
            *(x.split(graph.object_counts) for x in of_objects),
            *(x.split(graph.region_counts) for x in of_regions),
            strict=True,
        )
        for_objects, for_regions = zip(*(self._gather(*image) for image in images), strict=True)
        new_objects = objects + self.to_object(torch.cat(for_objects).relu())
        if self.attention is not None:
            new_objects = new_objects + self.attention(objects, graph)
        return new_objects, regions + self.to_region(torch.cat(for_regions).relu_())

    @staticmethod
    def _gather(members: Tensor, *features: Tensor) -> tuple[Tensor, Tensor]:
        """One image's messages, by dense attention masked with the (M, N) `members`."""
        objects, object_query, object_key, regions, region_query, region_key = features
        mask = members.to(object_query.dtype).log()[:, None]  # (M, 1, N) of 0 and -inf
        # An object has one softmax over all pixels of all its subgraphs.
        # It runs along the last dimension, where a GPU is many times faster at it.
        logits = (object_query @ region_key.flatten(0, 1).T).unflatten(1, regions.shape[:2])
        alpha = (logits + mask.permute(2, 0, 1)).flatten(1).softmax(1)
        # A pixel has a softmax over its subgraph's objects.
        beta = (region_query @ object_key.T + mask).softmax(2)
        return alpha @ regions.flatten(0, 1), beta @ objects


class RelationInference(nn.Module):
    """SRI: a pair's predicate, from its subgraph's map with its two objects added to each pixel."""

    def __init__(self, pixels: int, dim: int, num_outputs: int, bottleneck: bool) -> None:
        super().__init__()
        self.subject, self.object, self.region = (Linear(dim, dim // 2) for _ in range(3))
        self.bottleneck = Linear(dim // 2, dim // 4) if bottleneck else None
        self.hidden = Linear(pixels * (dim // 4 if bottleneck else dim // 2), dim)
        self.classifier = Classifier(dim, num_outputs)

    def forward(
        self, objects: Tensor, regions: Tensor, graph: PairGraph
    ) -> Callable[[Tensor], Tensor]:
        """Project each object and region once, and return the function that scores pairs."""
        as_subject, as_object = self.subject(objects.relu()), self.object(objects.relu())
        maps = self.region(regions.relu())

        def flat_maps(rows: Tensor) -> Tensor:
            """(rows, hidden inputs), before their last ReLU."""
            subjects, targets = graph.pairs[rows].T
            ends = as_subject.index_select(0, subjects) + as_object.index_select(0, targets)
            x = maps.index_select(0, graph.region_of_pair[rows]).add_(ends[:, None])
            return (x if self.bottleneck is None else self.bottleneck(x.relu_())).flatten(1)

        def score_at_once(rows: Tensor) -> Tensor:
            return self.classifier(self.hidden(flat_maps(rows).relu()).relu_())

        if torch.is_grad_enabled():
            return score_at_once

        # A pair's map is 50 kB at full size. On a CPU, a few at a time stay in the cache, and one
        # buffer collects enough of them for the hidden layer's large weights to be worth reading.
        few = _CHUNK_VALUES.get(maps.device.type, 2**28) // (maps.shape[1] * maps.shape[2]) + 1
        many = min(8 * few if maps.is_cpu else few, max(len(graph.pairs), 1))
        buffer = maps.new_empty(many, self.hidden.in_features)

        def score_in_chunks(rows: Tensor) -> Tensor:
            logits = []
            for chunk in rows.split(many):
                inputs = buffer[: len(chunk)]
                for part, out in zip(chunk.split(few), inputs.split(few), strict=True):
                    torch.clamp_min(flat_maps(part), 0, out=out)
                logits.append(self.classifier(self.hidden(inputs).relu_()))
            return torch.cat(logits)

        return score_in_chunks


class FNetBranch(Branch):
    def __init__(
        self,
        blocks: list[SpatialMessagePassing],
        inference: RelationInference,
        predictor: ObjectPredictor,
        duplicates: DuplicateRemoval | None,
    ) -> None:
        super().__init__()
        self.blocks, self.inference = nn.ModuleList(blocks), inference
        self.predictor, self.duplicates = predictor, duplicates

    def forward(self, objects: Tensor, regions: Tensor, graph: PairGraph) -> Reasoning:
        refined = objects
        for block in self.blocks:
            refined, regions = block(refined, regions, graph)
        logits, deltas = self.predictor(refined.relu(), objects.relu())
        rescoring, losses = None, {}
        if self.duplicates is not None and graph.are_proposals:
            rescoring, losses = self.duplicates(refined, logits, graph)
        return Reasoning(self.inference(refined, regions, graph), logits, deltas, rescoring, losses)


@FRAMEWORK_REGISTRY.register()
class FNet(Framework):
    """Pairs share subgraph maps, which exchange messages with the objects."""

    @configurable
    def __init__(
        self,
        *,
        pair_sampler: PairSampler,
        pooled_size: int,
        dim: int = 512,
        norm: str = "",
        blocks: int = 1,
        subgraph_iou: float = 0.5,
        bottleneck: bool = True,
        object_attention: bool = False,
        geometry: str = "sinusoid",
        duplicate_removal: bool = False,
    ) -> None:
        super().__init__(pair_sampler=pair_sampler, object_dim=dim)
        self.encoder = two_layers(pooled_size, dim, norm=norm)
        self.dim, self.blocks, self.subgraph_iou = dim, blocks, subgraph_iou
        self.bottleneck, self.object_attention = bottleneck, object_attention
        self.geometry, self.duplicate_removal = geometry, duplicate_removal

    @staticmethod
    def add_config(cfg: CfgNode) -> None:
        own = cfg.MODEL.ROI_RELATION_HEAD.FNET = CfgNode()
        own.BLOCKS = 1  # Of spatial-weighted message passing.
        own.SUBGRAPH_IOU = 0.5
        own.BOTTLENECK = True
        own.OBJECT_ATTENTION = False
        own.GEOMETRY = "sinusoid"  # How attention weighs geometry: sinusoid or mlp.
        own.DUPLICATE_REMOVAL = False

    @classmethod
    def from_config(cls, cfg: CfgNode, pooled_size: int) -> dict[str, Any]:
        own = settings_of(cfg, "FNET") | {"dim": cfg.MODEL.ROI_RELATION_HEAD.CHANNELS}
        return super().from_config(cfg, pooled_size) | own

    def regions_of(self, objects: Objects, pairs: Tensor) -> Regions:
        return subgraphs(objects.boxes, objects.scores, pairs, self.subgraph_iou)

    def build_branch(self, region_shape: tuple[int, int], outputs: Outputs) -> Branch:
        dim, blocks = self.dim, []
        for _ in range(self.blocks):
            attention = (
                ObjectAttention(dim, dim // 2, self.geometry) if self.object_attention else None
            )
            blocks.append(SpatialMessagePassing(dim, attention))
        rescores = self.duplicate_removal and outputs.refines_proposals
        return FNetBranch(
            blocks,
            RelationInference(region_shape[0], dim, outputs.width, self.bottleneck),
            ObjectPredictor(dim, outputs),
            DuplicateRemoval(dim, self.geometry) if rescores else None,
        )
