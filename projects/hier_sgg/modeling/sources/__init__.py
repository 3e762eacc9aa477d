"""Stage 1, the sources of objects. Start at base.py."""

from .base import SOURCE_REGISTRY, Given, Source, keep_detectron2_names, source_name, source_type
from .detections import Detections
from .detr import Detr
from .rcnn import RCNN, RPN

__all__ = [
    "RCNN",
    "RPN",
    "SOURCE_REGISTRY",
    "Detections",
    "Detr",
    "Given",
    "Source",
    "keep_detectron2_names",
    "source_name",
    "source_type",
]
