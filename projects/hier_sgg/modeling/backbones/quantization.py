"""From a frozen PyTorch network to an ONNX graph that multiplies in int8.

A linear layer scales its input anew for each image. Convolutions pass int8 maps to each other, so
their scales are fixed, from the ranges that they take on views of the example photo.
"""

import logging
import tempfile
import warnings
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import resources
from pathlib import Path
from types import SimpleNamespace

import onnx
import onnxruntime
import torch
from onnxruntime import quantization
from torch import Tensor, nn
from torch.nn import functional as F

from hier_sgg.annotations import read_image

from .int8 import PROVIDERS, Int8Network
from .networks import Network

logger = logging.getLogger(__name__)

Layer = nn.Conv2d | nn.Linear

OPSET = 18
# Weights go from -64 to 64. Without VNNI, an x86 adds two products in 16 bits, which 127 overflows.
STEPS = 64
MOST_ERROR = 0.3  # Of the int8 map, as a share of the true one's length.
_BETWEEN_CONVOLUTIONS = "Add", "Relu"
_LEVELS = onnxruntime.GraphOptimizationLevel
_WEIGHTS = {"per_channel": True, "reduce_range": True, "weight_type": quantization.QuantType.QInt8}


def quantized(name: str, network: Network) -> bytes:
    """The graph, or b"" if int8 does not serve this network. The network's weights are spoilt."""
    layers = _layers_to_round(network)
    if not layers:
        return b""
    logger.info(f"Preparing {name} for the CPU. This is needed only once.")
    *views, unseen = _views(network.size)
    true_map = network(unseen)[0]
    _round_weights(network, layers, views)
    try:
        with tempfile.TemporaryDirectory() as folder, _silence():
            path = Path(folder, "network.onnx")
            _export(network, views[0], path)
            _optimize(path, _LEVELS.ORT_ENABLE_BASIC)  # The weights become plain constants.
            _quantize(path, layers, views)
            _optimize(path, _LEVELS.ORT_ENABLE_EXTENDED)  # The fusions that suit every CPU.
            graph = path.read_bytes()
        error = float((Int8Network(graph)(unseen)[0] - true_map).norm() / true_map.norm())
    except (RuntimeError, ValueError) as failure:  # It has an operation that ONNX lacks.
        reason = str(failure).strip().partition("\n")[0]
    else:
        if error <= MOST_ERROR:
            return graph
        reason = f"its map would be off by {error:.0%}"
    logger.info(f"{name} will not run in int8: {reason}")
    return b""


def _layers_to_round(network: Network) -> list[Layer]:
    """The layer that reads the three colours is left out: it would cause most of the error."""
    modules = (module for part in network.coarse_parts() for module in part.modules())
    return [x for x in modules if isinstance(x, Layer) and x.weight.shape[1] > 3]


