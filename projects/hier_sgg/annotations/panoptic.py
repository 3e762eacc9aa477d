"""The masks of OpenPSG's objects, from COCO's panoptic PNGs.

They are not part of the data set's store: decoding 48,000 pictures would make opening it slow for
all who need only its boxes.
"""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from hier_sgg.errors import InputError
from hier_sgg.structures import SceneGraph
from hier_sgg.structures.masks import segment_masks

from .dataset import Dataset
from .images import read_image
from .source import Source

logger = logging.getLogger(__name__)


class _Segment(msgspec.Struct, gc=False):
    id: int


class _Image(msgspec.Struct, gc=False):
    file_name: str
    pan_seg_file_name: str = ""
    segments_info: list[_Segment] = []


class _File(msgspec.Struct):
    data: list[_Image]


def with_masks(dataset: Dataset, required: bool = False) -> Dataset:
    """A data set whose graphs have their masks, as those of all formats but OpenPSG's do already.

    Args:
        required: refuse a missing PNG. Otherwise its image has boxes only, with one warning.
    """
    return _Panoptic(dataset, required) if dataset.format == "psg" else dataset


class _Panoptic(Dataset):
    """An image's PNG is decoded each time that its graph is asked for."""

    def __init__(self, dataset: Dataset, required: bool) -> None:
        super().__init__(dataset.store, dataset.images, dataset._subset)
        self._origin, self._required, self._warned = self.store.header.origin, required, False
        images = Source(Path(self._origin)).decode(_File).data
        self._images = {image.file_name: image for image in images}

    def __reduce__(self) -> tuple[Any, ...]:
        return _Panoptic, (Dataset(self.store, self.images, self._subset), self._required)

    def subset(self, indices: Any) -> Dataset:
        return _Panoptic(super().subset(indices), self._required)

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return self._masked(item) if isinstance(item, SceneGraph) else item

    def _masked(self, graph: SceneGraph) -> SceneGraph:
        image = self._images[graph.file_name]
        if not image.pan_seg_file_name or not (path := self._find(image.pan_seg_file_name)):
            return graph
        red, green, blue = read_image(path).T.astype(np.int32, order="C")
        ids = (red | green << 8 | blue << 16).T  # A colour spells an id.
        masks = segment_masks(ids, [segment.id for segment in image.segments_info])
        if ids.shape[::-1] != graph.size or len(masks) != len(graph.labels) or not all(masks):
            raise InputError(
                f"{path} does not have the size or the segments that {self._origin} "
                f"gives {graph.file_name}"
            )
        return replace(graph, object_columns={"mask": np.fromiter(masks, object)})

    def _find(self, name: str) -> Path | None:
        for folder in self.images.folders:
            for path in folder / name, folder / "annotations" / name:  # As in COCO's download.
                if path.is_file():
                    return path
        fault = (
            f"the masks {name} are missing. Put that folder of COCO's panoptic annotations in "
            "coco/, beside the photos"
        )
        if self._required:
            raise InputError(f"{fault}. To match on boxes, set the rule instances=boxes")
        if not self._warned:
            logger.warning(f"warning: {fault}. Images without them have boxes only.")
            self._warned = True
        return None
