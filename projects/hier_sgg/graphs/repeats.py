"""Objects and relations that say what a better one has said."""

import numpy as np

from hier_sgg.structures import SceneGraph, box_areas, box_iou

from .neighbours import Neighbours

CONFIDENT = 0.5  # The score from which a detected object is worth reporting for its own sake.
_RIVAL_IOU = 0.7  # Up to this overlap, boxes of two classes are always two things.


def merge_objects(graph: SceneGraph) -> np.ndarray:
    """(N,) the object that stands for each one, or -1 for a doubtful guess at another's class."""
    boxes, scores = graph.boxes, graph.scores
    owners = np.arange(len(boxes))
    pending = np.ones(len(boxes), bool)
    areas, neighbours = box_areas(boxes), Neighbours(boxes, graph.labels, _RIVAL_IOU)
    # Boxes that all score 1 may be two people side by side: they must nearly coincide.
    same_object = 0.9 if (scores == 1).all() else 0.5
    for best in np.argsort(-scores, kind="stable"):
        if not pending[best]:
            continue
        pending[best] = False
        near = neighbours[best]
        near = near[pending[near]]
        iou = box_iou(boxes[best], boxes[near])
        shared = iou * (areas[near] + areas[best]) / (1 + iou)
        doubtful = scores[near] < min(CONFIDENT, scores[best])
        weaker = doubtful | (scores[near] < 0.7 * scores[best])
        # Much of the smaller box is in the other. A sure thing that is far smaller is its own.
        nested = (shared > 0.5 * np.minimum(areas[near], areas[best])) & (doubtful | (iou > 0.25))
        same_class = graph.labels[near] == graph.labels[best]
        copies = near[same_class & ((iou > same_object) | (nested & weaker))]
        # One detection may come under two names, as DETR's "tv" does under "monitor" too.
        is_twin = (scores[near] == scores[best]) & (scores[best] < 1) & (iou > 0.999)
        is_rival = (doubtful & (iou > _RIVAL_IOU)) | (weaker & (iou > 0.85)) | is_twin
        rivals = near[~same_class & is_rival]
        owners[copies], owners[rivals] = best, -1
        pending[copies] = pending[rivals] = False
    return owners


def first_of_each(rows: np.ndarray, keys: list) -> np.ndarray:
    """The rows whose key has not come before."""
    first = dict(zip(reversed(keys), rows[::-1], strict=True))
    return np.array(sorted(first.values()), np.int64)