def _views(size: tuple[int, int] | None) -> list[Tensor]:
    """(1, 3, H, W) parts of the example photo, in other colours and contrasts."""
    pixels = read_image(Path(str(resources.files("hier_sgg") / "pretrained" / "example.jpg")))
    photo = torch.tensor(pixels).permute(2, 0, 1)[None] / 255
    height, width = photo.shape[2:]
    views = [
        photo,
        photo[:, [1, 2, 0], height // 4 : -height // 4, width // 4 : -width // 4].flip(3),
        (2 * photo[:, [2, 1, 0]] - photo.mean()).clamp(0, 1).flip(3),
        photo[:, :, : 3 * height // 4, width // 4 :].flip(3),
    ]
    # The last has a size of its own, to show that the graph has not learnt the others'.
    sizes = [size or (320, 448)] * (len(views) - 1) + [size or (330, 270)]
    return [
        F.interpolate(view, shape, mode="bilinear", antialias=True)
        for view, shape in zip(views, sizes, strict=True)
    ]


def _round_weights(network: Network, layers: Sequence[Layer], views: Sequence[Tensor]) -> None:
    """Round the weights, and let each bias make up for what that does to the mean output."""
    means = defaultdict(list)

    def note(layer: Layer, inputs: tuple[Tensor, ...]) -> None:
        rows = inputs[0].movedim(1, -1) if isinstance(layer, nn.Conv2d) else inputs[0]
        means[layer].append(rows.flatten(0, -2).mean(0))

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_pre_hook(note))
        for view in views:
            network(view)
    for layer, inputs in means.items():
        weight = layer.weight.reshape(*layer.weight.shape[:2], -1)
        step = weight.abs().amax((1, 2), keepdim=True).clamp(min=1e-12) / STEPS
        rounded = (weight / step).round() * step
        if layer.bias is not None and getattr(layer, "groups", 1) == 1:
            layer.bias += (weight - rounded).sum(2) @ torch.stack(inputs).mean(0)
        layer.weight.copy_(rounded.view_as(layer.weight))


def _export(network: Network, example: Tensor, path: Path) -> None:
    torch.onnx.export(
        network,
        (example,),
        path,
        dynamo=False,
        opset_version=OPSET,
        input_names=["image"],
        dynamic_axes=None if network.size else {"image": {2: "height", 3: "width"}},
    )


def _optimize(path: Path, level: onnxruntime.GraphOptimizationLevel) -> None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.optimized_model_filepath = level, str(path)
    options.log_severity_level = 3
    options.add_session_config_entry("optimization.enable_gelu_approximation", "1")
    onnxruntime.InferenceSession(  # That fusion would only be undone by the quantiser.
        path.read_bytes(), options, PROVIDERS, disabled_optimizers=["MatMulAddFusion"]
    )


def _quantize(path: Path, layers: Sequence[Layer], views: Sequence[Tensor]) -> None:
    convolutions, products = _nodes_of(layers, onnx.load(path).graph)
    if convolutions:
        feeds = ({"image": view.contiguous().numpy()} for view in views)
        quantization.quantize_static(
            path,
            path,
            SimpleNamespace(get_next=partial(next, feeds, None)),
            nodes_to_quantize=convolutions,
            op_types_to_quantize=["Conv", *_BETWEEN_CONVOLUTIONS],
            activation_type=quantization.QuantType.QUInt8,
            **_WEIGHTS,
        )
    quantization.quantize_dynamic(
        path,
        path,
        nodes_to_quantize=products,
        op_types_to_quantize=["MatMul"],
        extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        **_WEIGHTS,
    )


def _nodes_of(layers: Sequence[Layer], graph: onnx.GraphProto) -> tuple[list[str], list[str]]:
    """The names of the layers' convolutions, with what lies between them, and of their products.

    The export keeps no names of layers, so a layer is known by its weights.
    """
    weights = (x.weight.T if isinstance(x, nn.Linear) else x.weight for x in layers)
    digests = {zlib.crc32(weight.numpy().tobytes()) for weight in weights}
    rounded = {x.name for x in graph.initializer if zlib.crc32(x.raw_data) in digests}
    convolutions, products, int8_maps = [], [], set[str]()
    for node in graph.node:
        is_layer = not rounded.isdisjoint(node.input)
        is_between = node.op_type in _BETWEEN_CONVOLUTIONS and int8_maps.issuperset(node.input)
        if is_between or (is_layer and node.op_type == "Conv"):
            convolutions.append(node.name)
            int8_maps.update(node.output)
        elif is_layer:
            products.append(node.name)
    return convolutions, products


@contextmanager
def _silence() -> Iterator[None]:
    """The exporter warns of each constant, and the quantiser writes advice to the root logger."""
    root, handler, nothing = logging.getLogger(), logging.NullHandler(), logging.Filter("nothing")
    with ExitStack() as stack, warnings.catch_warnings(action="ignore"):
        root.addHandler(handler)  # Without any, `logging.warning` would install one for good.
        stack.callback(root.removeHandler, handler)
        root.addFilter(nothing)
        stack.callback(root.removeFilter, nothing)
        yield
