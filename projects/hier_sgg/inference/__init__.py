"""Scene graphs from a saved model."""

from .predictor import SceneGraphPredictor

__all__ = ["SceneGraphPredictor"]
