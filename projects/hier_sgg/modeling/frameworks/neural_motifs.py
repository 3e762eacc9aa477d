"""Neural Motifs (Zellers et al., 2018), as Scene-Graph-Benchmark's MotifPredictor has it."""

from typing import Any

import torch
from detectron2.config import CfgNode
from torch import Tensor, nn
from torch.nn import functional as F

from ..layers import Linear
from ..pair_graph import PairGraph
from ..precision import full_precision
from .base import FRAMEWORK_REGISTRY, ObjectPredictor, Outputs
from .sequences import LSTMContext, Sequences
from .stacked import POSITION_DIM, StackedBranch, StackedContext, Widths
from .union_features import slow_batch_norm


class ClassDecoder(nn.Module):
    """A highway LSTM that names the objects in turn, and is told the class of the one before.

    That class is the known one, else the annotated one in training, else its own best.
    """

    def __init__(self, in_dim: int, widths: Widths, dropout: float, outputs: Outputs) -> None:
        super().__init__()
        assert outputs.num_classes is not None
        dim, self.dropout = widths.context, dropout
        self.start = nn.Parameter(torch.randn(widths.embedding))  # The class before the first.
        self.label_vectors = nn.Embedding(outputs.num_classes + 1, widths.embedding)
        # Each gives the input, forget, cell, output and highway gates; the first also the bypass.
        self.from_input = Linear(in_dim + widths.embedding, 6 * dim)
        self.from_state = nn.Linear(dim, 5 * dim)
        for layer in self.from_input, self.from_state:
            nn.init.zeros_(layer.bias)
        self.predictor = ObjectPredictor(dim, outputs)

    def forward(
        self, x: Tensor, graph: PairGraph, sequences: Sequences
    ) -> tuple[Tensor | None, Tensor | None]:
        """What its `ObjectPredictor` gives, from (N, in_dim) features."""
        # The features' share of the gates, which is most of the work, needs no loop.
        for_features, for_label = self.from_input.weight.split([x.shape[1], len(self.start)], 1)
        projected = sequences.pad(F.linear(x, for_features, self.from_input.bias).float())
        told, classifier = sequences.pad(self._told(graph)), self.predictor.classes
        assert classifier is not None
        state = memory = projected.new_zeros(projected.shape[1], self.from_state.in_features)
        kept = F.dropout(torch.ones_like(state), self.dropout, self.training)  # For all steps.
        previous, states = told.new_full(told.shape[1:], -1), []  # The last row is the start's.
        with full_precision(x.device):
            by_label = F.linear(torch.cat([self.label_vectors.weight, self.start[None]]), for_label)
            for step, labels in zip(projected, told, strict=True):
                state, memory = self._step(step + by_label[previous], state, memory)
                states.append(state := state * kept)
                best = classifier(state.detach())[:, :-1].argmax(1)
                previous = labels.where(labels >= 0, best)
        decoded = sequences.unpad(torch.stack(states))
        return self.predictor(decoded, decoded)

    def _told(self, graph: PairGraph) -> Tensor:
        """(N,) the class to pass on from each object, or -1 for the decoder's own."""
        if graph.knows_labels:
            return graph.field("labels")
        if self.training:
            return graph.field("gt_labels").masked_fill(graph.field("gt_index") < 0, -1)
        return torch.full_like(graph.boxes[:, 0], -1, dtype=torch.int64)

    def _step(self, projected: Tensor, state: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        gates, bypass = projected.split(self.from_state.out_features, 1)
        admit, forget, cell, emit, highway = (gates + self.from_state(state)).chunk(5, 1)
        memory = admit.sigmoid() * cell.tanh() + forget.sigmoid() * memory
        return bypass.lerp(emit.sigmoid() * memory.tanh(), highway.sigmoid()), memory


class NeuralMotifsBranch(StackedBranch):
    trains_on_truth = True

    def __init__(
        self,
        region_shape: tuple[int, int],
        outputs: Outputs,
        *,
        widths: Widths,
        object_layers: int = 1,
        edge_layers: int = 1,
        dropout: float = 0.2,
        **shared: Any,
    ) -> None:
        super().__init__(region_shape, outputs, widths=widths, **shared)
        self.position = nn.Sequential(
            Linear(9, 32), slow_batch_norm(32, 0.001), Linear(32, POSITION_DIM), nn.ReLU()
        )
        dim = widths.context
        self.object_context = LSTMContext(widths.object_input, dim, object_layers, dropout)
        self.edge_context = LSTMContext(widths.edge_input, dim, edge_layers, dropout)
        self.decoder = None
        if outputs.num_classes:
            self.decoder = ClassDecoder(widths.object_input + dim, widths, dropout, outputs)

    def classify(
        self, inputs: Tensor, context: Tensor, graph: PairGraph, sequences: Sequences
    ) -> tuple[Tensor | None, Tensor | None]:
        if self.decoder is None:
            return None, None
        return self.decoder(torch.cat([inputs, context], 1), graph, sequences)


@FRAMEWORK_REGISTRY.register()
class NeuralMotifs(StackedContext):
    section, branch = "NEURAL_MOTIFS", NeuralMotifsBranch

    @staticmethod
    def add_config(cfg: CfgNode) -> None:
        own = NeuralMotifs.add_section(cfg)
        own.OBJECT_LAYERS = 1
        own.EDGE_LAYERS = 1
        own.DROPOUT = 0.2  # Of the decoder's state, and between the layers of an LSTM.
