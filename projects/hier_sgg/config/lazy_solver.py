"""A LazyConfig's `optimizer` and `lr_multiplier`, as the settings of SOLVER that mean the same.

Each comes as a dict of its arguments, with what is called under "_target_". What SOLVER cannot say
is refused, since a run resumes from its settings alone.
"""

from math import isclose
from typing import Any

from detectron2.solver import WarmupParamScheduler, get_default_optimizer_params
from detectron2.utils.registry import locate
from fvcore.common.param_scheduler import CosineParamScheduler, MultiStepParamScheduler
from torch.optim import SGD, AdamW

from hier_sgg.errors import InputError

# What is called, and the arguments that it may have, with that function's own defaults.
_OPTIMIZERS: dict[Any, dict[str, Any]] = {
    SGD: {"params": None, "lr": 1e-3, "weight_decay": 0.0, "momentum": 0.0, "nesterov": False},
    AdamW: {"params": None, "lr": 1e-3, "weight_decay": 0.01, "betas": [0.9, 0.999]},
}
_PARAMS = dict.fromkeys(("model", "base_lr", "weight_decay_norm", "weight_decay_bias"))
_PARAMS_OF = {get_default_optimizer_params: _PARAMS | {"bias_lr_factor": 1.0}}
_SCHEDULES: dict[Any, dict[str, Any]] = {
    MultiStepParamScheduler: {"values": [], "milestones": [], "num_updates": None},
    CosineParamScheduler: {"start_value": None, "end_value": None},
}
_WARMUP = {"scheduler": None, "warmup_factor": 1.0, "warmup_length": 0.0, "warmup_method": "linear"}
_ADVICE = "For anything else, override the Trainer's build_optimizer or build_lr_scheduler"


def called(call: Any) -> Any:
    """What a LazyCall calls. None for anything else."""
    target = call.get("_target_") if isinstance(call, dict) else None
    return locate(target) if isinstance(target, str) else target


def optimizer_settings(call: Any) -> dict[str, Any]:
    own = _arguments("optimizer", call, _OPTIMIZERS)
    if list(own.get("betas", ())) != _OPTIMIZERS[called(call)].get("betas", []):
        raise InputError(f"the optimizer's betas must be PyTorch's own. {_ADVICE}")
    groups = own["params"] or {"_target_": get_default_optimizer_params}
    groups = _arguments("optimizer.params", groups, _PARAMS_OF)
    if groups["base_lr"] not in (None, own["lr"]):
        raise InputError(f"optimizer.params.base_lr must be the optimizer's lr. {_ADVICE}")
    norm_decay = groups["weight_decay_norm"]
    return {
        "OPTIMIZER": called(call).__name__,
        "BASE_LR": own["lr"],
        "MOMENTUM": own.get("momentum", 0.0),
        "NESTEROV": own.get("nesterov", False),
        "WEIGHT_DECAY": own["weight_decay"],
        "WEIGHT_DECAY_NORM": own["weight_decay"] if norm_decay is None else norm_decay,
        "WEIGHT_DECAY_BIAS": groups["weight_decay_bias"],
        "BIAS_LR_FACTOR": groups["bias_lr_factor"],
    }


def schedule_settings(call: Any, max_iter: int) -> dict[str, Any]:
    """A multiplier is a function of the share of the run that is done, so it needs `max_iter`."""
    warmup: dict[str, Any] = _WARMUP | {"scheduler": call}
    if called(call) is WarmupParamScheduler:
        warmup = _arguments("lr_multiplier", call, {WarmupParamScheduler: _WARMUP})
    own = _arguments("lr_multiplier", warmup["scheduler"], _SCHEDULES)
    settings = {
        "WARMUP_FACTOR": warmup["warmup_factor"],
        "WARMUP_ITERS": round(warmup["warmup_length"] * max_iter),
        "WARMUP_METHOD": warmup["warmup_method"],
    }
    if own == {"start_value": 1, "end_value": 0}:
        return settings | {"LR_SCHEDULER_NAME": "WarmupCosineLR"}
    values = own.get("values") or [0]
    gamma = values[min(1, len(values) - 1)]
    if not all(isclose(value, gamma**step) for step, value in enumerate(values)):
        raise InputError(
            "lr_multiplier must start at 1, and fall to 0 by a cosine or by the same factor at "
            f"each milestone. {_ADVICE}"
        )
    # As in fvcore: a last milestone stands for the end, and without any the steps are even.
    ends = own["milestones"] or list(range(1, len(values) + 1))
    length = own["num_updates"] if own["milestones"] and own["num_updates"] else ends[-1]
    steps = [-(-end * max_iter // length) for end in ends[: len(values) - 1]]
    return settings | {"LR_SCHEDULER_NAME": "WarmupMultiStepLR", "GAMMA": gamma, "STEPS": steps}


def _arguments(name: str, call: Any, choices: dict[Any, dict[str, Any]]) -> dict[str, Any]:
    if (defaults := choices.get(called(call))) is None:
        names = " or ".join(choice.__name__ for choice in choices)
        raise InputError(f"{name} must be a LazyCall of {names}. {_ADVICE}")
    given = {key: value for key, value in call.items() if key != "_target_"}
    if unknown := sorted(given.keys() - defaults.keys()):
        raise InputError(f"{name} takes {', '.join(defaults)}, and not {unknown[0]}. {_ADVICE}")
    return defaults | given
