"""A classifier for the frameworks that read the objects' classes before they pass messages."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..layers import Classifier
from ..losses import global_mean
from ..objects import Objects


class FirstGuess(nn.Module):
    """Stands in for the detector's class scores where the source of objects gives none."""

    def __init__(self, dim: int, num_classes: int, loss_name: str = "loss_first_guess") -> None:
        super().__init__()
        self.loss_name = loss_name
        self.by_class = Classifier(dim, num_classes + 1)

    def forward(self, encoded: Tensor, objects: list[Objects]) -> tuple[Tensor, dict[str, Tensor]]:
        """(N, C + 1) probabilities without a gradient, one-hot for known classes, and the loss."""
        logits, losses = self.by_class(encoded.relu()), {}
        if self.training:
            truth = torch.cat([x.gt_labels for x in objects if x.gt_labels is not None])
            total = F.cross_entropy(logits, truth, reduction="sum")
            losses[self.loss_name] = global_mean(total, len(truth))
        if known := [x.labels for x in objects if x.labels is not None]:
            return F.one_hot(torch.cat(known), logits.shape[1]).float(), losses
        return logits.detach().softmax(1), losses
