"""Training, testing and predicting."""

from .predictor import SceneGraphPredictor
from .run import evaluate, train
from .trainer import Trainer

__all__ = ["SceneGraphPredictor", "Trainer", "evaluate", "train"]
