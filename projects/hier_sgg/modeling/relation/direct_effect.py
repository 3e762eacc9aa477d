"""The counterfactual of the total direct effect, TDE (Tang et al., 2020)."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from hier_sgg.errors import InputError, one_of

from ..classifiers import Terms
from ..losses import sum_over_ranks
from ..pair_graph import PairGraph
from .cues import PairCues
from .level import Level

CAUSES = ("appearance", "cues")
DECAY = 0.99  # What is left of a batch's weight after each step, so that a mean follows training.

Evidence = Callable[[Tensor], Terms]  # From rows of an image's pairs to their terms.


class RunningMean(nn.Module):
    """Of the rows that it has observed on all ranks, and mostly of the last hundred batches."""

    total: Tensor
    count: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("total", torch.zeros(1, width))
        self.register_buffer("count", torch.zeros(()))

    @torch.no_grad()
    def observe(self, rows: Tensor) -> None:
        self.total.mul_(DECAY).add_(sum_over_ranks(rows.float().sum(0)))
        self.count.mul_(DECAY).add_(sum_over_ranks(self.count.new_tensor(len(rows))))

    def forward(self) -> Tensor:
        """(1, width)."""
        return self.total / self.count.clamp(min=1e-6)


class DirectEffect(nn.Module):
    """Imagines each pair with average inputs, while its classes and its region stay as they are.

    It keeps both means, so that other `causes` can be tried on the same weights.

    Args:
        causes: "appearance" averages the objects' features, and "cues" all that `cues` reads.
    """

    def __init__(self, causes: Sequence[str], object_dim: int, cues: PairCues) -> None:
        super().__init__()
        self.causes = {one_of("an entry of TDE", name, CAUSES) for name in causes}
        self.objects, self.cues = RunningMean(object_dim), None
        if cues.mlp is not None:
            self.cues = RunningMean(cues.input_width)
            cues.mlp.register_forward_pre_hook(self._observe_cues)
        elif "appearance" not in self.causes:
            raise InputError("TDE names only the cues, and this model has none")

    def _observe_cues(self, mlp: nn.Module, inputs: tuple[Tensor]) -> None:
        if mlp.training and self.cues is not None:
            self.cues.observe(*inputs)

    def forward(
        self, real: Evidence, level: Level, objects: Tensor, regions: Tensor, graph: PairGraph
    ) -> Evidence:
        """`real` with its counterfactual. `objects` and `regions` are what the branch was given."""
        imagined, cues = None, None
        if "appearance" in self.causes:
            average = torch.zeros_like(objects) + self.objects().to(objects.dtype)
            imagined = level.branch(average, regions, graph)
        if "cues" in self.causes and self.cues is not None:
            cues = level.cues.of_inputs(self.cues())

        def evidence(rows: Tensor) -> Terms:
            terms = real(rows)
            vectors = dict(terms.vectors)
            if imagined is not None:
                vectors["appearance"] = imagined.score_pairs(rows).float()
            if cues is not None:
                vectors["cues"] = cues.expand_as(vectors["cues"])
            return replace(terms, counterfactual=Terms(vectors, terms.prior))

        return evidence
