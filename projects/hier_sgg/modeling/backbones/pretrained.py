"""Pretrained detectors and vision transformers, by their names on the hub or from folders."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from hier_sgg.errors import InputError
from hier_sgg.hub import model_folder

WEIGHTS = "model.safetensors"


def detector_files(name: str) -> list[Path]:
    """Its configs, and last its weights."""
    return _files(name, "config.json", "preprocessor_config.json", WEIGHTS)


def vit_files(name: str) -> list[Path]:
    return _files(vit_source(name), "config.json", WEIGHTS)


def _files(name: str, *file_names: str) -> list[Path]:
    folder = model_folder(name, *file_names)
    return [folder / file_name for file_name in file_names]


def load_detector(name: str) -> tuple[Any, dict[str, Any]]:
    """A `transformers` detector and its preprocessing settings. No code comes with it."""
    import transformers  # It takes a second, which other models need not pay.

    folder = detector_files(name)[0].parent
    settings = json.loads((folder / "preprocessor_config.json").read_bytes())
    return load_network(name, folder, transformers.AutoModelForObjectDetection), settings


def load_network(name: str, folder: Path, auto_class: Any) -> Any:
    """The network of the detector `name`, whose files are in `folder`."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with blaming(name):
        model, report = auto_class.from_pretrained(
            folder,
            dtype=torch.float32,
            use_safetensors=True,
            trust_remote_code=False,
            attn_implementation="eager",  # A CPU trains it three times as fast as the fused form.
            output_loading_info=True,
        )
    if report["missing_keys"]:
        raise InputError(
            f"{name} is not a trained detector: it has no {min(report['missing_keys'])}"
        )
    return model


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """`transformers` has no one class for the errors that a detector's files cause."""
    try:
        yield
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"{name} cannot be loaded as an object detector: {reason}") from None


def checksum_of(weights: Path) -> int:
    """Of a sample of every stored tensor. It does not depend on their names or their order."""
    try:
        tensors = load_file(weights).values()
    except SafetensorError as error:
        raise InputError(f"{weights} cannot be loaded: {error}") from None
    samples = (x.flatten()[::97].float() for x in tensors if x.is_floating_point())
    return sum(zlib.crc32(sample.numpy().tobytes()) for sample in samples)


def vit_source(name: str) -> str:
    return name if Path(name).is_dir() or "/" in name else f"timm/{name}"


def load_vit(name: str, size: int) -> nn.Module:
    """One of timm's vision transformers for `size` × `size` pixels, by name or from a folder."""
    import timm

    folder = vit_files(name)[0].parent
    try:
        options = {"pretrained": True, "img_size": size, "weight_init": "skip"}
        model: Any = timm.create_model(f"local-dir:{folder}", **options)  # type: ignore[arg-type]
        for block in model.blocks:
            block.attn.fused_attn = torch.cuda.is_available()  # A CPU is faster without.
    except Exception as error:
        raise InputError(f"{name} cannot be loaded as a vision transformer: {error}") from None
    return model.eval()
