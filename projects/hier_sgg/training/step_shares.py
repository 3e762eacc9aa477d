"""What holds forgetting back: a weight takes each step by the share of its examples that are new.

So the rows of a new word take whole steps, and those of a word that the data lacks take none.
A layer that all words share takes the square of that share, as it drifts for every word at once. It
all but stands still for forty photos, and moves freely for far more than the model has seen.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import reduce

import torch
from torch import Tensor, nn

from hier_sgg.checkpoint.transfer import Axes
from hier_sgg.data import LabelSpace
from hier_sgg.modeling import SceneGraphRCNN
from hier_sgg.modeling.stage import Row

RELATION_PARTS = "relation_head.", "classifier."


class StepShares:
    """How much of the optimizer's step each weight of `model` takes.

    Args:
        old: the names and counts that it started with, spelt as its own are.
        loaded: the names of the tensors that it started with. The others take whole steps.
        axes: of its tensors that have a row for each name.
    """

    def __init__(
        self, model: SceneGraphRCNN, old: LabelSpace, loaded: Collection[str], axes: dict[str, Axes]
    ) -> None:
        before, after = _examples(old), _examples(model.labels)
        self.parameters: list[nn.Parameter] = []
        self.shares: list[Tensor] = []
        for name, values in model.named_parameters():
            name = name.removeprefix("source.")
            if not values.requires_grad or name not in loaded:
                continue
            whole = ("relations",) if name.startswith(RELATION_PARTS) else ("objects",)

            def share_of(row: Row, whole: Row = whole) -> float:
                key = row[:2] if row[:2] in after else whole  # Such as the row for background.
                return max(after[key] - before[key], 0) / max(after[key], 1)

            shares, is_new = [], torch.tensor(False)
            for dim, (old_rows, rows) in axes.get(name, {}).items():
                shape, known = (-1, *[1] * (values.ndim - dim - 1)), set(old_rows)
                shares.append(torch.tensor([share_of(row) for row in rows]).view(shape))
                is_new = is_new | torch.tensor([row not in known for row in rows]).view(shape)
            share = reduce(torch.minimum, shares or [torch.tensor(share_of(whole) ** 2)])
            self.parameters.append(values)
            self.shares.append(share.masked_fill(is_new, 1).to(values))

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Around one step of the optimizer."""
        earlier = [values.detach().clone() for values in self.parameters]
        yield
        with torch.no_grad():
            for values, start, share in zip(self.parameters, earlier, self.shares, strict=True):
                values.copy_(start.lerp_(values, share))


def _examples(labels: LabelSpace) -> Counter[Row]:
    """How many there have been of each name, and of all objects and all relations."""
    counts: Counter[Row] = Counter()
    for name, count in zip(labels.objects, labels.object_counts, strict=True):
        counts.update({("class", name): count, ("objects",): count})
    predicates = zip(labels.predicates, labels.parent_index, labels.predicate_counts, strict=True)
    for name, parent, count in predicates:
        rows = ("predicate", name), ("parent", labels.parents[parent]), ("relations",)
        counts.update(dict.fromkeys(rows, count))
    return counts
