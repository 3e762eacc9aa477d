"""One level of the hierarchy: from a branch's reasoning to its predicate logits and loss."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .cues import FrequencyBias, PairCues
from .frameworks import Branch, Reasoning
from .losses import WeightedCrossEntropy
from .pair_graph import PairGraph
from .precision import full_precision


def parent_first(logits: Tensor, parents: Tensor) -> Tensor:
    """(P, K + 1) logits under which P(predicate) = P(its parent) · P(predicate | parent).

    Args:
        logits: (P, K + G + 1) for the predicates among their siblings, then for the parents and
            for "not related".
        parents: (K,) each predicate's parent.
    """
    own, above = logits[:, : len(parents)], logits[:, len(parents) :]
    index, zeros = parents.expand_as(own), torch.zeros_like(above)
    own = own - (zeros - torch.inf).scatter_reduce(1, index, own.detach(), "amax")[:, parents]
    among_siblings = own - zeros.scatter_add(1, index, own.exp()).gather(1, index).log()
    return torch.cat([above.gather(1, index) + among_siblings, above[:, -1:]], 1)


class Level(nn.Module):
    """
    Args:
        classes: (K,) the class that each predicate has on this level.
        parents: if not empty, the branch and the cues give the logits that `parent_first` takes.
    """

    membership: Tensor
    parents: Tensor

    def __init__(
        self,
        classes: Sequence[int],
        branch: Branch,
        cues: PairCues,
        criterion: WeightedCrossEntropy,
        *,
        parents: Sequence[int] = (),
        bias: FrequencyBias | None = None,
        loss_weight: float = 1.0,
    ) -> None:
        super().__init__()
        self.branch, self.cues, self.bias = branch, cues, bias
        self.criterion, self.loss_weight = criterion, loss_weight
        membership = F.one_hot(torch.tensor([*classes, max(classes) + 1])).float()
        self.register_buffer("membership", membership, persistent=False)
        self.register_buffer("parents", torch.tensor(parents, dtype=torch.int64), persistent=False)

    def logits(
        self, reasoning: Reasoning, graph: PairGraph, labels: Tensor, rows: Tensor
    ) -> Tensor:
        """(rows, classes + 1) for those rows of `graph.pairs`, given the objects' (N,) labels."""
        pairs = graph.pairs[rows]
        logits = reasoning.score_pairs(rows).float() + self.cues(graph, labels, pairs)
        if len(self.parents):
            logits = parent_first(logits, self.parents)
        return logits if self.bias is None else logits + self.bias(labels[pairs])

    def loss(
        self, reasoning: Reasoning, graph: PairGraph, labels: Tensor, targets: Tensor
    ) -> Tensor:
        """`targets` are (P, K + 1) distributions over the fine predicates."""
        rows = torch.arange(len(targets), device=targets.device)
        logits = self.logits(reasoning, graph, labels, rows)
        with full_precision(logits.device):
            return self.loss_weight * self.criterion(logits, targets @ self.membership)
