"""Which pairs of one image's objects are scored, and what they should be scored as."""

from dataclasses import dataclass

import torch
from torch import Tensor

from hier_sgg.data import IGNORED, Relations

from .geometry import areas, intersections
from .objects import Objects


@dataclass(frozen=True)
class PairTargets:
    """The annotated relations, carried over to the sampled objects.

    Attributes:
        rows: (N, N) each ordered pair's row in `table`; 0 for a pair that is not related.
        table: (rows, K + 1) distributions over the predicates. A pair with several annotations
            shares its weight among them, which is the mean of drawing one at random. If all
            of them are `IGNORED`, its row is zeros.
    """

    rows: Tensor
    table: Tensor

    def __getitem__(self, pairs: Tensor) -> Tensor:
        """(P, K + 1) targets of (P, 2) pairs."""
        return self.table[self.rows[pairs[:, 0], pairs[:, 1]]]


@dataclass(frozen=True)
class PairSampler:
    """`per_relation` is the most pairs of detections that stand for one annotated pair, or 0."""

    num_predicates: int
    size: int = 512
    positive_fraction: float = 0.5
    foreground_only: bool = False
    self_pairs: bool = False
    per_relation: int = 0

    def allowed(self, objects: Objects) -> Tensor:
        """(N, N) bool: the ordered pairs that can be related."""
        index = torch.arange(objects.boxes.shape[0], device=objects.boxes.device)
        return (index[:, None] - index).abs() >= (0 if self.self_pairs else 1)

    def targets(self, objects: Objects, num_annotated: int, relations: Relations) -> PairTargets:
        assert objects.gt_index is not None
        if not self.self_pairs:
            relations = relations[relations.pairs[:, 0] != relations.pairs[:, 1]]
        side = num_annotated + 1  # The last row and column are for unmatched objects, index -1.
        keys = relations.pairs[:, 0] * side + relations.pairs[:, 1]
        distinct, row = keys.unique(return_inverse=True)
        rows = keys.new_zeros(side * side)
        rows[distinct] = torch.arange(1, len(distinct) + 1, device=keys.device)
        counts = objects.boxes.new_zeros(len(distinct) + 1, self.num_predicates + 1)
        counts[0, -1], is_learnt = 1, relations.values != IGNORED
        counts.index_put_((row + 1, relations.values), is_learnt.to(counts), accumulate=True)
        rows = rows.view(side, side)[objects.gt_index[:, None], objects.gt_index]
        return PairTargets(rows, counts / counts.sum(1, keepdim=True).clamp(min=1))

    def __call__(self, objects: Objects, targets: PairTargets | None) -> Tensor:
        """(P, 2) pairs: all of them, or given `targets`, a sample of related and unrelated ones."""
        allowed = self.allowed(objects)
        if targets is None:
            return allowed.nonzero()
        if self.foreground_only:
            assert objects.gt_index is not None
            matched = objects.gt_index >= 0
            allowed &= matched[:, None] & matched
        kinds = targets.rows.masked_fill(~allowed, -1).flatten()
        if self.per_relation:
            kinds[self._surplus(objects, kinds)] = -1
        drawn = objects.draw(kinds, self.size, self.positive_fraction, 0)
        return torch.stack([drawn // len(objects), drawn % len(objects)], 1)

    def _surplus(self, objects: Objects, kinds: Tensor) -> Tensor:
        """The indices into the (N · N,) `kinds` of the pairs beyond `per_relation`.

        Those that stay are drawn by the product of their two IoUs with the annotated boxes.
        """
        assert objects.gt_boxes is not None
        shared = intersections(objects.boxes, objects.gt_boxes)
        ious = shared / (areas(objects.boxes) + areas(objects.gt_boxes) - shared)
        related = (kinds > 0).nonzero().squeeze(1)
        generator = None if objects.seed is None else torch.Generator().manual_seed(objects.seed)
        # Of exponential waiting times with these rates, the shortest are a weighted sample.
        waits = torch.empty(len(related)).exponential_(generator=generator).to(ious.device)
        related = related[(waits / ious.outer(ious).flatten()[related]).argsort()]
        grouped, order = kinds[related].sort(stable=True)
        ranks = torch.arange(len(order), device=order.device) - torch.searchsorted(grouped, grouped)
        return related[order[ranks >= self.per_relation]]
