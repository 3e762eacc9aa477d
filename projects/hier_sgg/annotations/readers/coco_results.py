"""A detector's output in COCO's results format: one list of boxes, which names nothing."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import msgspec

from hier_sgg.errors import InputError, some_of
from hier_sgg.structures import COCO_NAMES_BY_ID

from ..others import Others
from ..problems import Problem
from ..records import Annotations, Box, Record, from_xywh
from ..source import Source
from .class_names import class_names, names_assumed
from .coco import NO_MASK, Category, Id, Image, category_names, masks_of

_LISTINGS = ("*.coco.json", "instances*.json", "image_info*.json", "annotations*.json")


class _Detection(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: Box
    score: float = 1.0
    file_name: str | None = None
    category_name: str | None = None
    segmentation: msgspec.Raw = NO_MASK


class _Listing(msgspec.Struct):
    images: list[Image] = []
    categories: list[Category] = []


def read(source: Source) -> Annotations:
    detections = list(source.elements(_Detection))
    by_image = defaultdict(list)
    for item in detections:
        by_image[item.image_id].append(item)
    remarks: list[Problem] = []
    if listing := _listing(source, by_image):
        images = {image.id: image for image in listing.images}
        names = category_names(source, listing.categories, "the listing's categories")
    else:
        photos = _photos_by_id(source.photos())
        images = {
            key: Image(key, items[0].file_name or photos.get(_as_id(key)) or _usual_name(key))
            for key, items in by_image.items()
        }
        names = _names(source, detections, remarks)
    records = (
        Record(
            images[key].file_name,
            images[key].width,
            images[key].height,
            [from_xywh(*item.bbox) for item in items],
            [item.category_id for item in items],
            where=f"image id {key}",
            predicted={"scores": [item.score for item in items]},
            others=Others(masks_of(items)),
        )
        for key, items in by_image.items()
    )
    return Annotations(records, names, {}, remarks=remarks)


def _listing(source: Source, image_ids: Iterable[Id]) -> _Listing | None:
    """The COCO file beside the results that lists all their images."""
    source.watch(source.path.parent)
    paths = {path for pattern in _LISTINGS for path in source.path.parent.glob(pattern)}
    listings = {}
    for path in sorted(paths - {source.path}):
        if isinstance((file := source.needs(path.name)).top, dict):
            listing = file.decode(_Listing)
            if {image.id for image in listing.images}.issuperset(image_ids):
                listings[path.name] = listing
    if len(listings) > 1:
        raise InputError(
            f"{source.path}: its image ids could be those of any of {some_of(list(listings))}. "
            "Put it in a folder with only the right one"
        )
    return next(iter(listings.values()), None)


def _photos_by_id(photos: list[Path]) -> dict[Id, str]:
    names = defaultdict(list)
    for path in photos:
        names[id_of_photo(path.stem)].append(path.name)
    return {key: some[0] for key, some in names.items() if len(some) == 1}


def id_of_photo(stem: str) -> Id:
    """A photo's id is its stem, without COCO's prefix and leading zeros."""
    return _as_id(re.sub(r"^COCO_\w+_", "", stem))


def _as_id(value: Id) -> Id:
    return int(value) if isinstance(value, str) and value.isdecimal() else value


def _usual_name(image_id: Id) -> str:
    return f"{image_id:012d}.jpg" if isinstance(image_id, int) else f"{image_id}.jpg"


def _names(source: Source, detections: list[_Detection], remarks: list[Problem]) -> dict:
    if all(item.category_name for item in detections):
        pairs = dict.fromkeys((item.category_id, item.category_name or "") for item in detections)
        return category_names(source, [Category(*pair) for pair in pairs], "category_name")
    if (names := class_names(source, ".")) is None:
        remarks.append(names_assumed(source, "classes are COCO's, by id"))
        return dict(COCO_NAMES_BY_ID)
    used = {str(item.category_id) for item in detections}
    if "0" in used or 0 not in names:
        return names
    if str(max(names) + 1) in used:
        return {number + 1: name for number, name in names.items()}
    raise InputError(
        f"{source.path}: its classes could count from 0 or from 1. Put the COCO file beside it, or "
        "a data.yaml that numbers just the classes that occur, such as `names: {1: cup, 2: table}`"
    )
