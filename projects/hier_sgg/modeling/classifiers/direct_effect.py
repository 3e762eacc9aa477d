"""The counterfactual of the total direct effect, TDE (Tang et al., 2020)."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from hier_sgg.errors import one_of

from ..losses import sum_over_ranks
from .terms import TERM_NAMES, Terms

# What is left of a batch's weight after each step. The means so follow the weights as they learn.
DECAY = 0.99


class Counterfactual(nn.Module):
    """The evidence as it would be if some terms said no more than they do of an average pair.

    It keeps the mean of every term, so that other `causes` can be tried on the same weights.

    Args:
        causes: the names of those terms.
        width: W.
    """

    sums: Tensor
    counts: Tensor

    def __init__(self, causes: Sequence[str], width: int) -> None:
        super().__init__()
        self.causes = [one_of("an entry of TDE", name, TERM_NAMES) for name in causes]
        self.register_buffer("sums", torch.zeros(len(TERM_NAMES), width))
        self.register_buffer("counts", torch.zeros(len(TERM_NAMES), 1))

    @torch.no_grad()
    def observe(self, terms: Terms) -> None:
        """Add a training batch to the means. A row of zeros was hidden, and does not count."""
        for row, name in enumerate(TERM_NAMES):
            if (vectors := terms.vectors.get(name)) is not None:
                self.sums[row] = DECAY * self.sums[row] + sum_over_ranks(vectors.float().sum(0))
                self.counts[row] = DECAY * self.counts[row] + sum_over_ranks(vectors.any(1).sum())

    def forward(self, terms: Terms) -> Terms:
        means = self.sums / self.counts.clamp(min=1e-6)
        vectors = {
            name: means[TERM_NAMES.index(name)].expand_as(values) if name in self.causes else values
            for name, values in terms.vectors.items()
        }
        return replace(terms, vectors=vectors)
