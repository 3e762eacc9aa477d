"""The frameworks: each proposes pairs and regions, and reasons over them in its own way."""

from .base import (
    FRAMEWORK_REGISTRY,
    Branch,
    Framework,
    ObjectPredictor,
    Outputs,
    Reasoning,
    build_framework,
)
from .fnet import FNet
from .frequency import Frequency
from .graph_rcnn import GraphRCNN
from .isgg import ISGG
from .light import Light
from .motifs import Motifs
from .msdn import MSDN

__all__ = [
    "FRAMEWORK_REGISTRY",
    "ISGG",
    "MSDN",
    "Branch",
    "FNet",
    "Framework",
    "Frequency",
    "GraphRCNN",
    "Light",
    "Motifs",
    "ObjectPredictor",
    "Outputs",
    "Reasoning",
    "build_framework",
]
