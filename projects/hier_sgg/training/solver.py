"""The optimizer."""

from collections.abc import Iterator
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.solver.build import get_default_optimizer_params, maybe_add_gradient_clipping
from detectron2.utils.events import get_event_storage
from torch import nn

from hier_sgg.errors import one_of


def build_optimizer(cfg: CfgNode, model: nn.Module) -> torch.optim.Optimizer:
    """Detectron2's SGD, or AdamW, with rates for the model's parts and clipping by total norm."""
    solver, groups, grouped = cfg.SOLVER, [], set[nn.Parameter]()
    decay = solver.WEIGHT_DECAY_FREQUENCY_BIAS
    overrides = {} if decay is None else {"table": {"weight_decay": decay}}  # `FrequencyBias`'s.
    for part, factor in _parts(model, solver.BACKBONE_LR_FACTOR):
        for group in get_default_optimizer_params(
            part,
            base_lr=solver.BASE_LR * factor,
            weight_decay=solver.WEIGHT_DECAY,
            weight_decay_norm=solver.WEIGHT_DECAY_NORM,
            bias_lr_factor=solver.BIAS_LR_FACTOR,
            weight_decay_bias=solver.WEIGHT_DECAY_BIAS,
            overrides=dict(overrides),  # It adds the biases' own.
        ):
            if new := [parameter for parameter in group["params"] if parameter not in grouped]:
                groups.append(group | {"params": new})
                grouped.update(new)
    # A fused step would see float16's gradients before they are unscaled, and clip them wrongly.
    options: dict[str, Any] = {"lr": solver.BASE_LR, "fused": not solver.AMP.ENABLED}
    if one_of("SOLVER.OPTIMIZER", solver.OPTIMIZER, ("SGD", "AdamW")) == "SGD":
        options |= {"momentum": solver.MOMENTUM, "nesterov": solver.NESTEROV}
    optimizer = maybe_add_gradient_clipping(cfg, getattr(torch.optim, solver.OPTIMIZER))(
        groups, **options
    )
    parameters = [parameter for group in groups for parameter in group["params"]]

    def before_step(*_: Any) -> None:
        if solver.BACKBONE_START_ITER and get_event_storage().iter < solver.BACKBONE_START_ITER:
            model.get_submodule("backbone").zero_grad()
        if solver.MAX_GRAD_NORM:
            nn.utils.clip_grad_norm_(parameters, solver.MAX_GRAD_NORM, foreach=True)

    optimizer.register_step_pre_hook(before_step)
    return optimizer


def _parts(model: nn.Module, backbone_factor: float) -> Iterator[tuple[nn.Module, float]]:
    """The modules that get groups of their own, with the factors of their rates.

    A checkpoint holds the optimizer's state by place, so this order is part of its format.
    """
    for name, part in model.named_children():
        factor = backbone_factor if name == "backbone" else getattr(part, "lr_factor", 1)
        for module in [*part.children(), part] if name == "source" else [part]:
            yield module, factor
