"""Which known name is closest in meaning to a new one."""

from collections.abc import Sequence

import numpy as np

from hier_sgg.files import StrPath

from .encoder import DEFAULT_ENCODER, embed
from .kinds import Lineage, lineage, lineages
from .matching import match_names

# The cosine from which two names count as kin. Between the table of kinds and COCO's names, the
# nearest by vector is kin two times in three above this, and one time in four at 0.55 to 0.6.
CLOSE = 0.7


def closest_names(
    names: Sequence[str], known: Sequence[str], encoder: StrPath | None = DEFAULT_ENCODER
) -> list[int]:
    """For each name, the index of the closest `known` one, or -1 if none is close.

    That is the same thing by another name, or else the nearest more general kind, or else the
    nearest more special one. The encoder is loaded only for names that have none of these, and
    it never joins two that the table of kinds keeps apart, such as "horse" and "cow". Without an
    encoder, such names get -1.
    """
    closest = match_names(names, known)
    ours, others = lineages(names), lineages(known)
    for row, own in enumerate(ours):
        if closest[row] < 0:
            closest[row] = _nearest_kin(own, others)
    if encoder is None:
        return closest
    is_listed = np.array([other.is_listed for other in others], bool)
    undecided = {row: ~(is_listed & ours[row].is_listed) for row in range(len(names))}
    if rows := [row for row, columns in undecided.items() if closest[row] < 0 and columns.any()]:
        cosines = embed([names[row] for row in rows], encoder) @ embed(known, encoder).T
        for row, values in zip(rows, cosines * [undecided[row] for row in rows], strict=True):
            closest[row] = int(values.argmax()) if values.max() >= CLOSE else -1
    return closest


def word_of_each(
    classes: Sequence[str], words: Sequence[str], encoder: StrPath | None = DEFAULT_ENCODER
) -> list[int]:
    """For each of a detector's `classes`, the index of the word to call it by, or -1.

    A class takes the word that is its name. A word that is left takes the free classes among its
    nearest more general kinds, as "hard hat" takes "helmet" and "hat", and among all its special
    ones, as "animal" takes "dog" and "cat". A word without kin takes the closest class, if free.
    """
    of_class, kinds = match_names(classes, words), lineages(classes)
    claims, strangers = [], []
    for index in sorted(set(range(len(words))) - set(of_class)):
        steps = enumerate(map(lineage(words[index]).steps_to, kinds))
        kin = {row: count for row, count in steps if count is not None}
        nearest = min((count for count in kin.values() if count >= 0), default=0)
        claims += [(n < 0, abs(n), index, row) for row, n in kin.items() if n <= nearest]
        if not kin:
            strangers.append(index)
    closest = closest_names([words[index] for index in strangers], classes, encoder)
    for *_, index, row in [*sorted(claims), *zip(strangers, closest, strict=True)]:
        if row >= 0 and of_class[row] < 0:
            of_class[row] = index
    return of_class


def _nearest_kin(own: Lineage, others: Sequence[Lineage]) -> int:
    steps = enumerate(map(own.steps_to, others))
    kin = [(count < 0, abs(count), index) for index, count in steps if count is not None]
    return min(kin)[2] if kin else -1
