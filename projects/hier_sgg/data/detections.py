"""DATASETS.DETECTIONS: a detector's saved output, for the photos of a run."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from detectron2.config import CfgNode

from hier_sgg.annotations import Dataset, UnreadableImage
from hier_sgg.annotations.fit import Size, misfit
from hier_sgg.annotations.images import image_size
from hier_sgg.annotations.opening import open_leniently
from hier_sgg.annotations.pairing import pair_with_photos
from hier_sgg.annotations.problems import Kind
from hier_sgg.annotations.video import is_video
from hier_sgg.errors import InputError
from hier_sgg.files import StrPath
from hier_sgg.structures import SceneGraph, Vocabulary

from .catalog import load_dataset
from .splits import with_given_names

_NOTHING = SceneGraph.build(Vocabulary((), ()), "")


class SavedDetections:
    """The detections that files or folders of any readable format have for the photos of `sets`."""

    def __init__(self, sources: Sequence[StrPath], sets: Iterable[Dataset]) -> None:
        self.files = [open_leniently(source) for source in dict.fromkeys(sources)]
        for file in self.files:
            file.store.refuse_errors("`hier-sgg data check` lists every problem")
            file.store.log_problems(but=Kind.NO_SIZE)  # Their photos need not be beside them.
        self._rows = pair_with_photos(self.files, sets)

    @classmethod
    def of(cls, cfg: CfgNode) -> "SavedDetections | None":
        """For TRAIN, VAL and TEST. None if the config has none, or its task does not read them."""
        data, sets = with_given_names(cfg).DATASETS, []
        if not data.DETECTIONS or cfg.MODEL.ROI_RELATION_HEAD.TASK != "sgdet":
            return None
        for name in dict.fromkeys([*data.TRAIN, *data.VAL, *data.TEST]):
            with suppress(InputError):  # Scoring does without TRAIN. Who needs a set reports it.
                sets.append(load_dataset(name))
        for dataset in sets:
            paths = map(dataset.image_path, np.flatnonzero(dataset.frames() >= 0).tolist())
            if video := next(filter(is_video, paths), None):
                raise InputError(f"DATASETS.DETECTIONS is for photos, and {video} is a video")
        return cls(data.DETECTIONS, sets)

    def on(self, path: StrPath, size: Size | None) -> SceneGraph:
        """A photo's detections, in the pixels of its `size`. Their masks keep their own size."""
        if (real := os.path.realpath(path)) not in self._rows:
            raise InputError(f"{path} has no detections, as it is in no set of DATASETS")
        if (place := self._rows[real]) is None:
            return _NOTHING
        file = self.files[place[0]]
        graph, are_fractions = file[place[1]], file.format == "yolo"
        with suppress(UnreadableImage):
            size = size or (image_size(path) if os.path.isfile(path) else None)
        if size is None:
            cause = "they are fractions of a photo of unknown size" if are_fractions else None
        else:
            masks = graph.object_columns.get("mask", ())
            own_size = graph.size or next((tuple(x["size"][::-1]) for x in masks if x), None)
            cause = None if are_fractions else misfit(own_size, size, _bounded(graph))
            boxes = graph.boxes * np.tile(np.divide(size, own_size or size), 2)
            graph = replace(graph, boxes=boxes.astype(np.float32), width=size[0], height=size[1])
        if cause:
            origin = file.store.header.origin
            raise UnreadableImage(f"{path} does not fit its detections in {origin}: {cause}")
        return graph

    def on_each(self, dataset: Dataset) -> Iterable[SceneGraph]:
        for index, (width, height) in enumerate(dataset.sizes().tolist()):
            yield self.on(dataset.image_path(index), (width, height) if width > 0 else None)


def _bounded(graph: SceneGraph) -> np.ndarray | None:
    """The boxes, unless they are a tracker's, which follow objects out of sight."""
    return graph.boxes if graph.frame is None else None
