"""One vector for each category, from (B, n, D) objects and their (B, n, m) assignment.

Both give (B, m, D), with zeros for an empty category. The assignment tells them where padding is.
"""

import torch
from torch import Tensor, nn

from hier_sgg.reasoning.categorizers import clear_padding


class Conceptualizer(nn.Module):
    """SCHRN's and UCHRN's: the sum of a category's members or, with `mean`, their average."""

    def __init__(self, mean: bool = False) -> None:
        super().__init__()
        self.mean = mean

    def forward(self, objects: Tensor, assignment: Tensor) -> Tensor:
        objects = clear_padding(objects, assignment.any(-1))
        if self.mean:
            assignment = assignment / assignment.sum(1, keepdim=True).clamp(min=1e-6)
        return assignment.mT.to(objects.dtype) @ objects


class EmbeddingConceptualizer(nn.Module):
    """FDHRN's: a learned vector for each category, times the number of objects in it.

    With `mean`, it is times the category's share of the set. `objects` is not read.
    """

    def __init__(self, features: int, categories: int, mean: bool = False) -> None:
        super().__init__()
        self.mean = mean
        self.embeddings = nn.Parameter(torch.randn(categories, features))

    def forward(self, objects: Tensor, assignment: Tensor) -> Tensor:
        sizes = assignment.sum(1)
        if self.mean:
            sizes = sizes / sizes.sum(1, keepdim=True).clamp(min=1)
        return sizes[..., None] * self.embeddings
