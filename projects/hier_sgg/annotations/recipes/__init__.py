"""Building the data sets behind the project's figures from their official downloads.

A recipe reads under $DETECTRON2_DATASETS, and gives each split's `Part`. datasets/README.md has
the rules.
"""

from collections.abc import Callable

from . import coco, flickr, gqa, visual_genome, vrd
from .parts import Part, write_parts

RECIPES: dict[str, Callable[[], dict[str, Part]]] = {
    "vrd_photos": vrd.photos,
    "vg_layouts": visual_genome.layouts,
    "flickr": flickr.splits,
    "coco_photos": coco.photos,
    "vcoco": coco.vcoco,
    "vcoco_photos": coco.vcoco_photos,
    "gqa_photos": gqa.photos,
}

__all__ = ["RECIPES", "write_parts"]
