"""Counting operations as fvcore does, in code that its tracer cannot follow."""

from collections.abc import Callable

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode


def count_gflops(call: Callable[[], object]) -> float:
    """Billions of multiply-adds in the convolutions and matrix products that `call` runs."""
    fused = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)  # Fused attention would hide its products.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        call()
    torch.backends.mha.set_fastpath_enabled(fused)
    return counter.get_total_flops() / 2e9
