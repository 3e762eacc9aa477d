"""Objects' names as vectors, for a model that takes any words."""

from dataclasses import replace
from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from torch import Tensor, nn

from ..objects import Objects
from ..pair_graph import PairGraph
from ..precision import full_precision
from ..word_vectors import WordVectors


class NameVectors(nn.Module):
    """Fills in `Objects.name_vectors`. In a batch, the images with a photo come first.

    Args:
        word_vectors: for the model's C classes.
        object_rate, photo_rate: how often training hides one object's name, and all of a photo's.
    """

    @configurable
    def __init__(
        self, *, word_vectors: WordVectors, object_rate: float = 0.0, photo_rate: float = 0.0
    ) -> None:
        super().__init__()
        self.word_vectors, self.object_rate, self.photo_rate = word_vectors, object_rate, photo_rate

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        head = cfg.MODEL.ROI_RELATION_HEAD
        return {
            "word_vectors": WordVectors(cfg, cfg.MODEL.DATA.OBJECTS),
            "object_rate": head.CUES.UNKNOWN_RATE,
            "photo_rate": head.TEXT.UNNAMED_RATE,
        }

    def forward(self, objects: list[Objects], num_photos: int) -> list[Objects]:
        """With the vectors of the names that they have, and zeros for the rest."""
        table, counts = self.word_vectors.own(), [len(image) for image in objects]
        unknown = len(table)
        labels = torch.cat([_labels(image, unknown) for image in objects])
        if self.training:
            is_hidden = torch.rand(len(objects)) < self.photo_rate
            is_hidden[num_photos:] = False
            is_hidden = is_hidden.repeat_interleave(torch.tensor(counts))
            is_hidden |= torch.rand(len(labels)) < self.object_rate
            labels = labels.masked_fill(is_hidden.to(labels.device), unknown)
        vectors = table[labels.clamp(max=unknown - 1)] * (labels < unknown)[:, None]
        if names := [name for image in objects for name in image.names]:
            rows = [row for row in (labels == unknown).nonzero()[:, 0].tolist() if names[row]]
            vectors[rows] = self.word_vectors.others([names[row] for row in rows])
        return _with_vectors(objects, vectors)

    def guessed(self, graph: PairGraph, class_logits: Tensor, num_photos: int) -> PairGraph:
        """An unnamed object in a photo gets the mean of the classes' vectors, by their chances.

        What layouts taught about names so holds for boxes without one too.

        Args:
            class_logits: (N, C).
        """
        vectors = graph.field("name_vectors")
        seen = sum(graph.object_counts[:num_photos])
        with full_precision(vectors.device):
            guesses = class_logits[:seen].detach().softmax(1) @ self.word_vectors.own()
        vectors[:seen] += guesses * ~vectors[:seen].any(1, keepdim=True)
        return replace(graph, objects=_with_vectors(graph.objects, vectors))


def _labels(image: Objects, unknown: int) -> Tensor:
    if image.labels is None:
        return torch.full_like(image.scores, unknown, dtype=torch.int64)
    return image.labels


def _with_vectors(objects: list[Objects], vectors: Tensor) -> list[Objects]:
    if len(objects) == 1:  # An exported graph must not learn the number of objects.
        return [replace(objects[0], name_vectors=vectors)]
    parts = vectors.split([len(image) for image in objects])
    return [replace(x, name_vectors=part) for x, part in zip(objects, parts, strict=True)]
