"""Where the model computes in int8 or bfloat16, and where it must not."""

from contextlib import AbstractContextManager, nullcontext

import torch


def has_native_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16 is slower than float32, so only real instructions count."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def uses_bfloat16(setting: str, device: torch.device) -> bool:
    return setting == "bfloat16" or (setting == "auto" and has_native_bfloat16(device))


def uses_int8(setting: str, device: torch.device) -> bool:
    """For the frozen detector and ViT."""
    return setting == "auto" and device.type == "cpu"


def mixed_precision(setting: str, device: torch.device) -> AbstractContextManager:
    """The autocast context for MODEL.PRECISION. One that the caller has opened stays in force."""
    if uses_bfloat16(setting, device) and not torch.is_autocast_enabled(device.type):
        return torch.autocast(device.type, torch.bfloat16)
    return nullcontext()


def full_precision(device: torch.device) -> AbstractContextManager:
    """Switch autocast off. Inputs still need `.float()`."""
    return torch.autocast(device.type, enabled=False)
