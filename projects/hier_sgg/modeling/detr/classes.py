"""Which of a pretrained detector's classes are ours."""

import logging
from collections.abc import Sequence

import torch
from torch import Tensor

from hier_sgg.errors import InputError, did_you_mean
from hier_sgg.words import match_names

logger = logging.getLogger(__name__)

# Detectors with COCO's 91 ids may name these, but COCO has no box of them to learn from.
_NEVER_IN_COCO = (0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83)


def detector_classes(
    ours: Sequence[str], theirs: Sequence[str], aliases: dict[str, str], extra: Sequence[str] = ()
) -> Tensor:
    """(C,) each of our classes' index among the detector's, or -1.

    Args:
        aliases: the detector's name for some of ours. Names match in any case or number.
        extra: those of ours that only the detector can find, so that they have to match.
    """
    if len(theirs) == 91 and theirs[1] == "person":
        theirs = ["" if i in _NEVER_IN_COCO else name for i, name in enumerate(theirs)]
    found = match_names(ours, theirs, "objects", list(aliases.items()), synonyms=False)
    for name, index in zip(ours, found, strict=True):
        if index < 0 and name in extra:
            hint = did_you_mean(name, theirs)
            raise InputError(f"MODEL.DETR.EXTRA_CLASSES: the detector has no {name!r}.{hint}")
        if index < 0 and name in aliases:
            hint = did_you_mean(aliases[name], theirs)
            logger.warning(f"MODEL.DETR.ALIASES: the detector has no {aliases[name]!r}.{hint}")
    return torch.tensor(found)


def as_ours(scores: Tensor, theirs: Tensor) -> Tensor:
    """(..., C) from the detector's (..., L) scores. A class that it lacks gets 0."""
    return scores[..., theirs.clamp(min=0)] * (theirs >= 0)
