"""Detection heads that learnt on the ViT alone, made ready to read DETR too.

Most of their training so needs no pass of DETR, which costs three times the ViT's.
"""

from pathlib import Path

import torch
from detectron2.config import CfgNode
from detectron2.modeling import build_backbone

from hier_sgg.checkpoint.weights import Weights

_TUNED = "detector.tuned."
FIRST_TRUST = 0.3


def write_widened(alone: Weights, cfg: CfgNode, path: Path) -> None:
    """First weights for the model of `cfg`, in which all that DETR gives has the weight 0."""
    backbone = build_backbone(cfg)
    tensors = alone.tensors | backbone.state_dict(prefix="backbone.")
    hidden = len(tensors[f"{_TUNED}refiner.mlp.0.weight"])
    # Where each layer's new inputs start, and how many there are. Eight numbers give a box's place.
    inputs = {
        "mix": (0, backbone.channels),
        "refiner.by_class": (hidden, backbone.channels),
        "refiner.mlp.0": (-8, len(backbone.class_names)),
    }
    for layer, (start, count) in inputs.items():
        weight = tensors[key := f"{_TUNED}{layer}.weight"]
        zeros = weight.new_zeros(len(weight), count)
        tensors[key] = torch.cat([weight[:, :start], zeros, weight[:, start:]], 1)
    torch.save(tensors | {f"{_TUNED}refiner.trust": torch.tensor(FIRST_TRUST)}, path)
