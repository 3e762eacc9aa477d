"""What the relation head hands to the classifier."""

from dataclasses import dataclass
from functools import reduce

import torch
from torch import Tensor


@dataclass(frozen=True)
class Terms:
    """The evidence about P pairs, as named parts of a sum, so that one can be taken away.

    Attributes:
        vectors: (P, W) float32 each: "appearance" from the framework, and "cues" from the
            objects' names and the places of their boxes.
        prior: (P, K + 1) logits from how often the two classes have each predicate.
        counterfactual: for TDE at inference, the terms whose logits are to be taken off these.
    """

    vectors: dict[str, Tensor]
    prior: Tensor | None = None
    counterfactual: "Terms | None" = None

    @property
    def total(self) -> Tensor:
        """(P, W)."""
        return reduce(torch.add, self.vectors.values())

    def with_prior(self, logits: Tensor) -> Tensor:
        return logits if self.prior is None else logits + self.prior
