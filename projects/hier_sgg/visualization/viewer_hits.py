"""What became of an image's true relations, by the evaluator's own matcher.

Shape letters: L listed predictions, N predicted objects, T true relations.
"""

from typing import Any

import numpy as np

from hier_sgg.metrics import PROTOCOLS, GroundTruth
from hier_sgg.metrics.matching import Matcher
from hier_sgg.metrics.misses import OUTCOMES, outcomes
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
    objects, found = matcher.found_objects(MATCH)
    true_ends = np.stack([truth.subjects[rows], truth.objects[rows]]) - truth.object_offsets[image]

    def places(level: str) -> np.ndarray:
        links, place = matcher.hits(MATCH.at(level)), np.full(true_ends.shape[1], -1)
        place[links.rows - rows.start] = links.triplets
        return place

    pair = places("any")
    ends, closest = _closest(matcher, objects, true_ends)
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


def _closest(
    matcher: Matcher, objects: np.ndarray, true_ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The (2, T) predicted objects and the (T,) listed predictions that come closest, or -1.

    A prediction must fit both true boxes well enough to match, or as well as any objects do.
    """
    truth, batch = matcher.truth, matcher.batch
    listed, _ = matcher.ranked(MATCH.ranking)
    # A last column of 0 stands for no object.
    overlaps = np.pad(box_iou(truth.boxes[objects, None], batch.boxes[None]), ((0, 0), (0, 1)))
    right = (overlaps >= MATCH.iou) & (truth.labels[objects, None] == np.append(matcher.labels, 0))
    best = np.where(overlaps.any(axis=1), (overlaps + right).argmax(axis=1), -1)
    attainable = overlaps.max(axis=1)[true_ends].min(axis=0).clip(max=MATCH.iou)

    subjects, targets = (overlaps[:, end[listed]] for end in (batch.subjects, batch.objects))
    fits = np.pad(np.minimum(subjects[true_ends[0]], targets[true_ends[1]]), ((0, 0), (0, 1)))
    close = (fits.max(axis=1) >= attainable) & (attainable > 0)
    return best[true_ends], np.where(close, fits.argmax(axis=1), -1)
