"""Other libraries' detections as a scene graph's objects.

Each kind is told by its attributes, so none of those libraries is imported.
"""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from hier_sgg.errors import InputError

from .checks import checked_array, find_fault
from .coco import COCO_NAMES
from .masks import Mask, encode_mask, polygon_mask, resize_mask
from .scene_graph import SceneGraph
from .vocabulary import Vocabulary

logger = logging.getLogger(__name__)

ClassNames = Sequence[str] | Mapping[Any, str]


@dataclass(frozen=True)
class _Parts:
    """N objects, in any kind of array.

    Attributes:
        classes: (N,) names or class numbers.
        names: those of the class numbers, if the detections come with them.
        size: the image's width and height.
    """

    boxes: Any
    classes: Any = None
    scores: Any = None
    masks: Iterable[Any] | None = None
    tracks: Any = None
    names: ClassNames | None = None
    size: tuple[int, int] | None = None


def as_objects(
    detections: Any, names: ClassNames | None = None, *, file_name: str = ""
) -> SceneGraph:
    """One image's detections as a graph without relations, in their order.

    Args:
        detections: one of these, with boxes as [x1, y1, x2, y2] in pixels:
            - Detectron2's `Instances`, or the dict that holds them;
            - the output of a `transformers` detector's post-processing, or of its pipeline;
            - Ultralytics' `Results`, or supervision's `Detections`;
            - (N, 4) boxes, `(boxes, names)` or `(boxes, names, scores)`;
            - a dict of "boxes" and any of "names" or "labels", "scores", "masks" and "tracks";
            - a `SceneGraph`, which is returned as it is.
        names: for detections that have class numbers only: a list, or a mapping such as
            `id2label`. Without it, `Instances` have COCO's classes, and others stay unnamed.
    """
    if isinstance(detections, SceneGraph):
        return detections
    parts = _parts_of(detections, names)
    boxes = checked_array("boxes", _array(parts.boxes), np.float32, ("N", 4)).copy()
    if len(boxes) and np.abs(boxes).max() < 2:
        raise InputError(
            "boxes must be in pixels, and these look like fractions of the image "
            "(in transformers, pass target_sizes)"
        )
    own_names = names if parts.names is None else parts.names
    labels, columns = _name_objects(parts.classes, own_names, len(boxes))
    if parts.masks is not None:
        columns["mask"] = [_rle(mask) for mask in parts.masks]
    if parts.tracks is not None:  # Trackers give -1 to an object that has no track yet.
        tracks = [-1 if track is None else track for track in _array(parts.tracks)]
        tracks = checked_array("tracks", tracks, np.int64, (len(boxes),)).tolist()
        columns["track"] = [None if track < 0 else track for track in tracks]
    vocabulary = Vocabulary(tuple(dict.fromkeys(filter(None, labels))), ())
    width, height = map(int, parts.size) if parts.size else (None, None)
    graph = SceneGraph.build(
        vocabulary,
        file_name,
        boxes,
        [vocabulary.object_index.get(label, -1) for label in labels],
        scores=_array(parts.scores),
        object_columns=columns,
        width=width,
        height=height,
    )
    if fault := find_fault(graph):
        raise InputError(fault)
    return graph


def _parts_of(given: Any, names: ClassNames | None) -> _Parts:
    match given:
        case object(get_fields=_, image_size=_):
            return _from_instances(given, names)
        case object(boxes=_, orig_shape=_):
            return _from_ultralytics(given)
        case object(xyxy=_, tracker_id=_):
            return _from_supervision(given)
        case {"instances": instances}:
            return _parts_of(instances, names)
        case {"boxes": boxes}:
            keys = ("text_labels", "names", "labels")
            classes = next((given[key] for key in keys if given.get(key) is not None), None)
            return _Parts(boxes, classes, *map(given.get, ("scores", "masks", "tracks")))
        case Mapping():
            raise InputError(f'a dict of objects needs "boxes", and this one has {list(given)}')
        case [{"box": {"xmin": _}}, *_]:
            boxes = [[row["box"][key] for key in ("xmin", "ymin", "xmax", "ymax")] for row in given]
            return _Parts(boxes, [row["label"] for row in given], [row["score"] for row in given])
        case [Mapping() | object(orig_shape=_) | object(image_size=_) as first, *others]:
            if others:
                raise InputError(f"expected one image's detections, not a list of {len(given)}")
            return _parts_of(first, names)
        case [boxes, _] | [boxes, _, _] if _is_table(boxes):
            return _Parts(*given)
        case list() | tuple() | object(__array__=_) | object(tensor=_):
            return _Parts(given)
    raise InputError(f"expected boxes, a detector's output or a SceneGraph, not {type(given)}")


