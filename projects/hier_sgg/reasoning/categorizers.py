"""Three ways to put each object of a set into one of m categories.

Each gives a (B, n, m) float32 assignment, whose rows sum to 1 for objects and are 0 for padding.
"""

import torch
from torch import Tensor, nn

_TIE = 1e-11  # Far above float64's rounding, and below what float32 features can tell apart.


def clear_padding(values: Tensor, mask: Tensor | None) -> Tensor:
    """Zero the rows of (B, n, C) `values` that are padding, even where they hold NaN."""
    return values if mask is None else torch.where(mask[..., None], values, 0)


def _one_hot(indices: Tensor, count: int, mask: Tensor | None) -> Tensor:
    chosen = indices[..., None] == torch.arange(count, device=indices.device)
    return clear_padding(chosen.float(), mask)


class GivenCategorizer(nn.Module):
    """SCHRN's: categories are known, or come from a classifier trained on its own."""

    def __init__(self, categories: int) -> None:
        super().__init__()
        self.categories = categories

    def forward(self, indices: Tensor, mask: Tensor | None = None) -> Tensor:
        """`indices` is (B, n). An object whose index is outside [0, m) joins no category."""
        return _one_hot(indices, self.categories, mask)


class KMeansCategorizer(nn.Module):
    """UCHRN's: k-means within each set, for all sets at once. It passes no gradient.

    Nothing is random. The first centre is the object nearest the set's mean, and each next one is
    the object farthest from the centres so far. A set with fewer than m different objects leaves
    the last categories empty.
    """

    def __init__(self, categories: int, iterations: int = 10) -> None:
        super().__init__()
        self.categories = categories
        self.iterations = iterations

    @torch.no_grad()
    def forward(self, objects: Tensor, mask: Tensor | None = None) -> Tensor:
        """`objects` is (B, n, D)."""
        if objects.numel() == 0:
            return objects.new_zeros(*objects.shape[:2], self.categories, dtype=torch.float32)
        if mask is None:
            mask = objects.new_ones(objects.shape[:2], dtype=torch.bool)
        # Rounding varies with the shape of the batch, and must not decide a tie. So the work is
        # in float64, which autocast leaves alone, and the earlier of two candidates wins by `tie`.
        points = clear_padding(objects, mask).double()
        norms = points.square().sum(-1)
        tie = _TIE * norms.amax(1, keepdim=True)
        centres = self._first_centres(points, norms, mask, tie)
        handicap = tie * torch.arange(self.categories, device=points.device)

        def assign(centres: Tensor) -> Tensor:
            offset = centres.square().sum(-1) + handicap
            distances = torch.baddbmm(offset[:, None], points, centres.mT, alpha=-2)
            return _one_hot(distances.argmin(-1), self.categories, mask)

        assignment = assign(centres)
        for _ in range(self.iterations):
            members = assignment.mT.double()
            sizes = members.sum(-1, keepdim=True)
            centres = torch.where(sizes > 0, members @ points / sizes, centres)
            previous, assignment = assignment, assign(centres)
            if torch.equal(previous, assignment):
                break
        return assignment

    def _first_centres(self, points: Tensor, norms: Tensor, mask: Tensor, tie: Tensor) -> Tensor:
        """(B, m, D) objects that lie far apart."""
        handicap = torch.where(mask, tie * mask.cumsum(1), torch.inf)
        sets = torch.arange(len(points), device=points.device)

        def distances(centre: Tensor) -> Tensor:
            products = (centre[:, None] @ points.mT)[:, 0]
            return norms - 2 * products + centre.square().sum(-1, keepdim=True)

        mean = points.sum(1) / mask.sum(1, keepdim=True).clamp(min=1)
        centres = [points[sets, (distances(mean) + handicap).argmin(1)]]
        nearest = torch.full_like(norms, torch.inf)
        while len(centres) < self.categories:
            nearest = torch.minimum(nearest, distances(centres[-1]))
            centres.append(points[sets, (nearest - handicap).argmax(1)])
        return torch.stack(centres, 1)


class SoftCategorizer(nn.Module):
    """FDHRN's: a small network and a softmax, trained with whatever follows."""

    def __init__(self, features: int, categories: int, hidden: int = 64) -> None:
        super().__init__()
        self.logits = nn.Sequential(
            nn.Linear(features, hidden), nn.ReLU(), nn.Linear(hidden, categories)
        )

    def forward(self, objects: Tensor, mask: Tensor | None = None) -> Tensor:
        """`objects` is (B, n, D)."""
        logits = self.logits(clear_padding(objects, mask))
        return clear_padding(logits.float().softmax(-1), mask)
