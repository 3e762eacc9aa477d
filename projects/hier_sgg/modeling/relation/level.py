"""One level of the hierarchy: a framework's branch, with the cues and the prior beside it."""

from torch import Tensor, nn

from ..classifiers import Terms
from ..frameworks import Branch, Reasoning
from ..pair_graph import PairGraph
from .cues import FrequencyBias, PairCues


class Level(nn.Module):
    def __init__(self, branch: Branch, cues: PairCues, bias: FrequencyBias | None = None) -> None:
        super().__init__()
        self.branch, self.cues, self.bias = branch, cues, bias

    def terms(self, reasoning: Reasoning, graph: PairGraph, labels: Tensor, rows: Tensor) -> Terms:
        """The evidence about those `rows` of `graph.pairs`, given the objects' (N,) `labels`."""
        pairs = graph.pairs[rows]
        vectors = {"appearance": reasoning.score_pairs(rows).float()}
        if self.cues.mlp is not None:
            vectors["cues"] = self.cues(graph, labels, pairs)
        return Terms(vectors, None if self.bias is None else self.bias(labels[pairs]))
