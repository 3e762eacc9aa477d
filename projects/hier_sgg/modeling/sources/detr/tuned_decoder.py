"""A copy of DETR's decoder, trained on the frozen encoder's output with DETR's own loss."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import box_convert, generalized_box_iou, generalized_box_iou_loss

from hier_sgg.errors import InputError

from ...backbones import Features
from ...backbones.detr import STRIDE, DetrBackbone
from ...layers import Classifier
from ...losses import among_known, global_mean, known_of_rows
from ...precision import full_precision
from .detector import Target

L1_WEIGHT, GIOU_WEIGHT, BACKGROUND_WEIGHT = 5.0, 2.0, 0.1  # Carion et al., 2020.
# Layers that start afresh have to move this many times as fast as the pretrained ones.
NEW_LAYER_GAIN = 20.0


class TunedDecoder(nn.Module):
    """
    Args:
        pretrained_rows: (C,) each class's first row, in the detector's classifier, or -1.
    """

    lr_factor = 0.1  # At the rate of new heads, a pretrained decoder diverges.

    def __init__(self, backbone: DetrBackbone, pretrained_rows: Tensor) -> None:
        super().__init__()
        if not (backbone.detector and backbone.is_plain_detr):
            raise InputError("MODEL.DETR.TUNE decoder is for DETR itself; for its kin, use heads")
        detr: Any = backbone.detector.network().get_submodule("model")
        self.decoder: Any = copy.deepcopy(detr.model.decoder)
        self.queries = copy.deepcopy(detr.model.query_position_embeddings)
        self.positions = copy.deepcopy(detr.model.position_embedding)
        self.boxes = copy.deepcopy(detr.bbox_predictor)
        old = detr.class_labels_classifier
        classes = Classifier(old.in_features, len(pretrained_rows) + 1, std=0.0)
        rows = torch.cat([pretrained_rows, torch.tensor([old.out_features - 1])])
        with torch.no_grad():
            classes.weight[rows >= 0] = old.weight[rows[rows >= 0]] / NEW_LAYER_GAIN
            classes.bias.copy_(torch.where(rows >= 0, old.bias[rows], -2.0) / NEW_LAYER_GAIN)
        self.predictor = nn.ModuleDict({"classes": classes})
        self.requires_grad_(True)

    def forward(
        self, features: Features, targets: list[Target] | None
    ) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        memory, sizes = features.maps["detr"].float(), features.image_sizes
        rows, columns = (torch.arange(side, device=memory.device) for side in memory.shape[2:])
        inside = torch.stack(
            [(STRIDE * rows < h)[:, None] & (STRIDE * columns < w) for h, w in sizes]
        )
        places = self.positions(memory.shape, memory.device, memory.dtype, inside)
        queries = self.queries.weight.expand(len(sizes), -1, -1)
        hidden = self.decoder(
            inputs_embeds=torch.zeros_like(queries),
            object_queries_position_embeddings=queries,
            encoder_hidden_states=memory.flatten(2).transpose(1, 2),
            spatial_position_embeddings=places.flatten(2).transpose(1, 2),
            encoder_attention_mask=inside.flatten(1) if len(sizes) > 1 else None,
        ).last_hidden_state.float()
        with full_precision(memory.device):
            logits = NEW_LAYER_GAIN * self.predictor["classes"](hidden)
            boxes = box_convert(self.boxes(hidden).sigmoid(), "cxcywh", "xyxy")
            losses = {} if targets is None else set_losses(logits, boxes, targets)
        return boxes, logits.softmax(2)[:, :, :-1], losses


def set_losses(logits: Tensor, boxes: Tensor, targets: list[Target]) -> dict[str, Tensor]:
    """Match (B, Q, C + 1) `logits` and (B, Q, 4) `boxes` one to one with the targets."""
    from scipy.optimize import linear_sum_assignment

    background, known = (
        logits.shape[2] - 1,
        known_of_rows([x.known for x in targets], [1] * len(targets)),
    )
    logits = among_known(logits, None if known is None else known[:, None])
    classes = torch.full(logits.shape[:2], background, device=logits.device)
    error, count = boxes.new_zeros(()), 0
    for image, (true_boxes, labels, *_) in enumerate(targets):
        ours, true = (box_convert(x, "xyxy", "cxcywh") for x in (boxes[image], true_boxes))
        distance = L1_WEIGHT * (ours[:, None] - true).abs().sum(2)
        cost = distance - logits[image].softmax(1)[:, labels]
        cost = cost - GIOU_WEIGHT * generalized_box_iou(boxes[image], true_boxes)
        queries, matches = linear_sum_assignment(cost.detach().nan_to_num().cpu())
        classes[image, queries] = labels[matches]
        overlap = generalized_box_iou_loss(boxes[image, queries], true_boxes[matches], "sum")
        error = error + distance[queries, matches].sum() + GIOU_WEIGHT * overlap
        count += len(matches)
    weights = torch.where(classes == background, BACKGROUND_WEIGHT, 1.0)
    entropy = F.cross_entropy(logits.transpose(1, 2), classes, reduction="none")
    return {
        "loss_detr_class": global_mean((weights * entropy).sum(), weights.sum()),
        "loss_detr_box": global_mean(error, count),
    }
