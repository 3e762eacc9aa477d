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

__all__ = [
    "FRAMEWORK_REGISTRY",
    "Branch",
    "FNet",
    "Framework",
    "ObjectPredictor",
    "Outputs",
    "Reasoning",
    "build_framework",
]
