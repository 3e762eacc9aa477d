"""A pretrained detector with the light framework as one ONNX graph, from image to triplets."""

import json
import warnings
from contextlib import ExitStack
from dataclasses import replace
from io import BytesIO
from typing import Any

import onnx
import torch
from detectron2.config import CfgNode
from torch import Tensor, nn
from torch.nn import functional as F

from hier_sgg.checkpoint.loading import load_model, read_info
from hier_sgg.errors import InputError
from hier_sgg.files import StrPath, atomic_write
from hier_sgg.modeling import Objects, Stage
from hier_sgg.modeling.objects import extent_of
from hier_sgg.structures import triplet_score
from hier_sgg.words import Words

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
        self.model.source.register_forward_hook(_pad_objects)
        self.is_bgr = cfg.INPUT.FORMAT == "BGR"
        self.shorter, self.longer = cfg.INPUT.MIN_SIZE_TEST, cfg.INPUT.MAX_SIZE_TEST

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        original = extent_of(image.shape[:2]).double()  # type: ignore[arg-type]
        scale = (self.shorter / original.min()).minimum(self.longer / original.max())
        extent = (original * (scale if self.shorter else 1) + 0.5).long().clamp(min=1)
        size: Any = extent[1], extent[0]
        pixels = image.permute(2, 0, 1)[None].float()
        pixels = F.interpolate(pixels, size, mode="bilinear", antialias=True).round()[0]
        inputs = {"image": pixels.flip(0) if self.is_bgr else pixels}
        output = self.model.inference(inputs | {"height": image.shape[0], "width": image.shape[1]})
        objects, pairs = output["instances"], output["relations"].pairs
        best, predicates = output["relations"].values.max(1)
        ends = objects.scores[pairs[:, 0]], objects.scores[pairs[:, 1]]
        order = triplet_score(*ends, best).argsort(descending=True)
        boxes, labels = objects.pred_boxes.tensor, objects.pred_classes
        return boxes, labels, objects.scores, pairs[order], predicates[order], best[order]


def _pad_objects(_: nn.Module, __: Any, output: tuple[list[Objects], Any]) -> Any:
    """Add two empty boxes, which the decoder drops: ONNX Runtime cannot reshape zero pairs."""
    (objects,), losses = output
    rows = {name: getattr(objects, name) for name in ("boxes", "scores", "labels")}
    rows = {name: torch.cat([x, x.new_zeros(2, *x.shape[1:])]) for name, x in rows.items()}
    return [replace(objects, **rows)], losses


def export_onnx(
    path: StrPath,
    weights: StrPath | None = None,
    objects: Words | None = None,
    predicates: Words | None = None,
) -> None:
    """Write the model to `path`, with its names as metadata. See `SceneGraphPredictor`."""
    cfg = read_info(weights, objects, predicates).cfg
    cfg.MODEL.DEVICE, cfg.MODEL.PRECISION, cfg.TEST.GIVEN_RELATED = "cpu", "float32", False
    model, traced = ImageToTriplets(cfg).eval(), BytesIO()
    stages = [module for module in model.modules() if isinstance(module, Stage)]
    if not cfg.MODEL.RELATION_ON or not all(stage.is_traceable for stage in stages):
        raise InputError(
            f"{cfg.MODEL.WEIGHTS} cannot be exported: that needs an SGDet model with "
            "the Detr source and the Light framework, without CONTEXT"
        )
    example = torch.randint(256, (300, 400, 3), dtype=torch.uint8, generator=torch.Generator())
    with ExitStack() as stack, torch.no_grad():
        model.model.backbone(torch.zeros(1, 3, 64, 64))  # Or its loading would be traced too.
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
    words = model.model.decoder.words
    names = {"objects": words.vocabulary.objects, "predicates": words.vocabulary.predicates}
    names["parents"] = list(map(words.hierarchy.parent_of, words.vocabulary.predicates))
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


def _count_up(graph: Any, mask: Any, dim: Any, *_: Any) -> Any:
    """The exporter may leave the mask as booleans, which ONNX cannot sum."""
    return graph.op("CumSum", graph.op("Cast", mask, to_i=onnx.TensorProto.INT64), dim)


_TRANSLATIONS: dict[str, Any] = {
    "aten::asinh": _asinh,
    "aten::cumsum": _count_up,
    "aten::scatter_reduce": _scatter_max,
    "aten::_upsample_bilinear2d_aa": _resize,
}
