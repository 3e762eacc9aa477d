"""The Relation Network (Santoro et al., 2017): one small network, summed over all pairs."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from hier_sgg.reasoning.categorizers import clear_padding

# Activations in one block of pairs: what a CPU's cache holds, and what keeps a GPU busy.
_CPU_BLOCK, _GPU_BLOCK = 2**18, 2**26


class RelationSums(NamedTuple):
    """Sums of g over a set's k² ordered pairs, (i, i) included. Both are float32."""

    total: Tensor
    """(B, H): over all pairs."""
    per_element: Tensor
    """(B, n, H): row i is the sum of g(i, j) over its partners j, and 0 for padding."""


class RelationNetwork(nn.Module):
    """g(x_i, x_j, condition), `layers` linear layers with a ReLU after each, and its sums.

    The elements are objects in a plain RN and concepts in an HRN. The first layer is linear in its
    three inputs, so it runs once for each element and not for each pair. No pair with padding is
    computed. The network that reads the sums (the papers' f) is the caller's.
    """

    def __init__(
        self, features: int, hidden: int = 64, layers: int = 2, condition_features: int = 0
    ) -> None:
        super().__init__()
        self.hidden = hidden
        self.element = nn.Linear(features, 2 * hidden)  # As a pair's first, and as its second.
        self.condition = (
            nn.Linear(condition_features, hidden, bias=False) if condition_features else None
        )
        self.pair_layers = nn.ModuleList(nn.Linear(hidden, hidden) for _ in range(layers - 1))

    def forward(
        self, elements: Tensor, mask: Tensor | None = None, condition: Tensor | None = None
    ) -> RelationSums:
        """`elements` is (B, n, D), `mask` (B, n) and `condition`, such as a question, (B, Q)."""
        first, second = self.element(clear_padding(elements, mask)).chunk(2, -1)
        if self.condition is not None:
            first = first + self.condition(condition)[:, None]
        if mask is None or mask.all():
            sums = self._full_sets(first, second)
        else:
            sums = self._padded_sets(first, second, mask)
        return RelationSums(sums.sum(1), sums)

    def _padded_sets(self, first: Tensor, second: Tensor, mask: Tensor) -> Tensor:
        """Sets of equal size run together, without their padding."""
        sizes, order = mask.sum(1).sort(stable=True)
        row, column = mask[order].nonzero(as_tuple=True)
        where = order[row], column
        size, count = sizes.unique_consecutive(return_counts=True)
        groups = torch.stack([first[where], second[where]]).split((size * count).tolist(), 1)
        sums = [
            self._full_sets(*group.unflatten(1, shape)).flatten(0, 1)
            for group, shape in zip(groups, torch.stack([count, size], 1).tolist(), strict=True)
        ]
        return torch.zeros_like(first, dtype=torch.float32).index_put(where, torch.cat(sums))

    def _full_sets(self, first: Tensor, second: Tensor) -> Tensor:
        """(B, k, H) sums, in blocks of several sets or, of a large set, several rows."""
        size = max(second.shape[1], 1)
        rows = max((_CPU_BLOCK if first.is_cpu else _GPU_BLOCK) // (size * self.hidden), 1)
        if len(first) * size <= rows:
            return self._block(first, second)
        sets = max(rows // size, 1)
        return torch.cat(
            [
                torch.cat([self._block(part, partners) for part in some.split(rows, 1)], 1)
                for some, partners in zip(first.split(sets), second.split(sets), strict=True)
            ]
        )

    def _block(self, first: Tensor, second: Tensor) -> Tensor:
        pairs = first[:, :, None] + second[:, None]
        shape = pairs.shape
        pairs = pairs.relu_().flatten(0, 2)
        for layer in self.pair_layers:
            pairs = layer(pairs).relu_()
        return pairs.view(shape).sum(2, dtype=torch.float32)
