"""What Neural Motifs and the Transformer share, layer for layer as in Scene-Graph-Benchmark.

    objects ─> object context ─> classes ─> edge context ─> pairs, which gate their union features

The two differ in the layers that give context, and in how the classes are read from it.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from detectron2.config import CfgNode, configurable
from torch import Tensor, nn
from torch.nn import functional as F

from hier_sgg.errors import InputError, some_of
from hier_sgg.hierarchy.word2vec import read_vectors

from ..geometry import areas, centres, pairwise_ious, sizes
from ..layers import Classifier, Linear, two_layers
from ..objects import Objects
from ..pair_graph import PairGraph
from ..pairs import PairSampler, PairTargets
from .base import Branch, Framework, Outputs, Reasoning, settings_of
from .first_guess import FirstGuess
from .sequences import Sequences
from .union_features import UnionFeatures

logger = logging.getLogger(__name__)

POSITION_DIM = 128


@dataclass(frozen=True)
class Widths:
    """
    Attributes:
        features: of an object's and a pair's pixels, after their two linear layers.
        context: of what the other objects say about one.
        embedding: of a class's vector.
    """

    features: int = 4096
    context: int = 512
    embedding: int = 200

    @property
    def object_input(self) -> int:
        return self.features + self.embedding + POSITION_DIM

    @property
    def edge_input(self) -> int:
        return self.embedding + self.features + self.context


def box_shares(boxes: Tensor, image_sizes: Tensor) -> Tensor:
    """(N, 9) each box's sides, centre, corners and area, as shares of its image's (N, 2) size."""
    lengths = torch.cat([sizes(boxes), centres(boxes), boxes], 1) / image_sizes.repeat(1, 4)
    return torch.cat([lengths, (areas(boxes) / image_sizes.prod(1))[:, None]], 1)


def distinct_labels(boxes: Tensor, chances: Tensor, threshold: float) -> Tensor:
    """(N,) classes from (N, C) `chances`, such that boxes which overlap take different ones.

    The surest box chooses first. A box whose IoU with it reaches `threshold` must take another
    class, unless it has none left. No box is dropped.
    """
    are_rivals = (pairwise_ious(boxes, boxes) >= threshold).cpu().numpy()
    remaining, labels = chances.cpu().numpy().copy(), np.zeros(len(boxes), np.int64)
    for _ in range(len(boxes)):
        box, label = np.unravel_index(remaining.argmax(), remaining.shape)
        labels[box] = label
        remaining[are_rivals[box], label] -= 1
        remaining[box] = -np.inf
    return torch.from_numpy(labels).to(boxes.device)


def xavier(layer: nn.Linear) -> nn.Linear:
    nn.init.xavier_normal_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class StackedBranch(Branch):
    """A subclass sets the three attributes below, and gives `classify`.

    Args:
        nms_thresh: for `distinct_labels`, among detections that the branch classifies.

    Attributes:
        position: from (N, 9) `box_shares` to (N, POSITION_DIM).
        object_context, edge_context: called with (N, `Widths.…_input`) and the `Sequences`.
        trains_on_truth: whether in training the edge context reads the annotated classes, and
            not the branch's own.
    """

    position: nn.Module
    object_context: nn.Module
    edge_context: nn.Module
    trains_on_truth: bool

    def __init__(
        self,
        region_shape: tuple[int, int],
        outputs: Outputs,
        *,
        widths: Widths,
        num_classes: int,
        nms_thresh: float,
    ) -> None:
        super().__init__()
        self.nms_thresh = nms_thresh
        self.guess_vectors = nn.Embedding(num_classes + 1, widths.embedding)
        self.label_vectors = nn.Embedding(num_classes + 1, widths.embedding)
        self.roles = Linear(widths.context, 2 * widths.context)  # As subject, and as object.
        nn.init.normal_(self.roles.weight, std=10 / widths.context**0.5)
        nn.init.zeros_(self.roles.bias)
        self.gate = xavier(Linear(2 * widths.context, widths.features))
        self.unions = UnionFeatures(region_shape, widths.features)
        self.classifier = xavier(Classifier(widths.features, outputs.width))

    def classify(
        self, inputs: Tensor, context: Tensor, graph: PairGraph, sequences: Sequences
    ) -> tuple[Tensor | None, Tensor | None]:
        """What an `ObjectPredictor` gives, from the object context and what went into it."""
        raise NotImplementedError

    def score(self, ends: Tensor, unions: Tensor) -> Tensor:
        """(P, W) from the pairs' two contexts side by side, and their union features."""
        return self.classifier(self.gate(ends) * unions)

    def forward(self, objects: Tensor, regions: Tensor, graph: PairGraph) -> Reasoning:
        objects, guess = objects.relu(), graph.class_probabilities
        assert guess is not None
        sequences = Sequences(graph, right_to_left=True)
        position = self.position(box_shares(graph.boxes, graph.image_sizes))
        inputs = torch.cat([objects, guess @ self.guess_vectors.weight, position], 1)
        context = self.object_context(inputs, sequences)
        logits, deltas = self.classify(inputs, context, graph, sequences)

        labels = self._labels(guess if logits is None else logits.detach(), graph)
        edge_inputs = torch.cat([self.label_vectors(labels), objects, context], 1)
        as_subject, as_object = self.roles(self.edge_context(edge_inputs, sequences)).chunk(2, 1)

        def score_pairs(rows: Tensor) -> Tensor:
            subjects, targets = graph.pairs[rows].T
            ends = [as_subject.index_select(0, subjects), as_object.index_select(0, targets)]
            return self.score(torch.cat(ends, 1), self.unions(regions, graph, rows))

        return Reasoning(score_pairs, logits, deltas, labels=labels)

    def _labels(self, logits: Tensor, graph: PairGraph) -> Tensor:
        # Given boxes are all different objects, and proposals are suppressed once refined.
        are_detections = not (graph.objects[0].are_given or graph.are_proposals)
        if self.training or graph.knows_labels or not are_detections or self.nms_thresh >= 1:
            return graph.labels_from(logits, self.training and self.trains_on_truth)
        images = zip(graph.objects, logits.softmax(1).split(graph.object_counts), strict=True)
        return torch.cat(
            [distinct_labels(x.boxes, chances[:, :-1], self.nms_thresh) for x, chances in images]
        )


