"""COCO box AP of the detected objects."""

import numpy as np

from hier_sgg.structures import box_iou

from .truth import GroundTruth

DETECTION = np.dtype([("image", "i4"), ("label", "i4"), ("score", "f4"), ("box", "f4", 4)])
_MOST_AN_IMAGE = 100  # COCO's limit for one class.
_THRESHOLDS, _RECALLS = np.linspace(0.5, 0.95, 10), np.linspace(0, 1, 101)


def box_average_precision(truth: GroundTruth, detections: np.ndarray) -> dict[str, float]:
    """AP, AP50 and AP75 in percent, from `DETECTION` records with the ground truth's indices.

    They are pycocotools' figures, without its work for every image and class.
    """
    true = np.zeros(len(truth.labels), DETECTION)
    true["image"] = np.repeat(np.arange(len(truth)), np.diff(truth.object_offsets))
    true["label"], true["box"] = truth.labels, truth.boxes
    labels = detections["label"].copy()  # Side by side, they are quicker to search.
    by_class = [
        _class_precisions(true[truth.labels == label], _ranked(detections[labels == label]))
        for label in np.unique(truth.labels[truth.labels >= 0])
    ]
    if not by_class:
        return {}
    by_threshold = 100 * np.mean(by_class, axis=0)
    figures = {"AP": by_threshold.mean(), "AP50": by_threshold[0], "AP75": by_threshold[5]}
    return {name: float(value) for name, value in figures.items()}


def _ranked(detections: np.ndarray) -> np.ndarray:
    """Each image's best detections of a class, best first. Ties keep COCO's order."""
    detections = detections[np.lexsort((-detections["score"], detections["image"]))]
    images = detections["image"]
    detections = detections[np.arange(len(images)) - images.searchsorted(images) < _MOST_AN_IMAGE]
    return detections[np.argsort(-detections["score"], kind="stable")]


def _class_precisions(true: np.ndarray, ranked: np.ndarray) -> list[float]:
    """One class's AP at each IoU threshold. `true` is in the order of the images."""
    end = true["image"].searchsorted(ranked["image"], "right")
    counts = end - true["image"].searchsorted(ranked["image"])
    ranks = np.arange(len(ranked)).repeat(counts)
    targets = np.arange(len(ranks)) + (end - counts.cumsum()).repeat(counts)
    ious = box_iou(ranked["box"][ranks], true["box"][targets])
    # In turn, each detection takes the free box that it overlaps most; of equals, the last.
    order = np.lexsort((-targets, -ious, ranks))
    precisions = []
    for threshold in _THRESHOLDS:
        order = order[ious[order] >= threshold]
        hits, taken = [-1], set()
        for rank, target in zip(ranks[order].tolist(), targets[order].tolist(), strict=True):
            if rank != hits[-1] and target not in taken:
                hits.append(rank)
                taken.add(target)
        precisions.append(_average_precision(np.array(hits[1:]), len(true)))
    return precisions


def _average_precision(hits: np.ndarray, num_true: int) -> float:
    """The mean, over 101 recalls, of the best precision from there on. `hits` are rising ranks."""
    so_far = np.arange(1, len(hits) + 1)
    best = np.maximum.accumulate(np.append(so_far / (hits + 1), 0)[::-1])[::-1]
    return best[(so_far / num_true).searchsorted(_RECALLS)].mean()
