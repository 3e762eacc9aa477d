"""Small layers that act on the last dimension, and accept zero rows."""

import math

import torch
from detectron2.layers import NaiveSyncBatchNorm
from detectron2.utils import comm
from torch import Tensor, nn
from torch.nn import functional as F

from hier_sgg.errors import one_of

from .precision import full_precision


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`, run as a 1×1 convolution where that is faster.

    On a CPU, float32 products go to MKL and convolutions to oneDNN, which is the faster on some
    AMD processors once there are enough rows to pay for its setting up.
    """
    if torch.jit.is_tracing():  # An exported graph must not learn the number of rows.
        return F.linear(x, weight, bias)
    rows = x.shape[:-1].numel()
    if not x.is_cpu or torch.is_autocast_enabled("cpu") or rows < 128 or weight.numel() < 128**2:
        return F.linear(x, weight, bias)
    pixels = x.reshape(1, rows, 1, -1).permute(0, 3, 1, 2)
    out = F.conv2d(pixels, weight[:, :, None, None], bias)
    return out.permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


class Classifier(nn.Linear):
    """A last layer. It starts small, and runs in float32 because bfloat16 scores would tie."""

    def __init__(self, in_features: int, out_features: int, std: float = 0.01) -> None:
        super().__init__(in_features, out_features)
        nn.init.normal_(self.weight, std=std)
        nn.init.zeros_(self.bias)

    def forward(self, x: Tensor) -> Tensor:
        with full_precision(x.device):
            return linear(x.float(), self.weight, self.bias)


class RowBatchNorm(NaiveSyncBatchNorm):
    """BatchNorm over all but the last dimension.

    Synchronised, it weighs each rank's statistics by its number of rows, which may be zero.
    """

    def __init__(self, channels: int, synchronised: bool) -> None:
        super().__init__(channels, stats_mode="N")
        self.synchronised = synchronised

    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(0, -2)
        if self.training and self.synchronised and comm.get_world_size() > 1:
            return super().forward(rows[:, :, None, None].float()).view_as(x)
        learn = self.training and len(rows) > 1  # One row has no variance.
        if learn and rows.shape[1] == 1 and not rows.is_cpu:
            return self._one_channel(x.float())
        statistics = self.running_mean, self.running_var
        out = F.batch_norm(
            rows, *statistics, self.weight, self.bias, learn, self.momentum, self.eps
        )
        return out.view_as(x)

    def _one_channel(self, x: Tensor) -> Tensor:
        """CUDA's BatchNorm works in parallel over channels, so it is slow on a single one."""
        variance, mean = torch.var_mean(x, correction=0)
        with torch.no_grad():
            self.running_mean.lerp_(mean, self.momentum)
            self.running_var.lerp_(variance * x.numel() / (x.numel() - 1), self.momentum)
        return (x - mean) * (variance + self.eps).rsqrt() * self.weight + self.bias


class RowGroupNorm(nn.GroupNorm):
    """GroupNorm of (M, L, D) maps or (N, D) vectors, in groups of at least eight channels."""

    def __init__(self, channels: int) -> None:
        super().__init__(math.gcd(32, channels // 8, channels), channels)

    def forward(self, x: Tensor) -> Tensor:
        # `F.group_norm` would refuse a batch of one value.
        out = torch.group_norm(
            x.transpose(1, -1), self.num_groups, self.weight, self.bias, self.eps
        )
        return out.transpose(1, -1)


def build_norm(name: str, channels: int) -> nn.Module:
    one_of("a norm", name, ("BN", "SyncBN", "GN", ""))
    if name == "GN":
        return RowGroupNorm(channels)
    return RowBatchNorm(channels, name == "SyncBN") if name else nn.Identity()


def two_layers(in_dim: int, dim: int, *, norm: str = "", dropout: float = 0.0) -> nn.Sequential:
    """FC, ReLU, FC on flattened (rows, ...) features. The consumer applies the last ReLU."""
    first, second = Linear(in_dim, dim), Linear(dim, dim)
    for layer in (first, second):
        nn.init.kaiming_uniform_(layer.weight, nonlinearity="relu")
        nn.init.zeros_(layer.bias)
    return nn.Sequential(
        nn.Flatten(),
        first,
        build_norm(norm, dim),
        nn.ReLU(),
        nn.Dropout(dropout),
        second,
        build_norm(norm, dim),
    )


def softmax_over_others(logits: Tensor) -> Tensor:
    """Each row's softmax of (N, N) `logits` without its diagonal. A lone object gets 0."""
    same = torch.eye(len(logits), dtype=torch.bool, device=logits.device)
    return logits.masked_fill(same, -1e30).softmax(1) * ~same


def sum_by(values: Tensor, index: Tensor, size: int) -> Tensor:
    """(size, D) float32 sums of the (P, D) `values` that share each (P,) `index`."""
    total = values.new_zeros(size, values.shape[1], dtype=torch.float32)
    return total.index_add(0, index, values.float())


def mean_by(values: Tensor, index: Tensor, size: int) -> Tensor:
    """Like `sum_by`, for means. The mean of nothing is 0."""
    counts = sum_by(values.new_ones(len(values), 1), index, size)
    return sum_by(values, index, size) / counts.clamp(min=1)
