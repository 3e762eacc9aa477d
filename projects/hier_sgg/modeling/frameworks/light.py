"""A framework built for speed: it pools no regions, and scores only the pairs that look best."""

from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from torch import Tensor, nn
from torch.nn import functional as F

from hier_sgg.errors import at_least_one

from ..classifiers import name_channels
from ..geometry import box_features, intersections, sizes
from ..layers import Classifier, two_layers
from ..losses import global_mean
from ..objects import Objects
from ..pair_graph import PairGraph, Regions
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


class PairRanker(nn.Module):
    """Whether two objects are related, for a few multiplications a pair.

    Each object gets a vector as a subject and one as an object. A pair's logit is their dot
    product, plus how much of each box the other covers, weighed by the two vectors' first entries.

    Args:
        name_channels: if not 0, it reads the objects' `name_vectors` in place of their classes.
    """

    def __init__(self, num_classes: int, name_channels: int = 0, dim: int = 32) -> None:
        super().__init__()
        self.unknown, self.reads_vectors = num_classes, name_channels > 0
        self.embedding = (
            nn.Linear(name_channels, dim, bias=False)
            if name_channels
            else nn.Embedding(num_classes + 1, dim, padding_idx=num_classes)
        )
        nn.init.zeros_(self.embedding.weight)  # So an untrained class is an unknown one.
        self.mlp = nn.Sequential(
            nn.Linear(dim + 6, 2 * dim), nn.ReLU(), nn.Linear(2 * dim, 2 * dim)
        )

    def forward(self, graph: PairGraph) -> tuple[Tensor, ...]:
        """The objects' (N, dim) vectors as subjects and as objects."""
        if self.reads_vectors:
            names = graph.field("name_vectors")
        elif graph.knows_labels:
            names = graph.field("labels")
        else:
            names = torch.full((len(graph.boxes),), self.unknown, device=graph.boxes.device)
        places = box_features(graph.boxes, graph.image_sizes).log1p()
        with full_precision(places.device):
            return self.mlp(torch.cat([self.embedding(names), places], 1)).chunk(2, 1)

    @staticmethod
    def logits(boxes: Tensor, as_subject: Tensor, as_object: Tensor) -> Tensor:
        """(N, N) for subject i and object j of one image."""
        covered = intersections(boxes[:, None], boxes) / sizes(boxes).prod(1, keepdim=True)
        weights = as_subject[:, None, :2] + as_object[:, :2]
        with full_precision(boxes.device):
            products = as_subject[:, 2:] @ as_object[:, 2:].T
        return products + weights[:, :, 0] * covered + weights[:, :, 1] * covered.T


class LightBranch(Branch):
    """What the two objects look like. Their classes and places come from the head's cues."""

    def __init__(self, dim: int, outputs: Outputs) -> None:
        super().__init__()
        self.predictor = ObjectPredictor(dim, outputs)
        self.as_subject, self.as_object = nn.Linear(dim, dim), nn.Linear(dim, dim)
        self.classifier = Classifier(dim, outputs.width)

    def forward(self, objects: Tensor, regions: Tensor, graph: PairGraph) -> Reasoning:
        objects = objects.relu()
        as_subject, as_object = self.as_subject(objects), self.as_object(objects)

        def score_pairs(rows: Tensor) -> Tensor:
            pairs = graph.pairs[rows]
            joint = F.embedding(pairs[:, 0], as_subject) + F.embedding(pairs[:, 1], as_object)
            return self.classifier(joint.relu())

        return Reasoning(score_pairs, *self.predictor(objects, objects))


@FRAMEWORK_REGISTRY.register()
class Light(Framework):
    """
    Args:
        pairs: how many pairs of an image are scored at inference.
    """

    free_settings = ("MODEL.ROI_RELATION_HEAD.LIGHT.PAIRS",)
    is_traceable, pools_regions = True, False

    @configurable
    def __init__(
        self,
        *,
        pair_sampler: PairSampler,
        pooled_size: int,
        num_classes: int,
        name_channels: int = 0,
        dim: int = 64,
        norm: str = "",
        pairs: int = 512,
    ) -> None:
        super().__init__(pair_sampler=pair_sampler, object_dim=dim)
        self.encoder = two_layers(pooled_size, dim, norm=norm)
        self.ranker = PairRanker(num_classes, name_channels)
        self.num_pairs = at_least_one("LIGHT.PAIRS", pairs)

    @staticmethod
    def add_config(cfg: CfgNode) -> None:
        own = cfg.MODEL.ROI_RELATION_HEAD.LIGHT = CfgNode()
        own.DIM = 64
        own.PAIRS = 512  # Scored at inference, out of an image's N × (N - 1).

    @classmethod
    def from_config(cls, cfg: CfgNode, pooled_size: int) -> dict[str, Any]:
        names = {"num_classes": len(cfg.MODEL.DATA.OBJECTS), "name_channels": name_channels(cfg)}
        return super().from_config(cfg, pooled_size) | settings_of(cfg, "LIGHT") | names

    def build_branch(self, region_shape: tuple[int, int], outputs: Outputs) -> Branch:
        return LightBranch(self.object_dim, outputs)

    def regions_of(self, objects: Objects, pairs: Tensor) -> Regions:
        return Regions(pairs, objects.boxes[:0], pairs[:0, 0])

    def propose(
        self, objects: list[Objects], encoded: Tensor, targets: list[PairTargets] | None
    ) -> tuple[PairGraph, dict[str, Tensor]]:
        vectors = self.ranker(PairGraph(objects, []))
        if targets is None:
            (image,) = objects
            pairs = self._best_pairs(image, self.ranker.logits(image.boxes, *vectors))
            return PairGraph(objects, [self.regions_of(image, pairs)]), {}

        graph, _ = super().propose(objects, encoded, targets)
        logits, related = [], []
        by_image = (side.split(graph.object_counts) for side in vectors)
        for image, true_pairs, *sides in zip(objects, targets, *by_image, strict=True):
            is_related = true_pairs.rows.flatten() > 0
            count = len(is_related) * bool(is_related.any())  # Else it has no order to teach.
            logits.append(self.ranker.logits(image.boxes, *sides).flatten()[:count])
            related.append(is_related[:count])
        total = F.binary_cross_entropy_with_logits(
            torch.cat(logits), torch.cat(related).float(), reduction="sum"
        )
        return graph, {"loss_rank": global_mean(total, sum(map(len, logits)))}

    def _best_pairs(self, objects: Objects, logits: Tensor) -> Tensor:
        """(P, 2) by subject score × object score × the chance of being related."""
        pairs = self.pair_sampler(objects, None)
        scores = objects.scores[:, None] * objects.scores * logits.sigmoid()
        best = scores[pairs[:, 0], pairs[:, 1]].argsort(descending=True)
        return pairs[best[: self.num_pairs]]
