"""Classes that fine-tuning started from another one, as "man" from "person", find things once."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ...geometry import pairwise_ious


class Families(nn.Module):
    """A family is a founder and the classes that descend from it. It is detected as one class.

    Args:
        founders: for each of the C classes, its founder's index, which may be its own.
    """

    founders: Tensor
    is_descendant: Tensor
    members: Tensor
    heads: Tensor

    def __init__(self, founders: Sequence[int]) -> None:
        super().__init__()
        rows, own = torch.tensor(founders), torch.arange(len(founders))
        with_descendants = rows[rows != own].unique()[:, None]
        self.register_buffer("founders", rows, persistent=False)
        self.register_buffer("is_descendant", rows != own, persistent=False)
        # (F, C) each: the classes of each family of more than one, and its founder alone.
        self.register_buffer("members", rows == with_descendants, persistent=False)
        self.register_buffer("heads", own == with_descendants, persistent=False)

    def joined(self, scores: Tensor) -> Tensor:
        """(Q, C) `scores` with each family's best in its founder's column, and 0 in the others."""
        best = (scores[:, None] * self.members).amax(2, keepdim=True)
        return scores * ~self.members.any(0) + (best * self.heads).sum(1)

    def named(self, boxes: Tensor, labels: Tensor, all_boxes: Tensor, all_scores: Tensor) -> Tensor:
        """(N,) classes for (N, 4) `boxes` that have their founders as `labels`.

        A box goes to its best descendant if together they score over half as much as the founder,
        so that the thing is more likely one of them than not. The (Q, 4) `all_boxes` vote with
        their (Q, C) `all_scores`, by how nearly they are that box.
        """
        votes = (pairwise_ious(boxes, all_boxes)[:, :, None].square() * all_scores).amax(1)
        shares = votes * (self.is_descendant & (self.founders == labels[:, None]))
        stays = 2 * shares.sum(1) <= votes.gather(1, labels[:, None])[:, 0]
        return labels.where(stays, shares.argmax(1))