def _is_table(values: Any) -> bool:
    """Whether these are rows of numbers, and not one row."""
    if isinstance(values, list | tuple):
        return not values or np.ndim(_array(values[0])) > 0
    return np.ndim(_array(values)) > 1


def _from_instances(instances: Any, names: ClassNames | None) -> _Parts:
    fields, size = instances.get_fields(), tuple(instances.image_size)[::-1]
    prefix = "pred" if "pred_boxes" in fields else "gt"
    if f"{prefix}_boxes" not in fields:
        raise InputError(f"Instances need pred_boxes or gt_boxes, and these have {list(fields)}")
    boxes, classes, masks = (fields.get(f"{prefix}_{key}") for key in ("boxes", "classes", "masks"))
    if hasattr(masks, "polygons"):
        masks = [polygon_mask(polygons, size) for polygons in masks.polygons]
    masks = getattr(masks, "tensor", masks)
    parts = _Parts(boxes, classes, fields.get("scores"), masks, fields.get("ID"), size=size)
    if names is not None or classes is None:
        return parts
    _warn_once("Instances hold no class names, so COCO's are taken. Pass `names` to set them")
    return replace(parts, names=COCO_NAMES)


def _from_supervision(given: Any) -> _Parts:
    classes = given.data.get("class_name", given.class_id)
    return _Parts(given.xyxy, classes, given.confidence, given.mask, given.tracker_id)


def _from_ultralytics(results: Any) -> _Parts:
    boxes = getattr(results, "obb", None) if results.boxes is None else results.boxes
    if boxes is None:
        raise InputError("these Results have no boxes: they are not a detector's")
    size, masks = tuple(results.orig_shape)[::-1], None
    if results.masks is not None:
        masks = (_without_padding(_array(mask), size) for mask in results.masks.data)
    return _Parts(boxes.xyxy, boxes.cls, boxes.conf, masks, boxes.id, results.names, size)


def _without_padding(pixels: np.ndarray, size: tuple[int, int]) -> Mask:
    """YOLO's mask is of its input: the image of this (width, height), scaled and centred."""
    shape, original = np.array(pixels.shape), np.array(size[::-1])
    height, width = np.maximum(np.round(original * (shape / original).min()), 1).astype(int)
    top, left = (shape - (height, width)) // 2
    return resize_mask(_rle(pixels[top : top + height, left : left + width]), size)


def _name_objects(
    classes: Any, names: ClassNames | None, count: int
) -> tuple[list[str], dict[str, Any]]:
    """Each object's name or "", and a column of the class numbers if they have no names."""
    if classes is None or not count:  # Grounding DINO may give one empty name for no boxes.
        return [""] * count, {}
    values = checked_array("names", _array(classes), object, (count,)).tolist()
    if all(isinstance(value, str | None) for value in values):
        return [value or "" for value in values], {}
    numbers = checked_array("class numbers", values, np.int64, (count,)).tolist()
    if names is None:
        _warn_once("The objects have class numbers but no names. Pass `names` to name them")
        return [""] * count, {"class_id": numbers}
    if isinstance(names, str):
        raise InputError(f"names must be a list or a mapping, not the one string {names!r}")
    # A mapping that was read from JSON has strings for keys.
    rows = names.items() if isinstance(names, Mapping) else enumerate(names)
    name_of = {str(number): str(name) for number, name in rows}
    if unknown := [number for number in numbers if str(number) not in name_of]:
        raise InputError(
            f"class {unknown[0]} is not among the {len(name_of)} names: "
            "pass the detector's own as `names`"
        )
    return [name_of[str(number)] for number in numbers], {}


def _rle(mask: Any) -> Any:
    """From RLE, or from (H, W) or (1, H, W) pixels that are true or over 0.5 on the object."""
    match mask:
        case {"counts": bytes(counts)}:
            return {**mask, "counts": counts.decode()}
        case Mapping() | None:
            return mask
    pixels = np.asarray(_array(mask))
    pixels = pixels[0] if pixels.ndim == 3 and len(pixels) == 1 else pixels
    if pixels.ndim != 2:
        raise InputError(f"a mask must have the shape (H, W), not {pixels.shape}")
    return encode_mask(pixels if pixels.dtype == bool else pixels > 0.5)


def _array(values: Any) -> Any:
    """With arrays for its tensors, which may be on a GPU, need a gradient, or be bfloat16."""
    values = getattr(values, "tensor", values)  # Detectron2's Boxes.
    if isinstance(values, list | tuple):
        return [_array(value) for value in values]
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        return (values.float() if values.is_floating_point() else values).numpy()
    return values


@cache
def _warn_once(message: str) -> None:
    logger.warning(message)
