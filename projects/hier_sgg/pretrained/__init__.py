"""The models that come with the package, by name."""

from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).parent
_NON_COMMERCIAL = "non-commercial research and education only, as it learnt from Flickr30k Entities"


class NamedModel(NamedTuple):
    summary: str
    terms: str


NAMED_MODELS = {
    "default": NamedModel("finds objects in a photo, and relates them", _NON_COMMERCIAL),
    "fast": NamedModel("the same without DETR: quicker, and finds less", _NON_COMMERCIAL),
    "boxes": NamedModel(
        "relates your boxes by their names and places, and reads no pixels",
        "any use, with credit to Visual Genome (CC BY 4.0), V-COCO and HICO-DET (MIT)",
    ),
}


def model_path(name: str) -> Path:
    return FOLDER / f"{name}.safetensors"
