"""F-Net's attention between objects, and the duplicate removal that is built on it."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hier_sgg.errors import one_of

from ..geometry import areas, centres, intersections, sizes
from ..layers import Classifier, Linear, softmax_over_others
from ..losses import global_mean
from ..pair_graph import PairGraph
from ..precision import full_precision


def relative_geometry(boxes: Tensor) -> Tensor:
    """(N, N, 4) logs of |Δx|/w, |Δy|/h and the ratios of widths and heights; log 0 counts as 0."""
    centre, size = centres(boxes), sizes(boxes)
    ratios = torch.cat([(centre[:, None] - centre).abs() / size[:, None], size[:, None] / size], 2)
    return ratios.masked_fill(ratios == 0, 1).log()


class Sinusoids(nn.Module):
    """From (..., 4) numbers to their (..., dim) sines and cosines at dim / 8 frequencies."""

    frequencies: Tensor

    def __init__(self, dim: int) -> None:
        super().__init__()
        frequencies = 100 / 1000 ** (torch.arange(dim // 8) * 8 / dim)
        self.register_buffer("frequencies", frequencies, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        angles = (x[..., None] * self.frequencies).flatten(-2)
        return torch.cat([angles.sin(), angles.cos()], -1)


class ObjectAttention(nn.Module):
    """Each object gathers from the others in its image, weighted by appearance and geometry."""

    def __init__(self, dim: int, key_dim: int, geometry: str) -> None:
        super().__init__()
        self.key, self.query = Linear(dim, key_dim), Linear(dim, key_dim, bias=False)
        self.value = Linear(dim, dim)
        if one_of("FNET.GEOMETRY", geometry, ("sinusoid", "mlp")) == "mlp":
            layers = [nn.Linear(4, key_dim), nn.ReLU(), nn.Linear(key_dim, 1)]
        else:
            layers = [Sinusoids(key_dim), nn.Linear(key_dim // 8 * 8, 1)]
        nn.init.ones_(layers[-1].bias)  # type: ignore[arg-type]  # The last ReLU starts open.
        self.geometry = nn.Sequential(*layers, nn.ReLU())

    def forward(self, x: Tensor, graph: PairGraph) -> Tensor:
        """(N, dim) to (N, dim)."""
        x = x.relu()
        inputs = self.key(x), self.query(x), self.value(x), graph.boxes
        images = zip(*(part.split(graph.object_counts) for part in inputs), strict=True)
        return torch.cat([self._attend(*image) for image in images])

    def _attend(self, key: Tensor, query: Tensor, value: Tensor, boxes: Tensor) -> Tensor:
        with full_precision(boxes.device):
            logits = key.float() @ query.float().T / math.sqrt(key.shape[1])
            appearance = softmax_over_others(logits)
            weights = appearance * self.geometry(relative_geometry(boxes)).squeeze(2)
            return weights @ value.float() / (weights.sum(1, keepdim=True) + 1e-10)


class DuplicateRemoval(nn.Module):
    """Learns which proposal of an object is the one to keep."""

    def __init__(self, dim: int, geometry: str, num_ranks: int = 256) -> None:
        super().__init__()
        self.project, self.rank = Linear(dim, dim // 2), nn.Embedding(num_ranks, dim // 2)
        self.attention = ObjectAttention(dim // 2, max(dim // 4, 8), geometry)
        self.keep = Classifier(dim // 2, 1)

    def forward(
        self, objects: Tensor, logits: Tensor, graph: PairGraph
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """(N,) factors for the scores, and the loss, from (N, dim) features and class logits."""
        probabilities = logits.detach().softmax(1)
        labels = graph.labels_from(logits, self.training)
        scores = probabilities.gather(1, labels[:, None]).squeeze(1)
        ranks = [
            image.argsort(descending=True, stable=True).argsort()
            for image in scores.split(graph.object_counts)
        ]
        rank = self.rank(torch.cat(ranks).clamp(max=self.rank.num_embeddings - 1))
        x = self.attention(self.project(objects.relu()) + rank, graph)
        keep = self.keep(x.relu()).squeeze(1).sigmoid()
        if not self.training:
            return keep, {}
        matched = graph.field("gt_index") >= 0
        with full_precision(keep.device):
            kept, is_best = (scores * keep)[matched], _best_samples(graph)[matched]
            total = F.binary_cross_entropy(kept.nan_to_num(), is_best, reduction="sum")
        return keep, {"loss_duplicate": global_mean(total, len(kept))}


def _best_samples(graph: PairGraph) -> Tensor:
    """(N,) 1 for the sample of highest IoU among those that stand for one annotated box."""
    truth = graph.field("gt_boxes")
    overlap = intersections(graph.boxes, truth)
    ious = overlap / (areas(graph.boxes) + areas(truth) - overlap)
    best = []
    for image, iou in zip(graph.objects, ious.split(graph.object_counts), strict=True):
        assert image.gt_index is not None
        rank = iou.argsort(descending=True, stable=True).argsort()
        rivals = image.gt_index[:, None] == image.gt_index
        best.append(~(rivals & (rank < rank[:, None])).any(1))
    return torch.cat(best).float()
