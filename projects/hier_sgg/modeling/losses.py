"""The relation head's losses. Each is 0, and still attached to its inputs, when it has no rows."""

from collections.abc import Sequence

import torch
import torch.distributed as dist
from detectron2.utils import comm
from torch import Tensor, nn

from hier_sgg.errors import InputError, in_range

_LEFT_OUT = -1e4  # A logit without any share, which unlike -inf can be multiplied by 0.


def check_tau(key: str, tau: float) -> float:
    """Return `tau`, or refuse one so large that a count to its power overflows."""
    return in_range(key, tau, -4, 4)


def global_mean(total: Tensor, count: Tensor | int) -> Tensor:
    """`total` / `count`, such that its mean over ranks is the mean over the whole batch."""
    count = sum_over_ranks(torch.as_tensor(count, dtype=torch.float32, device=total.device))
    return total / (count / comm.get_world_size()).clamp(min=1e-6)


def sum_over_ranks(counts: Tensor) -> Tensor:
    if comm.get_world_size() > 1:
        dist.all_reduce(counts := counts.clone())
    return counts


def known_of_rows(known: Sequence[Tensor | None], counts: Sequence[int]) -> Tensor | None:
    """(rows, names) bool from each image's (names,) mask and number of rows. None means all."""
    if (some := next((mask for mask in known if mask is not None), None)) is None:
        return None
    masks = (torch.ones_like(some) if mask is None else mask for mask in known)
    return torch.cat([mask.expand(count, -1) for mask, count in zip(masks, counts, strict=True)])


def among_known(logits: Tensor, known: Tensor | None) -> Tensor:
    """(..., names + 1) logits whose softmax leaves out the names that are not (..., names) `known`.

    A data set's silence about a word that it does not have is then no evidence against it.
    """
    if known is None:
        return logits
    return logits.masked_fill(nn.functional.pad(~known, (0, 1)), _LEFT_OUT)


def entropy_among(logits: Tensor, targets: Tensor, rivals: Tensor) -> Tensor:
    """The cross-entropy of (rows, names + 1) `logits`, given that the label is one of `rivals`.

    Those are (rows, names) or (names,) bool. Each row with such a label counts once.
    """
    shares = targets[:, :-1] * rivals
    rows = shares.any(1)
    logs = among_known(logits[rows], rivals.expand_as(shares)[rows])[:, :-1].log_softmax(1)
    shares = nn.functional.normalize(shares[rows], p=1)
    return global_mean(-(shares * logs).sum(), len(shares))


class WeightedCrossEntropy(nn.Module):
    """Cross-entropy as a class-weighted mean. Background is the last class.

    Args:
        counts: how often each foreground class occurs in the training data.
        power: a class of n samples weighs (n_max / n) to this power.
        balance_background: background weighs the batch's foreground count over its background
            count, instead of 1.
    """

    weights: Tensor

    def __init__(
        self, counts: Sequence[float], power: float = 0.0, balance_background: bool = False
    ) -> None:
        super().__init__()
        seen = torch.tensor(counts, dtype=torch.float32).clamp(min=1)
        self.register_buffer("weights", (seen.max() / seen) ** power, persistent=False)
        self.balance_background = balance_background

    def forward(self, logits: Tensor, targets: Tensor, known: Tensor | None = None) -> Tensor:
        """`targets` are distributions, of the same (rows, classes + 1) shape as `logits`.

        A row of zeros is ignored. `known` is (rows, classes), those that each row's data set has.
        """
        background = targets.new_ones(1)
        if self.balance_background:
            shares = torch.stack([targets[:, :-1].sum(1), targets[:, -1]])
            related, unrelated = sum_over_ranks(shares.sum(1, keepdim=True)).clamp(min=1)
            background = related / unrelated
        logits = among_known(logits, known)
        weighted = targets * torch.cat([self.weights, background])
        return global_mean(-(weighted * logits.log_softmax(1)).sum(), weighted.sum())


class PredicateLoss(WeightedCrossEntropy):
    """With two remedies for the long tail. Neither favours related pairs over unrelated ones.

    Args:
        beta: of the class-balanced loss (Cui et al., 2019), in which a predicate of n samples
            weighs (1 - β) / (1 - βⁿ).
        tau: of the logit-adjusted loss (Menon et al., 2021), which adds τ log n to its logit.
    """

    offsets: Tensor

    def __init__(
        self,
        counts: Sequence[float],
        power: float = 0.0,
        balance_background: bool = False,
        *,
        beta: float = 0.0,
        tau: float = 0.0,
    ) -> None:
        super().__init__(counts, power, balance_background)
        if not 0 <= beta < 1:
            raise InputError(f"LOSS.CLASS_BALANCE must be from 0 to below 1, not {beta}")
        check_tau("LOSS.LOGIT_ADJUSTMENT", tau)
        seen = torch.tensor(counts, dtype=torch.float64).clamp(min=1)

        def averaging_one(factors: Tensor) -> Tensor:
            """Over the training relations, so that background keeps its place beside them."""
            return (factors * seen.sum() / (factors * seen).sum()).float()

        self.weights = self.weights * averaging_one((1 - beta) / (1 - beta**seen))
        offsets = nn.functional.pad(-averaging_one(seen**-tau).log(), (0, 1))
        self.register_buffer("offsets", offsets, persistent=False)

    def forward(self, logits: Tensor, targets: Tensor, known: Tensor | None = None) -> Tensor:
        return super().forward(logits + self.offsets, targets, known)
