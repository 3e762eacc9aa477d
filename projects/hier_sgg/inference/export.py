"""A pretrained detector with the light framework as one ONNX graph, from image to triplets."""

import json
import warnings
from contextlib import ExitStack
from io import BytesIO
from typing import Any

import onnx
import torch
from detectron2.config import CfgNode
from torch import Tensor, nn
from torch.nn import functional as F

from hier_sgg.checkpoint.loading import load_model, read_info
from hier_sgg.config import has_detector, uses_detr
from hier_sgg.errors import InputError
from hier_sgg.files import StrPath, atomic_write
from hier_sgg.modeling import RelationHead
from hier_sgg.modeling.feature_cache import Features
from hier_sgg.modeling.objects import Objects, extent_of
from hier_sgg.structures import triplet_score

OPSET = 18  # The first whose Resize can antialias.
OUTPUTS = {
    **dict.fromkeys(("boxes", "labels", "scores"), "objects"),
    **dict.fromkeys(("pairs", "predicates", "predicate_scores"), "relations"),
}


class ImageToTriplets(nn.Module):
    """From an (H, W, 3) uint8 RGB image to `SceneGraph`'s arrays of the names in `OUTPUTS`."""

    def __init__(self, cfg: CfgNode) -> None:
        super().__init__()
        self.model: Any = load_model(cfg)
        self.shorter, self.longer = cfg.INPUT.MIN_SIZE_TEST, cfg.INPUT.MAX_SIZE_TEST

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        original = extent_of(image.shape[:2]).double()  # type: ignore[arg-type]
        scale = (self.shorter / original.min()).minimum(self.longer / original.max())
        extent = (original * (scale if self.shorter else 1) + 0.5).long().clamp(min=1)
        size: Any = extent[1], extent[0]
        pixels = image.permute(2, 0, 1)[None].float()
        pixels = F.interpolate(pixels, size, mode="bilinear", antialias=True).round()
        features = self.model.backbone(pixels / self.model.pixel_std)
        candidates, scores, _ = self.model.detector.candidates(features, [size])
        shares, scores, labels = self.model.detector.select(candidates[0], scores[0])
        boxes = shares * extent.float().repeat(2)
        objects = Objects(size, _padded(boxes), _padded(scores), _padded(labels))
        relations = triplets(self.model.relation_head, features, objects)
        return shares * original.float().repeat(2), labels, scores, *relations


def _padded(rows: Tensor) -> Tensor:
    """With two more objects, of score 0: ONNX Runtime cannot reshape an empty list of pairs."""
    return torch.cat([rows, rows.new_zeros(2, *rows.shape[1:])])


def triplets(head: RelationHead, features: Features, objects: Objects) -> tuple[Tensor, ...]:
    """(R, 2) pairs, best first, with their (R,) likeliest predicates and those probabilities."""
    _, pairs, score_pairs = head.reason(features, objects)
    best, predicates = head.decoder.probabilities(score_pairs(torch.arange(pairs.shape[0]))).max(1)
    ends = objects.scores[pairs[:, 0]], objects.scores[pairs[:, 1]]
    scores, order = triplet_score(*ends, best).sort(descending=True)
    order = order[scores > 0]
    return pairs[order], predicates[order], best[order]


def export_onnx(path: StrPath, weights: StrPath | None = None) -> None:
    """Write the model to `path`, with its names as metadata. None is the bundled model."""
    cfg = read_info(weights).cfg
    head, data = cfg.MODEL.ROI_RELATION_HEAD, cfg.MODEL.DATA
    is_light = cfg.MODEL.RELATION_ON and head.FRAMEWORK == "Light" and head.CONTEXT.KIND == "none"
    if not (uses_detr(cfg) and has_detector(cfg) and is_light):
        raise InputError(
            f"{cfg.MODEL.WEIGHTS} cannot be exported: that needs an SGDet model with "
            "build_detr_backbone and the Light framework, without CONTEXT"
        )
    cfg.MODEL.update(DEVICE="cpu", PRECISION="float32")
    cfg.TEST.GIVEN_RELATED = False
    model, traced = ImageToTriplets(cfg).eval(), BytesIO()
    example = torch.randint(256, (300, 400, 3), dtype=torch.uint8, generator=torch.Generator())
    with ExitStack() as stack, torch.no_grad():
        stack.enter_context(warnings.catch_warnings(action="ignore"))  # One for each constant.
        for name, translation in _TRANSLATIONS.items():
            torch.onnx.register_custom_op_symbolic(name, translation, OPSET)
            stack.callback(torch.onnx.unregister_custom_op_symbolic, name, OPSET)
        torch.onnx.export(
            model,
            (example,),
            traced,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET,
            input_names=["image"],
            output_names=list(OUTPUTS),
            dynamic_axes={"image": {0: "height", 1: "width"}}
            | {k: {0: v} for k, v in OUTPUTS.items()},
        )
    graph = onnx.load_from_string(traced.getvalue())
    parents = [data.PARENTS[parent] for parent in data.PARENT_INDEX]
    names = {"objects": data.OBJECTS, "predicates": data.PREDICATES, "parents": parents}
    onnx.helper.set_model_props(graph, {key: json.dumps(value) for key, value in names.items()})
    with atomic_write(path) as temporary:
        temporary.write_bytes(graph.SerializeToString())


# Operations that PyTorch's exporter lacks or mistypes, in the one form that the model uses.


def _asinh(graph: Any, x: Any) -> Any:
    return graph.op("Asinh", x)


def _scatter_max(graph: Any, x: Any, dim: Any, index: Any, values: Any, *_: Any) -> Any:
    return graph.op("ScatterElements", x, index, values, axis_i=1, reduction_s="max")


def _resize(graph: Any, maps: Any, size: Any, *_: Any) -> Any:
    absent = graph.op("prim::Constant")
    absent.setType(torch._C.OptionalType.ofTensor())
    return graph.op(
        "Resize", maps, absent, absent, size, mode_s="linear", antialias_i=1, axes_i=[2, 3]
    )


_TRANSLATIONS: dict[str, Any] = {
    "aten::asinh": _asinh,
    "aten::scatter_reduce": _scatter_max,
    "aten::_upsample_bilinear2d_aa": _resize,
}