class StackedContext(Framework):
    """A subclass names its config `section` and its `branch`, and adds that one's settings.

    Args:
        relabels: as `Framework.relabels`.
        vectors: a GloVe or word2vec file that the classes' vectors start from.
        branch_settings: further keyword arguments of the branch.
    """

    free_settings = ("MODEL.ROI_RELATION_HEAD.CLASS_VECTORS",)
    section: str
    branch: type[StackedBranch]

    @configurable
    def __init__(
        self,
        *,
        pair_sampler: PairSampler,
        pooled_size: int,
        classes: Sequence[str],
        widths: Widths,
        norm: str = "",
        relabels: bool = False,
        vectors: str = "",
        **branch_settings: Any,
    ) -> None:
        super().__init__(pair_sampler=pair_sampler, object_dim=widths.features)
        self.encoder = two_layers(pooled_size, widths.features, norm=norm)
        self.first_guess = FirstGuess(widths.features, len(classes))
        self.classes, self.widths, self.relabels, self.vectors = classes, widths, relabels, vectors
        self.branch_settings = branch_settings

    @classmethod
    def add_section(cls, cfg: CfgNode) -> CfgNode:
        """Add the settings that every subclass has, and return their section."""
        own = cfg.MODEL.ROI_RELATION_HEAD[cls.section] = CfgNode()
        own.FC_DIM, own.DIM, own.EMBED_DIM = Widths.features, Widths.context, Widths.embedding
        own.RELABEL = True  # In SGDet, classify the detections anew.
        return own

    @classmethod
    def from_config(cls, cfg: CfgNode, pooled_size: int) -> dict[str, Any]:
        head, own = cfg.MODEL.ROI_RELATION_HEAD, settings_of(cfg, cls.section)
        derived = {
            "widths": Widths(*map(own.pop, ("fc_dim", "dim", "embed_dim"))),
            "relabels": own.pop("relabel") and head.TASK == "sgdet",
            "classes": tuple(cfg.MODEL.DATA.OBJECTS),
            "vectors": head.CLASS_VECTORS,
            "nms_thresh": head.OBJECT_NMS_THRESH,
        }
        return super().from_config(cfg, pooled_size) | own | derived

    def build_branch(self, region_shape: tuple[int, int], outputs: Outputs) -> Branch:
        shared: dict[str, Any] = {"widths": self.widths, "num_classes": len(self.classes)}
        return self.branch(region_shape, outputs, **shared, **self.branch_settings)

    @torch.no_grad()
    def start_branches(self, branches: Sequence[Branch]) -> None:
        """A class starts from the vector of its name, or else of its longest word."""
        if not self.vectors:
            return
        spellings = [(name, max(name.split(), key=len)) for name in map(str.lower, self.classes)]
        known = read_vectors(self.vectors, {word for words in spellings for word in words})
        if widths := {len(vector) for vector in known.values()} - {self.widths.embedding}:
            raise InputError(
                f"{self.vectors} has vectors of {widths.pop()} channels, "
                f"and {self.section}.EMBED_DIM is {self.widths.embedding}"
            )
        tables = [x for branch in branches for x in branch.modules() if isinstance(x, nn.Embedding)]
        lacking = []
        for row, (name, word) in enumerate(spellings):
            if (vector := known.get(name, known.get(word))) is None:
                lacking.append(repr(name))
                continue
            for table in tables:
                table.weight[row] = torch.tensor(vector)
        if lacking:
            logger.warning(f"Not in {self.vectors}, so starting at random: {some_of(lacking)}")

    def propose(
        self, objects: list[Objects], encoded: Tensor, targets: list[PairTargets] | None
    ) -> tuple[PairGraph, dict[str, Tensor]]:
        graph, _ = super().propose(objects, encoded, targets)
        # It stands in for a frozen detector's classifier, so it must not shape the features.
        guess, losses = self.first_guess(encoded.detach(), objects)
        if self.relabels and graph.knows_labels and (self.training or not objects[0].are_given):
            background = F.one_hot(torch.tensor(len(self.classes))).to(guess)
            guess = background.lerp(guess, graph.field("scores")[:, None].to(guess))
            graph = replace(graph, objects=[replace(image, labels=None) for image in objects])
        return replace(graph, class_probabilities=guess), losses
