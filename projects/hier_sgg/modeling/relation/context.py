"""Category context: a Hierarchical Relation Network over each image's objects."""

from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from hier_sgg.errors import one_of
from hier_sgg.reasoning import (
    Conceptualizer,
    GivenCategorizer,
    KMeansCategorizer,
    RelationNetwork,
    SoftCategorizer,
)

from ..frameworks.first_guess import FirstGuess
from ..layers import Linear
from ..objects import Objects
from ..pair_graph import PairGraph


class CategoryContext(nn.Module):
    """Pools objects into m categories, relates the m² pairs, and gives the result to the members.

    Args:
        kind: "rn" relates all N² pairs of objects instead. "supervised" takes the classes as
            categories, and "kmeans" and "soft" form `categories` of them in each image.
        labels, geometry: whether an object's class, where it is known, and its box are read.
        trains_on_labels: whether training knows the classes. If not, they add nothing later.
    """

    @configurable
    def __init__(
        self,
        kind: str,
        object_dim: int,
        num_classes: int,
        *,
        channels: int = 64,
        categories: int = 8,
        labels: bool = False,
        geometry: bool = False,
        trains_on_labels: bool = True,
    ) -> None:
        super().__init__()
        one_of("CONTEXT.KIND", kind, ("none", "rn", "supervised", "kmeans", "soft"))
        self.from_features = Linear(object_dim, channels)
        self.embedding = nn.Embedding(num_classes + 1, channels, num_classes) if labels else None
        if self.embedding is not None and not trains_on_labels:
            self.embedding.requires_grad_(False).weight.zero_()
        self.from_box = Linear(4, channels) if geometry else None
        self.first_guess: FirstGuess | None = None
        self.categorizer: nn.Module | None = None
        if kind == "supervised":
            self.first_guess = FirstGuess(object_dim, num_classes, "loss_category")
            self.categorizer = GivenCategorizer(num_classes + 1)
        elif kind == "kmeans":
            self.categorizer = KMeansCategorizer(categories)
        elif kind == "soft":
            self.categorizer = SoftCategorizer(channels, categories)
        self.conceptualizer = Conceptualizer(mean=True)
        self.relate = RelationNetwork(channels, channels)
        self.to_objects = Linear(channels, object_dim)

    @classmethod
    def from_config(cls, cfg: CfgNode, object_dim: int, trains_on_labels: bool) -> dict[str, Any]:
        head = cfg.MODEL.ROI_RELATION_HEAD
        return {
            "kind": head.CONTEXT.KIND,
            "object_dim": object_dim,
            "num_classes": len(cfg.MODEL.DATA.OBJECTS),
            "channels": head.CONTEXT.CHANNELS,
            "categories": head.CONTEXT.CATEGORIES,
            "labels": head.CUES.LABELS,
            "geometry": head.CUES.GEOMETRY,
            "trains_on_labels": trains_on_labels,
        }

    def forward(
        self, encoded: Tensor, objects: list[Objects]
    ) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        """The (N, object_dim) objects with context added, the (N, channels) context, any loss."""
        graph = PairGraph(objects, [])
        losses: dict[str, Tensor] = {}
        x = self.from_features(encoded.relu()).float()
        if self.embedding is not None and graph.knows_labels:
            x = x + self.embedding(graph.field("labels"))
        if self.from_box is not None:
            x = x + self.from_box(4 * graph.boxes / graph.image_sizes.repeat(1, 2) - 2)

        def padded(rows: Tensor) -> Tensor:
            return pad_sequence(list(rows.split(graph.object_counts)), batch_first=True)

        elements = sorted_by = padded(x)
        present = mask = padded(torch.ones(len(x), dtype=torch.bool, device=x.device))
        if self.first_guess is not None:
            classes, losses = self.first_guess(encoded, objects)
            sorted_by = padded(classes.argmax(1))
        if self.categorizer is not None:
            assignment = self.categorizer(sorted_by, mask)  # (B, n, m)
            elements, present = self.conceptualizer(elements, assignment), assignment.any(1)
        sums = self.relate(elements, present).per_element
        means = sums / present.sum(1).clamp(min=1)[:, None, None]
        context = (means if self.categorizer is None else assignment @ means)[mask]
        return encoded + self.to_objects(context), context, losses
