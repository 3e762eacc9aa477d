"""VG-DR-Net as first released (sVG): relationships as three names and two boxes."""

import msgspec

from ..records import Annotations, Box, from_inline_ends
from ..source import Source


class _Relationship(msgspec.Struct, gc=False):
    phrase: tuple[str, str, str]
    subject: Box
    object: Box


class _Image(msgspec.Struct, gc=False):
    id: int
    relationships: list[_Relationship]


def read(source: Source) -> Annotations:
    return Annotations(
        from_inline_ends(
            f"{image.id}.jpg",
            [
                ((r.phrase[0], r.subject), (r.phrase[2], r.object), r.phrase[1])
                for r in image.relationships
            ],
        )
        for image in source.elements(_Image)
    )
