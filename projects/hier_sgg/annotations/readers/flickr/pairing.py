"""Which boxes a statement joins, when its phrases may each stand for several."""

from collections.abc import Sequence

from ...records import Box
from . import lexicon

_PART_OF = ("wearing", "has")
_OF_A_WHOLE = ("among", "around", "between", "through", "surrounded by")


def pair_boxes(
    boxes: Sequence[Box], subjects: Sequence[int], predicate: str, objects: Sequence[int]
) -> list[tuple[int, int]]:
    """The (subject, object) pairs of which the predicate holds, as indices into `boxes`.

    "Two men on a bench" are both on it. "Two men holding cups" hold one each, so where both sides
    have several boxes, a pair counts only if each is the other's best match. What is worn has one
    wearer. What is touched must meet the subject's box, and so must each of several objects. "Walks
    through a crowd" is true of none of its members.
    """
    if not set(subjects).isdisjoint(objects):
        return []
    if len(objects) > 1 and predicate.endswith(_OF_A_WHOLE):
        return []
    overlaps = {(s, o): _overlap(boxes[s], boxes[o]) for s in subjects for o in objects}
    several = len(subjects) > 1 and len(objects) > 1
    pairs = list(overlaps)
    if len(objects) > 1 or _needs_contact(predicate):
        pairs = [pair for pair in pairs if overlaps[pair] > 0]
    if several or predicate in _PART_OF:
        owners = {o: max(subjects, key=lambda s: overlaps[s, o]) for o in objects}
        pairs = [(s, o) for s, o in pairs if owners[o] == s]
    if predicate in _PART_OF:  # One has two shoes or hands, so the match need not be mutual.
        return [(s, o) for s, o in pairs if 2 * _shared_area(boxes[s], boxes[o]) > _area(boxes[o])]
    if several:
        matches = {s: max(objects, key=lambda o: overlaps[s, o]) for s in subjects}
        pairs = [(s, o) for s, o in pairs if matches[s] == o]
    return pairs


def _needs_contact(predicate: str) -> bool:
    words = predicate.removesuffix(" top of").split()
    return predicate in lexicon.CONTACT_VERBS or words[-1] in lexicon.CONTACT_PREPOSITIONS


def _area(box: Box) -> float:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


def _shared_area(a: Box, b: Box) -> float:
    return _area((max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])))


def _overlap(a: Box, b: Box) -> float:
    """Intersection over union."""
    shared = _shared_area(a, b)
    return shared and shared / (_area(a) + _area(b) - shared)
