"""Scene graph evaluation inside Detectron2."""

from .evaluator import SceneGraphEvaluator

__all__ = ["SceneGraphEvaluator"]
