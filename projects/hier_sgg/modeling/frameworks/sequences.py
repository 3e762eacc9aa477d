"""A batch's objects as one sequence an image, for the layers that read them so."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

from ..geometry import centres
from ..layers import Linear
from ..pair_graph import PairGraph
from ..precision import full_precision


class Sequences:
    """Orders each of the B images' objects by their centres, and pads them to T steps.

    Attributes:
        lengths: (B,) on the CPU. An image without objects gets one step of zeros, since neither
            an LSTM nor attention takes an empty sequence.
    """

    def __init__(self, graph: PairGraph, right_to_left: bool = False) -> None:
        across, counts = centres(graph.boxes)[:, 0], graph.object_counts
        rows = torch.arange(len(across), device=across.device)
        images = zip(rows.split(counts), across.split(counts), strict=True)
        ordered = [own[x.argsort(stable=True, descending=right_to_left)] for own, x in images]
        padding = rows.new_full((1,), len(rows))
        self._rows = pad_sequence(
            [own if len(own) else padding for own in ordered], padding_value=len(rows)
        )
        self._places = self._rows.flatten().argsort()[: len(rows)]
        self.lengths = torch.tensor(counts).clamp(min=1)

    def pad(self, x: Tensor) -> Tensor:
        """(N, ...) to (T, B, ...), with zeros after an image's last object."""
        return torch.cat([x, x.new_zeros(1, *x.shape[1:])])[self._rows]

    def unpad(self, steps: Tensor) -> Tensor:
        """(T, B, ...) to (N, ...)."""
        return steps.flatten(0, 1)[self._places]


class LSTMContext(nn.Module):
    """A bidirectional LSTM over each image's objects. `dropout` is between its layers."""

    def __init__(self, in_dim: int, dim: int, layers: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.lstm = nn.LSTM(in_dim, dim, layers, dropout=dropout * (layers > 1), bidirectional=True)
        self.project = Linear(2 * dim, dim)

    def forward(self, x: Tensor, sequences: Sequences) -> Tensor:
        """(N, in_dim) to (N, dim)."""
        steps = sequences.pad(x.float())
        packed = pack_padded_sequence(steps, sequences.lengths, enforce_sorted=False)
        with full_precision(x.device):
            states, _ = pad_packed_sequence(self.lstm(packed)[0])
        return self.project(sequences.unpad(states))
