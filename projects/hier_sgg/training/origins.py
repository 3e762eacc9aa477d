"""Which known word each new one starts from."""

import logging
from collections.abc import Sequence

import numpy as np

from hier_sgg.data import LabelSpace
from hier_sgg.errors import InputError
from hier_sgg.words import closest_names, embed

logger = logging.getLogger(__name__)


def class_origins(old: LabelSpace, new: LabelSpace, encoder: str) -> tuple[int, ...]:
    """For `new.origins`. A class that `old` cannot find gets the closest one that it can."""
    known, origins = old.source_classes, dict(old.origin_of)
    if added := [name for name in new.source_classes if name not in known]:
        try:
            closest = closest_names(added, known, encoder)
        except InputError as error:
            logger.warning(f"Classes of no known kind start afresh, without the encoder: {error}")
            closest = closest_names(added, known, None)
        origins |= {name: known[i] for name, i in zip(added, closest, strict=True) if i >= 0}
    places = new.vocabulary.object_index
    return tuple(places.get(origins.get(name, ""), -1) for name in new.objects) if origins else ()


def predicate_origins(old: Sequence[str], new: LabelSpace, encoder: str) -> dict[str, str]:
    """For each predicate that is not `old`, the closest old one with its parent, if there is any.

    Vectors alone would start "beneath" from "above".
    """
    parents, is_old = np.array(new.parent_index), np.isin(new.predicates, old)
    rows = np.flatnonzero(~is_old & np.isin(parents, parents[is_old]))
    if not len(rows):
        return {}
    try:
        vectors = embed(new.predicates, encoder)
    except InputError as error:
        logger.warning(f"New predicates start afresh, without the encoder: {error}")
        return {}
    cosines = np.where(is_old & (parents[rows, None] == parents), vectors[rows] @ vectors.T, -2)
    closest = zip(rows, cosines.argmax(1), strict=True)
    return {new.predicates[row]: new.predicates[origin] for row, origin in closest}
