"""Our model files in Detectron2's `DefaultPredictor` and `Visualizer`."""

from typing import Any

from detectron2.config import CfgNode
from detectron2.data import MetadataCatalog

from hier_sgg.checkpoint.loading import read_info
from hier_sgg.data import OutputWords, to_candidates
from hier_sgg.files import StrPath
from hier_sgg.graphs import TOP_K, choose_relations
from hier_sgg.metrics import PROTOCOLS
from hier_sgg.modeling.sources import source_type
from hier_sgg.structures import SceneGraph


def model_config(weights: StrPath | None = None) -> CfgNode:
    """The config of a model file, of the run in a folder, or for None, of the default model.

    Its DATASETS.TEST names metadata with the model's classes, which is where `Visualizer` looks.
    """
    cfg = read_info(weights).cfg
    names, name = OutputWords.of(cfg).vocabulary, f"the classes of {cfg.MODEL.WEIGHTS}"
    classes = {"thing_classes": list(names.objects), "predicate_classes": list(names.predicates)}
    vars(MetadataCatalog.get(name)).update(classes)  # The file may have changed since last time.
    cfg.DATASETS.TEST = (name,)
    cfg.TEST.GIVEN_RELATED = False
    cfg.TEST.EARLY_STOP = False  # `to_scene_graph` may read further than the protocols do.
    return cfg


def to_scene_graph(
    output: dict[str, Any], cfg: CfgNode, *, top_k: int = TOP_K, min_score: float | None = None
) -> SceneGraph:
    """The graph that `SceneGraphPredictor` would give, from one image's output of `cfg`'s model."""
    words = OutputWords.of(cfg)
    return choose_relations(
        to_candidates(output, words.vocabulary, ""),
        words.hierarchy,
        detected=source_type(cfg).task == "sgdet",
        top_k=top_k,
        min_score=min_score,
        sure_scores=cfg.TEST.SURE_SCORES,
        verb_rate=cfg.MODEL.ROI_RELATION_HEAD.VERB_RATE,
        label_rate=cfg.MODEL.ROI_RELATION_HEAD.LABEL_RATE,
        nms=triplet_nms(cfg),
    )


def triplet_nms(cfg: CfgNode) -> float | None:
    """A model that leaves duplicate boxes in, as F-Net's recipe does, counts on triplet NMS."""
    suppresses = cfg.MODEL.ROI_RELATION_HEAD.OBJECT_NMS_THRESH < 1
    return PROTOCOLS["fnet"].nms if source_type(cfg).gives_proposals and not suppresses else None
