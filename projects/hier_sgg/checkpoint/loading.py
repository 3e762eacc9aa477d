"""A saved model, ready to run."""

from detectron2.config import CfgNode
from detectron2.modeling import build_model

from hier_sgg.config import check_model
from hier_sgg.files import StrPath
from hier_sgg.modeling import SceneGraphRCNN
from hier_sgg.words import Words, read_words

from .model_file import ModelInfo, locate, read_model_info
from .weights import Weights


def read_info(
    weights: StrPath | None, objects: Words | None = None, predicates: Words | None = None
) -> ModelInfo:
    """Of a model file, of the run in a folder, or for None, of the default model.

    Args:
        objects, predicates: the words for its config to answer in, in place of its own.
    """
    info = read_model_info(locate(weights))
    if objects is not None:
        info.cfg.TEST.OBJECTS = list(read_words(objects, "objects"))
    if predicates is not None:
        info.cfg.TEST.PREDICATES = list(read_words(predicates, "predicates"))
    return info


def load_model(cfg: CfgNode) -> SceneGraphRCNN:
    """The model of a `ModelInfo`'s config, in evaluation mode."""
    check_model(cfg)
    model = build_model(cfg).eval()
    Weights.read(cfg.MODEL.WEIGHTS).load_into(model, complete=True)
    return model
