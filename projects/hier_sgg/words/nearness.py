"""Which known name is closest in meaning to a new one."""

from collections.abc import Sequence

from hier_sgg.files import StrPath

from .encoder import DEFAULT_ENCODER, embed

CLOSE = 0.55  # The cosine below which two names are of different things.


def closest_names(
    names: Sequence[str], known: Sequence[str], encoder: StrPath = DEFAULT_ENCODER
) -> list[int]:
    """For each name, the index of the closest `known` one, or -1 if none is close."""
    if not names or not known:
        return [-1] * len(names)
    cosines = embed(names, encoder) @ embed(known, encoder).T
    return [int(row.argmax()) if row.max() >= CLOSE else -1 for row in cosines]
