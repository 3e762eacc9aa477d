"""Which of a pretrained detector's classes are ours."""

import logging
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from hier_sgg.errors import InputError, did_you_mean
from hier_sgg.words import match_names

logger = logging.getLogger(__name__)

# Detectors with COCO's 91 ids may name these, but COCO has no box of them to learn from.
_NEVER_IN_COCO = (0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83)


def trained_classes(names: Sequence[str]) -> list[str]:
    """A detector's class names, with "" for those that only fill a gap in its numbers."""
    unused = _NEVER_IN_COCO if len(names) == 91 and names[1] == "person" else ()
    return ["" if i in unused or name == "N/A" else name for i, name in enumerate(names)]


def detector_classes(
    ours: Sequence[str],
    pretrained: Sequence[str],
    aliases: dict[str, str],
    extra: Sequence[str] = (),
    synonyms: bool = True,
) -> Tensor:
    """(C,) each of our classes' index among the detector's, or -1.

    Args:
        aliases: the detector's name for some of ours. Names match in any case or number.
        extra: those of ours that only the detector can find, so that they have to match.
    """
    if not pretrained:
        return torch.full((len(ours),), -1)
    pretrained = trained_classes(pretrained)
    rows = match_names(ours, pretrained, "objects", list(aliases.items()), synonyms=synonyms)
    for name, index in zip(ours, rows, strict=True):
        if index < 0 and name in extra:
            hint = did_you_mean(name, pretrained)
            raise InputError(f"MODEL.DETR.EXTRA_CLASSES: the detector has no {name!r}.{hint}")
        if index < 0 and name in aliases:
            hint = did_you_mean(aliases[name], pretrained)
            logger.warning(f"MODEL.DETR.ALIASES: the detector has no {aliases[name]!r}.{hint}")
    return torch.tensor(rows)


def as_ours(scores: Tensor, pretrained_rows: Tensor) -> Tensor:
    """(..., C) from the detector's (..., L) scores. A class that it lacks gets 0."""
    return F.pad(scores, (1, 0))[..., pretrained_rows + 1]
