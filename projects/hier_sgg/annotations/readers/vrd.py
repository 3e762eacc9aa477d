"""VRD as first released: a map from file name to relationships, with their ends inline."""

import msgspec

from ..records import Annotations, Box, from_inline_ends, numbered
from ..source import Source


class _End(msgspec.Struct, gc=False):
    category: int
    bbox: Box

    def as_object(self) -> tuple[int, Box]:
        y1, y2, x1, x2 = self.bbox  # Inclusive, from 1.
        return self.category, (x1 - 1, y1 - 1, x2, y2)


class _Relationship(msgspec.Struct, gc=False):
    subject: _End
    object: _End
    predicate: int


def read(source: Source) -> Annotations:
    records = (
        from_inline_ends(
            name, [(r.subject.as_object(), r.object.as_object(), r.predicate) for r in relations]
        )
        for name, relations in source.items(list[_Relationship])
    )
    return Annotations(
        records,
        numbered(source.needs("objects.json").decode(list[str])),
        numbered(source.needs("predicates.json").decode(list[str])),
    )
