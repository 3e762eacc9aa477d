"""Training a model, and scoring it on the test sets."""

import hier_sgg.config  # noqa: F401  First, as it says what to install if Detectron2 is missing.

from .configure import configure_from_data
from .run import evaluate, train
from .trainer import Trainer

__all__ = ["Trainer", "configure_from_data", "evaluate", "train"]
