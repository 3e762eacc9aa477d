"""Open Images V4 and V6, as PySGG prepared them."""

import msgspec

from ..records import Annotations, Box, Record, from_inclusive, numbered
from ..source import Source


class _Image(msgspec.Struct, gc=False):
    img_fn: str
    img_size: tuple[int, int]
    bbox: list[Box]
    det_labels: list[int]
    rel: list[tuple[int, int, int]]


class _Categories(msgspec.Struct):
    obj: list[str]
    rel: list[str]


def read(source: Source) -> Annotations:
    names = source.needs("categories_dict.json").decode(_Categories)
    records = (
        Record(
            f"{image.img_fn}.jpg",
            *image.img_size,
            [from_inclusive(*box) for box in image.bbox],
            image.det_labels,
            image.rel,
        )
        for image in source.elements(_Image)
    )
    return Annotations(records, numbered(names.obj), numbered(names.rel))
