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
from .neural_motifs import NeuralMotifs
from .transformer import Transformer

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
    "NeuralMotifs",
    "ObjectPredictor",
    "Outputs",
    "Reasoning",
    "Transformer",
    "build_framework",
]
