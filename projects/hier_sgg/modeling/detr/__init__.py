"""Objects from a pretrained detector of the DETR family, as it is or tuned on cached features.

Inside this package B is images, Q is boxes an image, and boxes are shares of the image.
"""

from detectron2.config import CfgNode

from hier_sgg.config import one_of
from hier_sgg.errors import InputError

from .backbone import DetrBackbone
from .classes import detector_classes
from .detector import Detector
from .heads import Heads
from .tuned_decoder import TunedDecoder

__all__ = ["Detector", "DetrBackbone", "build_detector"]


def build_detector(cfg: CfgNode, backbone: DetrBackbone) -> Detector:
    detr, data = cfg.MODEL.DETR, cfg.MODEL.DATA
    tune = one_of("MODEL.DETR.TUNE", detr.TUNE, ("none", "decoder", "heads"))
    aliases = dict(detr.ALIASES)
    theirs = detector_classes(data.OBJECTS, backbone.class_names, aliases, detr.EXTRA_CLASSES)
    if tune == "none" and (theirs < 0).all():
        raise InputError(
            f"{detr.NAME} knows none of the data's classes. Tune it with MODEL.DETR.TUNE, or give "
            "its names for them in MODEL.DETR.ALIASES"
        )
    tuned: Heads | TunedDecoder | None = None
    if tune == "decoder":
        tuned = TunedDecoder(backbone, theirs)
    elif tune == "heads":
        tuned = Heads(backbone, theirs, detr.DROPOUT)
    return Detector(
        theirs,
        tuned,
        learned=[tuned is not None and count > 0 for count in data.OBJECT_COUNTS],
        limit=detr.DETECTIONS,
        nms_thresh=detr.NMS_THRESH,
    )
