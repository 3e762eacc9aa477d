"""Adam for networks so small that an optimizer's bookkeeping shows in their training time.

With `torch.optim.Adam`, a step of the task model takes a fifth longer, and starting a second more.
"""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    """PyTorch's fused Adam with its default settings, less the hooks and `.grad` fields."""

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self.means = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.squares = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.steps = [torch.zeros(()) for _ in self.parameters]

    def step(self, loss: Tensor, rate: float) -> None:
        # The fused kernel walks through memory, so a gradient must be laid out as its parameter.
        gradients = [g.contiguous() for g in torch.autograd.grad(loss, self.parameters)]
        with torch.no_grad():
            adam(
                self.parameters,
                gradients,
                self.means,
                self.squares,
                [],
                self.steps,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=rate,
                weight_decay=0.0,
                eps=1e-8,
                maximize=False,
            )
