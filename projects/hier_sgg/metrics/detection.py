"""COCO box AP of the detected objects."""

import contextlib
import io
from typing import Any

import numpy as np

from .truth import GroundTruth

DETECTION = np.dtype([("image", "i4"), ("label", "i4"), ("score", "f4"), ("box", "f4", 4)])
_MOST_AN_IMAGE = 100  # COCO's limit for one class.


def box_average_precision(truth: GroundTruth, detections: np.ndarray) -> dict[str, float]:
    """AP, AP50 and AP75 in percent, from `DETECTION` records with the ground truth's indices.

    pycocotools is given one class at a time, and only the images that truly hold it. The result
    is the same, without its table of every image by every class.
    """
    from pycocotools.cocoeval import COCOeval

    true = np.zeros(len(truth.labels), DETECTION)
    true["image"] = np.repeat(np.arange(len(truth)), np.diff(truth.object_offsets))
    true["label"], true["box"] = truth.labels, truth.boxes
    curves = []
    for label in np.unique(truth.labels[truth.labels >= 0]):
        sides = [records[records["label"] == label] for records in (true, detections)]
        sides[1] = _ranked(sides[1])
        # Detections in the other images are all false, so one made-up image can hold them.
        sides[1]["image"][~np.isin(sides[1]["image"], sides[0]["image"])] = -1
        with contextlib.redirect_stdout(io.StringIO()):
            evaluation = COCOeval(_as_coco(sides[0], sides), _as_coco(sides[1], sides), "bbox")
            settings = evaluation.params
            settings.areaRng, settings.areaRngLbl = settings.areaRng[:1], settings.areaRngLbl[:1]
            settings.maxDets = [len(sides[1]) + 1]
            evaluation.evaluate()
            evaluation.accumulate()
        curves.append(evaluation.eval["precision"].reshape(len(settings.iouThrs), -1).mean(axis=1))
    if not curves:
        return {}
    by_threshold = 100 * np.mean(curves, axis=0)  # IoU 0.5, 0.55, ..., 0.95
    figures = {"AP": by_threshold.mean(), "AP50": by_threshold[0], "AP75": by_threshold[5]}
    return {name: float(value) for name, value in figures.items()}


def _ranked(detections: np.ndarray) -> np.ndarray:
    """Each image's best detections of a class, with untied scores that keep COCO's order."""
    detections = detections[np.lexsort((-detections["score"], detections["image"]))]
    images = detections["image"]
    detections = detections[np.arange(len(images)) - images.searchsorted(images) < _MOST_AN_IMAGE]
    detections = detections[np.argsort(-detections["score"], kind="stable")]
    detections["score"] = -np.arange(len(detections))
    return detections


def _as_coco(records: np.ndarray, sides: list[np.ndarray]) -> Any:
    from pycocotools.coco import COCO

    boxes = records["box"].astype(np.float64)
    boxes[:, 2:] -= boxes[:, :2]
    columns = records["image"].tolist(), boxes.tolist(), records["score"].tolist()
    coco = COCO()
    coco.dataset = {
        "images": [{"id": image} for image in np.union1d(*(s["image"] for s in sides)).tolist()],
        "categories": [{"id": 1}],
        "annotations": [
            {"id": number, "image_id": image, "category_id": 1, "iscrowd": 0}
            | {"bbox": box, "area": box[2] * box[3], "score": score}
            for number, (image, box, score) in enumerate(zip(*columns, strict=True), 1)
        ],
    }
    coco.createIndex()
    return coco
