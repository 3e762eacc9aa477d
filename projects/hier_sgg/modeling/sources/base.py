"""What a source of objects does, the sources that take given boxes, and the choice of one."""

from collections.abc import Collection
from typing import Any

from detectron2.config import CfgNode, configurable
from detectron2.modeling import Backbone
from detectron2.structures import Instances
from detectron2.utils.registry import Registry
from torch import Tensor, nn

from hier_sgg.data import LabelSpace
from hier_sgg.errors import InputError

from ..backbones import Features, traits_of
from ..objects import Objects, Truth
from ..stage import Row, Stage, class_layouts, look_up

SOURCE_REGISTRY = Registry("OBJECT_SOURCE")
SOURCE_REGISTRY.__doc__ = "`Source` classes, called as `cls(cfg, backbone)`."

SourceOutput = tuple[list[Objects], dict[str, Tensor]]  # Each image's objects, and any losses.


class Source(Stage):
    """A subclass gives `forward`.

    Attributes:
        task: what its figures are called, by what is given: "sgdet", "sgcls" or "predcls".
        gives_names: whether its objects have classes. If not, the relation head classifies.
        gives_proposals: whether its boxes are rough and repeated, for the head to refine.
        needs_boxes: whether a predictor has to be given the objects.
        reads_detections: whether it takes the mapper's "detections", of DATASETS.DETECTIONS.
        in_features: the maps that it reads, for a backbone that computes only what is needed.
    """

    task = "sgdet"
    gives_names, gives_proposals, needs_boxes = True, False, False
    reads_detections = False
    in_features: Collection[str] = ()

    @configurable
    def __init__(self, *, labels: LabelSpace) -> None:
        super().__init__()
        self.labels = labels

    @classmethod
    def from_config(cls, cfg: CfgNode, backbone: Backbone) -> dict[str, Any]:
        return {"labels": LabelSpace.of(cfg)}

    @classmethod
    def classes_of(cls, cfg: CfgNode, labels: LabelSpace, weights: Any) -> tuple[str, ...]:
        """Its classes in a model that is about to be trained; () for all those of `labels`.

        Args:
            weights: the `checkpoint.Weights` that training starts from, or None.
        """
        if cfg.MODEL.FROZEN_DETECTOR and weights is not None and weights.labels is not None:
            return tuple(name for name in weights.labels.source_classes if name in labels.objects)
        return labels.detected

    @classmethod
    def fit_settings(cls, cfg: CfgNode, weights: Any) -> None:
        """Leave out of `cfg` any optional part that the `checkpoint.Weights` cannot fill."""

    def layout(self, inputs: dict[str, Any]) -> Instances:
        """The gt_boxes and gt_classes that a backbone which reads no pixels may see of an image."""
        return inputs["instances"]

    def look(
        self, backbone: Backbone, batch: Any, maps: Collection[str]
    ) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        """Run the backbone. Returns its maps, and what is to become `Features.for_source`."""
        if traits_of(backbone).is_selective:
            return backbone(batch, {*maps, *self.in_features}), {}
        return backbone(batch), {}

    def forward(
        self, features: Features, inputs: list[dict[str, Any]], truth: list[Truth] | None
    ) -> SourceOutput:
        """`inputs` are the mapper's dicts, and `truth` is None at inference."""
        raise NotImplementedError

    def for_task(self, task: str | None) -> "Source":
        """Itself, or for another task the source that takes that task's given objects."""
        return self if task in (None, self.task) else _GIVEN[task](labels=self.labels)

    def row_layouts(self, labels: LabelSpace) -> list[list[Row]]:
        return class_layouts(labels.source_classes)


class Given(Source):
    """The annotated boxes and classes, or the user's."""

    task, needs_boxes = "predcls", True

    def forward(
        self, features: Features, inputs: list[dict[str, Any]], truth: list[Truth] | None
    ) -> SourceOutput:
        if not all("instances" in image for image in inputs):
            raise InputError(f"this model was trained for {self.task}, so it needs boxes")
        classes, device = self.labels.objects, next(iter(features.maps.values())).device
        return [Objects.given(image, classes, device, self.gives_names) for image in inputs], {}


class GivenBoxes(Given):
    """The boxes alone."""

    task, gives_names = "sgcls", False


_GIVEN: dict[str | None, type[Source]] = {"predcls": Given, "sgcls": GivenBoxes}


def source_name(cfg: CfgNode) -> str:
    """MODEL.SOURCE or, where that is empty, the detector that the rest of the config describes."""
    model = cfg.MODEL
    if model.SOURCE:
        return model.SOURCE
    if cfg.DATASETS.DETECTIONS:
        return "Detections"
    if model.BACKBONE.NAME == "build_detr_backbone":
        return "Detr"
    has_second_stage = set(model.ROI_HEADS.IN_FEATURES) <= set(model.RPN.IN_FEATURES)
    is_detectron2s = model.META_ARCHITECTURE == "GeneralizedRCNN" and has_second_stage
    return "RCNN" if is_detectron2s or model.FROZEN_DETECTOR or not model.RELATION_ON else "RPN"


def source_type(cfg: CfgNode) -> type[Source]:
    """The config's detector in SGDet, and else the given objects."""
    detector = look_up(SOURCE_REGISTRY, "MODEL.SOURCE", source_name(cfg))
    return _GIVEN.get(cfg.MODEL.ROI_RELATION_HEAD.TASK, detector)


def keep_detectron2_names(model: nn.Module) -> None:
    """Save and load the tensors of `model.source` without "source." before their names.

    An R-CNN's are then called as in Detectron2, so that its weights go either way as they are.
    A part that is called like one of the model's own, such as "backbone", keeps the prefix.
    """
    model.register_state_dict_post_hook(_drop_prefix)
    model.register_load_state_dict_pre_hook(_add_prefix)


def saved_name(model: nn.Module, name: str) -> str:
    """The key in `model.state_dict()` of the tensor with that path of attributes."""
    short = name.removeprefix("source.")
    return name if hasattr(model, short.partition(".")[0]) else short


def _drop_prefix(model: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for name in [name for name in state if name.startswith(f"{prefix}source.")]:
        state[prefix + saved_name(model, name.removeprefix(prefix))] = state.pop(name)


def _add_prefix(model: Any, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for name in model.source.state_dict(prefix="source."):
        if (saved := prefix + saved_name(model, name)) in state:
            state[prefix + name] = state.pop(saved)
