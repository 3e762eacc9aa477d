"""Pretrained weights from the Hugging Face hub or from a folder."""

import json
import logging
import zlib
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors.torch import load_file
from torch import nn

from hier_sgg.errors import InputError

logger = logging.getLogger(__name__)

WEIGHTS = "model.safetensors"


def hub_file(name: str, file_name: str) -> Path:
    """A file of the model `name`, which is a folder or a hub name. Only the first use downloads."""
    if Path(name).is_dir():
        if not Path(name, file_name).is_file():
            raise InputError(f"the model folder {name} has no {file_name}")
        return Path(name, file_name)
    if Path(name).is_absolute():
        raise InputError(f"there is no folder {name}; put it back, or beside the model file")
    try:
        if isinstance(cached := try_to_load_from_cache(name, file_name), str):
            return Path(cached)
        logger.info(f"Downloading {file_name} of {name}. This is needed only once.")
        return Path(hf_hub_download(name, file_name))
    except Exception as error:  # The hub's client has no one class for its errors.
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{name} is not a folder, and its {file_name} cannot be downloaded from the Hugging "
            "Face hub. If this machine is offline, run the command once on one that is not, and "
            f"copy its ~/.cache/huggingface (or $HF_HOME) here. The cause: {reason}"
        ) from None


def load_detector(name: str) -> tuple[Any, dict[str, Any]]:
    """A `transformers` detector and its preprocessing settings. No code comes with it."""
    import transformers  # It takes a second, which other models need not pay.

    folder = hub_file(name, "config.json").parent
    settings = json.loads(hub_file(name, "preprocessor_config.json").read_bytes())
    hub_file(name, WEIGHTS)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        model, report = transformers.AutoModelForObjectDetection.from_pretrained(
            folder,
            dtype=torch.float32,
            use_safetensors=True,
            trust_remote_code=False,
            attn_implementation="eager",  # A CPU trains it three times as fast as the fused form.
            output_loading_info=True,
        )
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"{name} cannot be loaded as an object detector: {reason}") from None
    if report["missing_keys"]:
        raise InputError(
            f"{name} is not a trained detector: it has no {min(report['missing_keys'])}"
        )
    return model, settings


def checksum_of(name: str) -> int:
    """Of a sample of every stored tensor. It does not depend on their names or their order."""
    tensors = load_file(hub_file(name, WEIGHTS)).values()
    samples = (x.flatten()[::97].float() for x in tensors if x.is_floating_point())
    return sum(zlib.crc32(sample.numpy().tobytes()) for sample in samples)


def vit_source(name: str) -> str:
    return name if Path(name).is_dir() or "/" in name else f"timm/{name}"


def load_vit(name: str, size: int) -> nn.Module:
    """One of timm's vision transformers for `size` × `size` pixels, by name or from a folder."""
    import timm

    source = vit_source(name)
    folder = hub_file(source, "config.json").parent
    hub_file(source, WEIGHTS)
    try:
        options = {"pretrained": True, "img_size": size, "weight_init": "skip"}
        model: Any = timm.create_model(f"local-dir:{folder}", **options)  # type: ignore[arg-type]
        for block in model.blocks:
            block.attn.fused_attn = torch.cuda.is_available()  # A CPU is faster without.
    except Exception as error:
        raise InputError(f"{name} cannot be loaded as a vision transformer: {error}") from None
    return model.eval()
