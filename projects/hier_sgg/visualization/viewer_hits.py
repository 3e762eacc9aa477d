"""What became of an image's true relations, by the evaluator's own matcher.

Shape letters: L listed predictions, N predicted objects, T true relations.
"""

from typing import Any

import numpy as np

from hier_sgg.metrics import PROTOCOLS, GroundTruth
from hier_sgg.metrics.matching import FOUND, NO_BOX, WRONG_CLASS, Matcher
from hier_sgg.metrics.misses import OUTCOMES, outcomes
from hier_sgg.metrics.nearest import best_matches
from hier_sgg.metrics.ranking import Batch
from hier_sgg.metrics.scorer import UNREADABLE
from hier_sgg.structures import SceneGraph, box_iou

MATCH = PROTOCOLS["vg150"].match("sgdet")  # Hits are those of R@100.


def judge(truth: GroundTruth, image: int, graph: SceneGraph) -> list[dict[str, Any]]:
    """A verdict on each true relation of the `image`-th image.

    A verdict has an `outcome` and a `nearest` at the levels "fine" and "parent". `nearest` is a
    place in the ranked list: of the prediction that hits, or else that comes closest; or -1. Its
    `ends` are the predicted objects that come closest to the subject and the object, or -1.
    """
    matcher = Matcher(truth, Batch([graph]), np.array([image]))
    readable = graph.extras.get(UNREADABLE) is not True
    rows = slice(*truth.row_offsets[image : image + 2])
    objects = slice(*truth.object_offsets[image : image + 2])
    boxes, labels = truth.boxes[objects], (truth.labels[objects], matcher.labels)
    closest_box, overlaps = best_matches(boxes, graph.boxes)
    closest_in_class, overlaps_in_class = best_matches(boxes, graph.boxes, labels)
    is_found = overlaps_in_class >= MATCH.iou
    found = np.select([is_found, overlaps >= MATCH.iou], [FOUND, WRONG_CLASS], NO_BOX)
    true_ends = np.stack([truth.subjects[rows], truth.objects[rows]]) - truth.object_offsets[image]

    def places(level: str) -> np.ndarray:
        links, place = matcher.hits(MATCH.at(level)), np.full(true_ends.shape[1], -1)
        place[links.rows - rows.start] = links.triplets
        return place

    pair = places("any")
    ends = np.where(is_found, closest_in_class, closest_box)[true_ends]
    closest = _closest(matcher, boxes[true_ends], overlaps[true_ends].min(axis=0))
    names, fine = list(OUTCOMES), places("fine")
    verdicts = [{"ends": own, "outcome": {}, "nearest": {}} for own in ends.T.tolist()]
    for level, hit in (("fine", fine), ("parent", places("parent") if truth.parents else fine)):
        causes = outcomes(
            hit >= 0, pair >= 0, found[true_ends].min(axis=0), graph.trimmed, readable
        )
        nearest = np.select([hit >= 0, pair >= 0], [hit, pair], closest)
        for verdict, cause, place in zip(verdicts, causes, nearest.tolist(), strict=True):
            verdict["outcome"][level], verdict["nearest"][level] = names[cause], place
    return verdicts


def _closest(matcher: Matcher, true_boxes: np.ndarray, attainable: np.ndarray) -> np.ndarray:
    """The (T,) listed predictions that come closest to the (2, T, 4) true boxes, or -1.

    A prediction must fit both true boxes well enough to match, or as well as any objects do, which
    is the (T,) IoU `attainable`.
    """
    batch, (listed, _) = matcher.batch, matcher.ranked(MATCH.ranking)
    boxes = batch.boxes[np.stack([batch.subjects[listed], batch.objects[listed]])]
    fits = box_iou(true_boxes[:, :, None], boxes[:, None]).min(axis=0)
    fits = np.pad(fits, ((0, 0), (0, 1)))  # A last column of 0 stands for no prediction.
    close = (fits.max(axis=1) >= attainable.clip(max=MATCH.iou)) & (attainable > 0)
    return np.where(close, fits.argmax(axis=1), -1)
