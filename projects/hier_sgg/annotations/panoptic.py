"""The masks of OpenPSG's objects, from COCO's panoptic PNGs.

They are not part of the data set's store: decoding 48,000 pictures would make opening it slow for
all who need only its boxes.
"""

from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np

from hier_sgg.errors import InputError
from hier_sgg.structures.masks import Mask, encode_mask

from .dataset import Dataset
from .images import read_image
from .source import Source


class _Segment(msgspec.Struct, gc=False):
    id: int


class _Image(msgspec.Struct, gc=False):
    file_name: str
    pan_seg_file_name: str = ""
    segments_info: list[_Segment] = []


class _File(msgspec.Struct):
    data: list[_Image]


def panoptic_masks(dataset: Dataset) -> Iterator[Mask | None]:
    """Each object's mask, image by image, for a data set that was read from a psg.json."""
    source = Source(Path(dataset.store.header.origin))
    images = {image.file_name: image for image in source.decode(_File).data}
    for graph in dataset:
        image = images[graph.file_name]
        if not image.pan_seg_file_name:
            yield from [None] * len(graph.labels)
            continue
        path = _find(image.pan_seg_file_name, dataset.images.folders)
        ids = read_image(path) @ np.array([1, 2**8, 2**16], np.int32)  # A colour spells an id.
        masks = [ids == segment.id for segment in image.segments_info]
        fits = ids.shape[::-1] == graph.size and len(masks) == len(graph.labels)
        if not fits or not all(mask.any() for mask in masks):
            raise InputError(
                f"{path} does not have the size or the segments that {source.path} "
                f"gives {graph.file_name}"
            )
        yield from map(encode_mask, masks)


def _find(name: str, folders: tuple[Path, ...]) -> Path:
    """COCO's own download has the masks below annotations/."""
    for path in (folder / below / name for folder in folders for below in ("", "annotations")):
        if path.is_file():
            return path
    raise InputError(
        f"the masks {name} are missing. Put that folder of COCO's panoptic annotations in coco/, "
        "beside the photos. To match on boxes, set the rule instances=boxes"
    )
