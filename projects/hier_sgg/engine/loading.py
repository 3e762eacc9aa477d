"""A saved model, ready to run."""

from detectron2.config import CfgNode
from detectron2.modeling import build_model

from hier_sgg.files import StrPath
from hier_sgg.modeling import SceneGraphRCNN

from .checks import check_model
from .model_file import ModelInfo, locate, read_model_info
from .weights import Weights


def read_info(weights: StrPath | None) -> ModelInfo:
    """Of a model file, of the run in a folder, or for None, of the bundled model."""
    return read_model_info(locate(weights))


def load_model(cfg: CfgNode) -> SceneGraphRCNN:
    """The model of a `ModelInfo`'s config, in evaluation mode."""
    check_model(cfg)
    model = build_model(cfg).eval()
    Weights.read(cfg.MODEL.WEIGHTS).load_into(model, complete=True)
    return model
