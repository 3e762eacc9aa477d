"""Matching objects before relations, by their masks or boxes, as panoptic scene graphs are."""

import numpy as np

from hier_sgg.errors import InputError
from hier_sgg.structures import SceneGraph, box_iou

from .ranking import Batch
from .truth import GroundTruth

_REMEDY = "To match on boxes, set the rule instances=boxes"


def check_true_masks(truth: GroundTruth) -> None:
    """Raise unless every object that is in a relation has a mask."""
    for end in (truth.subjects, truth.objects):
        if len(rows := np.flatnonzero(~truth.masks[end].astype(bool))):
            name = truth.names[truth.images[rows[0]]][0]
            raise InputError(
                f"the ground truth of {name!r} has an object without a mask. {_REMEDY}"
            )


def check_masks(truth: GroundTruth, image: int, graph: SceneGraph) -> None:
    """Raise unless every predicted object has a mask, of the size of the true ones."""
    masks = graph.object_columns.get("mask", [None] * len(graph.labels))
    true_masks = truth.masks[slice(*truth.object_offsets[image : image + 2])]
    size = next((mask["size"] for mask in true_masks if mask), None)
    for index, mask in enumerate(masks):
        if mask is None:
            raise InputError(f"object {index} of {graph.file_name!r} has no mask. {_REMEDY}")
        if size is not None and list(mask["size"]) != list(size):
            raise InputError(
                f"object {index} of {graph.file_name!r} has a mask of the size {mask['size']}, "
                f"and the true masks have {size}"
            )


def instance_overlaps(
    truth: GroundTruth, batch: Batch, images: np.ndarray, shape: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The predicted and the true objects that overlap, as indices into all, and their IoUs.

    Args:
        images: (B,) the ground truth's index of each of the batch's images.
        shape: "masks" or "boxes".
    """
    from pycocotools.mask import iou as mask_iou

    starts = np.searchsorted(batch.owners, np.arange(len(images) + 1))
    parts = [(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))]
    for slot, image in enumerate(images):
        own = np.arange(*starts[slot : slot + 2])
        true = np.arange(*truth.object_offsets[image : image + 2])
        if shape == "masks":
            true = true[truth.masks[true].astype(bool)]
        if not len(own) or not len(true):
            continue
        if shape == "masks":
            table = mask_iou(list(batch.masks[own]), list(truth.masks[true]), [0] * len(true))
        else:
            table = box_iou(batch.boxes[own, None], truth.boxes[true][None])
        rows, columns = np.nonzero(table > 0)
        parts.append((own[rows], true[columns], table[rows, columns]))
    predicted, true, overlaps = map(np.concatenate, zip(*parts, strict=True))
    return predicted, true, overlaps
