"""Scene graphs from a saved model."""

from .detectron2_interop import model_config, to_scene_graph
from .predictor import SceneGraphPredictor

__all__ = ["SceneGraphPredictor", "model_config", "to_scene_graph"]
