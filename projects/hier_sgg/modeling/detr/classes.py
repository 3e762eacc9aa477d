"""Which of a pretrained detector's classes are ours."""

from collections.abc import Sequence

import torch
from torch import Tensor

from hier_sgg.annotations.spelling import object_key
from hier_sgg.errors import InputError, did_you_mean

# Detectors with COCO's 91 ids may name these, but COCO has no box of them to learn from.
_NEVER_IN_COCO = (0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83)


def match_classes(
    ours: Sequence[str], theirs: Sequence[str], aliases: dict[str, str], needed: Sequence[str]
) -> Tensor:
    """(C,) each of our classes' index among the detector's, or -1.

    Args:
        aliases: the detector's name for some of ours. Other names match in any case or number.
        needed: classes that only the detector can find. One of them at least must match.
    """
    is_coco = len(theirs) == 91 and theirs[1] == "person"
    known = {
        object_key(x): i for i, x in enumerate(theirs) if not (is_coco and i in _NEVER_IN_COCO)
    }
    found = {name: known.get(object_key(aliases.get(name, name)), -1) for name in ours}
    if needed and all(found.get(name, -1) < 0 for name in needed):
        raise InputError(
            f"the detector knows none of the classes {', '.join(needed[:5])}. Tune it with "
            "MODEL.DETR.TUNE, or give its names in MODEL.DETR.ALIASES."
            + did_you_mean(needed[0], theirs)
        )
    return torch.tensor(list(found.values()))


def as_ours(scores: Tensor, theirs: Tensor) -> Tensor:
    """(..., C) from the detector's (..., L) scores. A class that it lacks gets 0."""
    return scores[..., theirs.clamp(min=0)] * (theirs >= 0)
