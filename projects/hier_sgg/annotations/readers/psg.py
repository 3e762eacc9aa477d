"""OpenPSG's psg.json: its boxes and relations. `panoptic.with_masks` adds the masks."""

import msgspec

from ..records import Annotations, Box, Record, numbered, validation_size
from ..source import Source

SPLITS = ("train", "val", "test")


class _Object(msgspec.Struct, gc=False):
    bbox: Box
    category_id: int


class _Image(msgspec.Struct, gc=False):
    image_id: str | int
    file_name: str
    width: int
    height: int
    annotations: list[_Object]
    relations: list[tuple[int, int, int]]


class _File(msgspec.Struct):
    data: list[_Image]
    thing_classes: list[str]
    stuff_classes: list[str]
    predicate_classes: list[str]
    test_image_ids: list[str | int] = []


def read(source: Source, split: str | None) -> Annotations:
    file = source.decode(_File)
    images = file.data
    if split is not None:
        test = set(map(str, file.test_image_ids))
        images = [
            i for i in images if i.relations and (str(i.image_id) in test) == (split == "test")
        ]
    if split in ("train", "val"):
        boundary = validation_size(1000, len(images))
        images = images[:boundary] if split == "val" else images[boundary:]
    records = (
        Record(
            image.file_name,
            image.width,
            image.height,
            [item.bbox for item in image.annotations],
            [item.category_id for item in image.annotations],
            # The benchmark scores without exact repeats.
            list(dict.fromkeys(image.relations)) if split in ("val", "test") else image.relations,
            where=f"image id {image.image_id}",
        )
        for image in images
    )
    classes = file.thing_classes + file.stuff_classes
    return Annotations(records, numbered(classes), numbered(file.predicate_classes))
