"""Scene-Graph-Benchmark's TransformerPredictor: Neural Motifs with attention for its LSTMs."""

from typing import Any

import torch
from detectron2.config import CfgNode
from torch import Tensor, nn

from hier_sgg.errors import InputError

from ..layers import Classifier, Linear
from ..pair_graph import PairGraph
from ..precision import full_precision
from .base import FRAMEWORK_REGISTRY, ObjectPredictor, Outputs
from .sequences import Sequences
from .stacked import POSITION_DIM, StackedBranch, StackedContext, Widths, xavier


class AttentionContext(nn.Module):
    """A linear layer, then a Transformer encoder over each image's objects."""

    def __init__(
        self, in_dim: int, dim: int, layers: int, heads: int, inner_dim: int, dropout: float
    ) -> None:
        super().__init__()
        if heads < 1 or dim % heads:
            raise InputError(f"TRANSFORMER.DIM, {dim}, must be a multiple of its {heads} HEADS")
        self.project, self.layers = Linear(in_dim, dim), nn.ModuleList()
        for _ in range(layers):
            layer = nn.TransformerEncoderLayer(dim, heads, inner_dim, dropout)
            layer.dropout.p = 0.0  # The published layer has none within its feed-forward part.
            nn.init.normal_(layer.self_attn.in_proj_weight, std=(2 / (dim + dim / heads)) ** 0.5)
            nn.init.xavier_normal_(layer.self_attn.out_proj.weight)
            self.layers.append(layer)

    def forward(self, x: Tensor, sequences: Sequences) -> Tensor:
        """(N, in_dim) to (N, dim)."""
        steps = sequences.pad(self.project(x).float())
        is_padding = (torch.arange(len(steps)) >= sequences.lengths[:, None]).to(x.device)
        with full_precision(x.device):
            for layer in self.layers:
                steps = layer(steps, src_key_padding_mask=is_padding)
        return sequences.unpad(steps)


class TransformerBranch(StackedBranch):
    trains_on_truth = False

    def __init__(
        self,
        region_shape: tuple[int, int],
        outputs: Outputs,
        *,
        widths: Widths,
        object_layers: int = 4,
        edge_layers: int = 2,
        heads: int = 8,
        inner_dim: int = 2048,
        dropout: float = 0.1,
        **shared: Any,
    ) -> None:
        super().__init__(region_shape, outputs, widths=widths, **shared)
        self.position = nn.Sequential(
            *(Linear(9, 32), nn.ReLU(), nn.Dropout(dropout)),
            *(Linear(32, POSITION_DIM), nn.ReLU(), nn.Dropout(dropout)),
        )
        dim, layer = widths.context, (heads, inner_dim, dropout)
        self.object_context = AttentionContext(widths.object_input, dim, object_layers, *layer)
        self.edge_context = AttentionContext(widths.edge_input, dim, edge_layers, *layer)
        self.predictor = ObjectPredictor(dim, outputs)
        self.from_context = xavier(Classifier(2 * dim, outputs.width))

    def classify(
        self, inputs: Tensor, context: Tensor, graph: PairGraph, sequences: Sequences
    ) -> tuple[Tensor | None, Tensor | None]:
        return self.predictor(context, context)

    def score(self, ends: Tensor, unions: Tensor) -> Tensor:
        return super().score(ends, unions) + self.from_context(ends)


@FRAMEWORK_REGISTRY.register()
class Transformer(StackedContext):
    section, branch = "TRANSFORMER", TransformerBranch

    @staticmethod
    def add_config(cfg: CfgNode) -> None:
        own = Transformer.add_section(cfg)
        own.OBJECT_LAYERS = 4
        own.EDGE_LAYERS = 2
        own.HEADS = 8
        own.INNER_DIM = 2048
        own.DROPOUT = 0.1
