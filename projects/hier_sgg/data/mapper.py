"""From a data set's record to the model's input."""

import logging
import os
import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from detectron2.config import CfgNode, configurable
from detectron2.data import transforms as T
from detectron2.data.detection_utils import build_augmentation
from detectron2.structures import Boxes, Instances

from hier_sgg.annotations import UnreadableImage
from hier_sgg.annotations.video import PhotoReader
from hier_sgg.errors import InputError, one_of
from hier_sgg.hierarchy import mirrored_predicates
from hier_sgg.structures import SceneGraph, Vocabulary
from hier_sgg.words import Aliases

from .catalog import record_to_graph
from .class_matcher import ClassMatcher
from .detections import SavedDetections
from .label_space import LabelSpace
from .relations import Relations

logger = logging.getLogger(__name__)

LAYOUT_STRIDE = 16  # Canvas pixels to a cell of the layout backbone's map.
# By process and thread. A forked worker must neither use its parent's open video nor close it.
_readers: defaultdict[tuple[int, int], PhotoReader] = defaultdict(PhotoReader)


def reads_pixels(cfg: CfgNode) -> bool:
    return cfg.MODEL.BACKBONE.NAME != "build_layout_backbone"


class _Resize(T.ResizeShortestEdge):
    """Leaves a pixel of even the thinnest image."""

    def get_transform(self, image: np.ndarray) -> T.Transform:
        transform = super().get_transform(image)
        if isinstance(transform, T.ResizeTransform):
            transform.new_h, transform.new_w = max(transform.new_h, 1), max(transform.new_w, 1)
        return transform


class SceneGraphMapper:
    """Reads, augments and labels one image. The result holds:

        "image": (3, H, W) uint8, unless there is a `canvas`.
        "height", "width": the original size, which outputs are scaled to.
        "instances": gt_boxes in the pixels of "image", and gt_classes. Outside training every
            box stays, in order, and a class that the model does not know is C.
        "relations": `Relations` between those instances, in training.
        "known_classes", "known_predicates": in training, (C,) and (K,) bool, the names that the
            image's data set has, if it lacks some of the model's.
        "names": outside training, each box's own name, or "".
        "detections": if there are saved ones, `Instances` with pred_boxes in the pixels of
            "image", pred_classes and scores, best first. Those of other classes are left out.
        "detection_masks": outside training, each one's RLE or None, if they have masks.

    An unreadable image gives None in training, on which Detectron2 draws another, and else a
    result with "unreadable" set, which is scored as missed.

    Args:
        vocabulary: the model's.
        aliases: other names of its classes, for given boxes.
        augmentations: geometric ones move the boxes too. A horizontal flip swaps left and right
            predicates, and is not applied to an image with one that has no counterpart.
        canvas: where no pixels are read, the longer side of the blank image that stands
            in for the photo. Where the photo's size is not known, it ends where the boxes do.
        detections, max_detections: a detector's saved output, and the most to keep of an image.
    """

    @configurable
    def __init__(
        self,
        is_train: bool = True,
        *,
        vocabulary: Vocabulary,
        augmentations: Sequence[T.Augmentation | T.Transform] = (),
        image_format: str = "RGB",
        canvas: int | None = None,
        aliases: Aliases = (),
        detections: SavedDetections | None = None,
        max_detections: int = 100,
    ) -> None:
        self.detections, self.max_detections = detections, max_detections
        self.is_train, self.vocabulary, self.canvas = is_train, vocabulary, canvas
        self.augmentations = T.AugmentationList(list(augmentations))
        self.image_format = one_of("INPUT.FORMAT", image_format, ("RGB", "BGR"))
        self.class_matcher = ClassMatcher(vocabulary.objects, aliases)
        self._masks: dict[Vocabulary, dict[str, torch.Tensor]] = {}
        self.mirrored = mirrored_predicates(vocabulary.predicates)

    @classmethod
    def from_config(
        cls, cfg: CfgNode, is_train: bool = True, pixels: bool = True, detect: bool = True
    ) -> dict[str, Any]:
        """Without `pixels` it is for layouts. Without `detect`, for the annotated boxes alone."""
        detections = SavedDetections.of(cfg) if pixels and detect else None
        pixels = pixels and reads_pixels(cfg)
        # Upside down, "on" would be false and nothing would be true in its place.
        one_of("INPUT.RANDOM_FLIP", cfg.INPUT.RANDOM_FLIP, ("horizontal", "none"))
        resize, *augmentations = build_augmentation(cfg, is_train)
        if pixels:  # A canvas has its size already.
            style = "range" if resize.is_range else "choice"
            augmentations.insert(0, _Resize(resize.short_edge_length, resize.max_size, style))
        if is_train and cfg.INPUT.CROP.ENABLED:
            augmentations.insert(0, T.RandomCrop(cfg.INPUT.CROP.TYPE, cfg.INPUT.CROP.SIZE))
        return {
            "is_train": is_train,
            "vocabulary": LabelSpace.of(cfg).vocabulary,
            "aliases": cfg.MODEL.DETR.ALIASES,
            "augmentations": augmentations,
            "image_format": cfg.INPUT.FORMAT,
            "canvas": None if pixels else LAYOUT_STRIDE * cfg.MODEL.LAYOUT.GRID,
            "detections": detections,
            "max_detections": cfg.TEST.DETECTIONS_PER_IMAGE,
        }

    def __call__(self, record: dict[str, Any]) -> dict[str, Any] | None:
        graph = record_to_graph(record, self.vocabulary)
        kept = {
            key: record[key] for key in ("file_name", "frame", "image_id", "index") if key in record
        }
        if self.is_train and "vocabulary" in record:
            kept |= self._known_names(record["vocabulary"])
        try:
            path, read = Path(record["file_name"]), _readers[os.getpid(), threading.get_ident()]
            photo = None if self.canvas else read(path, graph)
            detected = self.detections.on(path, (photo or graph).size) if self.detections else None
        except UnreadableImage as error:
            logger.warning(f"{'Skipping' if self.is_train else 'Counting as missed'} {error}")
            width, height = graph.size or (1, 1)
            missed = {**kept, "unreadable": True, "height": height, "width": width}
            return None if self.is_train else missed
        if photo is None:
            return kept | self.prepare(None, graph, detected)
        graph = graph.resized(photo.size, photo.pixels.shape[1::-1])
        inputs = self.prepare(photo.pixels, graph, detected)
        return kept | inputs | {"width": photo.size[0], "height": photo.size[1]}

    def prepare(
        self, image: np.ndarray | None, graph: SceneGraph, detected: SceneGraph | None = None
    ) -> dict[str, Any]:
        """The model's input for an (H, W, 3) RGB image and a graph in its pixels.

        Args:
            detected: a detector's objects, in the pixels of their own size if they have one.
        """
        names, graph = graph.label_names, self._in_our_vocabulary(graph)
        width, height = self._size(graph, detected) if image is None else image.shape[1::-1]
        boxes = graph.boxes
        if detected:
            scale = np.divide((width, height), detected.size or (width, height))
            boxes = np.concatenate([boxes, detected.boxes * np.tile(scale, 2)])
        boxes = boxes.clip(0, [width, height, width, height])
        if self.canvas:
            size = np.ceil(np.array([width, height]) * self.canvas / max(width, height)).astype(int)
            image = np.broadcast_to(np.uint8(0), (*size[::-1], 3))
            boxes = boxes * np.tile(size / (width, height), 2)
        boxes = boxes.astype(np.float32)
        inputs = T.AugInput(image, boxes=boxes)
        transforms = self.augmentations(inputs)
        flips = sum(isinstance(step, T.HFlipTransform) for step in transforms.transforms)
        if flips % 2 and (self.mirrored[graph.predicates] >= 0).all():
            graph = replace(graph, predicates=self.mirrored[graph.predicates])
        elif flips % 2:
            inputs.transform(T.HFlipTransform(inputs.image.shape[1]))  # Back again.

        pixels = inputs.image if self.image_format == "RGB" else inputs.image[:, :, ::-1]
        moved, count = Boxes(torch.from_numpy(inputs.boxes.astype(np.float32))), len(graph.labels)
        moved.clip(seen := pixels.shape[:2])
        instances = Instances(
            seen, gt_boxes=moved[:count], gt_classes=torch.from_numpy(graph.labels)
        )
        result = {"height": height, "width": width, "instances": instances}
        if detected:
            result |= self._detections(detected, moved[count:], seen)
        if not self.canvas:
            result["image"] = torch.from_numpy(pixels.transpose(2, 0, 1).copy())
        if not self.is_train:
            result["names"] = names
        else:
            keep = instances.gt_boxes.nonempty(threshold=1e-5)
            relations = Relations(torch.tensor(graph.pairs), torch.tensor(graph.predicates))
            result |= {"instances": instances[keep], "relations": relations.select_objects(keep)}
        return result

    def _size(self, graph: SceneGraph, detected: SceneGraph | None) -> tuple[int, int]:
        """The width and height of a photo that is not read."""
        parts = [graph] if detected is None else [graph, detected]
        if size := graph.size or parts[-1].size:
            return size
        # Where detections are scored, the annotated boxes must not show, even in the size.
        boxes = np.concatenate([part.boxes for part in (parts if self.is_train else parts[-1:])])
        return tuple(np.ceil(boxes[:, 2:].max(0, initial=1)).astype(int).tolist())

    def _detections(
        self, detected: SceneGraph, boxes: Boxes, size: tuple[int, int]
    ) -> dict[str, Any]:
        """The result's keys for detections that have moved to `boxes`, in this height and width."""
        labels = torch.tensor(self.class_matcher.rows(detected.label_names), dtype=torch.int64)
        scores = torch.tensor(detected.scores)
        usable = boxes.nonempty(threshold=1e-5) & (labels < len(self.vocabulary.objects))
        rows = scores.argsort(descending=True, stable=True)
        rows = rows[usable[rows]][: self.max_detections]
        kept = Instances(size, pred_boxes=boxes, pred_classes=labels, scores=scores)[rows]
        masks = None if self.is_train else detected.object_columns.get("mask")
        more = {} if masks is None else {"detection_masks": [masks[row] for row in rows.tolist()]}
        return {"detections": kept, **more}

    def _in_our_vocabulary(self, graph: SceneGraph) -> SceneGraph:
        if not self.is_train:
            labels = np.array(self.class_matcher.rows(graph.label_names), np.int64)
            return replace(graph.select_relations(slice(0)), labels=labels)
        classes, relations = self.vocabulary.object_index, self.vocabulary.predicate_index
        try:
            labels = np.array([classes[name] for name in graph.label_names], np.int64)
            predicates = np.array([relations[name] for name in graph.predicate_names], np.int64)
        except KeyError as error:
            raise InputError(f"{graph.file_name}: the model's vocabulary lacks {error}") from None
        return replace(graph, vocabulary=self.vocabulary, labels=labels, predicates=predicates)

    def _known_names(self, own: Vocabulary) -> dict[str, torch.Tensor]:
        """Which of the model's names a data set has. Of the rest, its annotations say nothing."""
        if own not in self._masks:
            classes, predicates = (rows >= 0 for rows in self.vocabulary.indices_in(own))
            predicates[self.mirrored[predicates & (self.mirrored >= 0)]] = True  # After a flip.
            masks = map(torch.from_numpy, (classes, predicates))
            by_key = zip(("known_classes", "known_predicates"), masks, strict=True)
            self._masks[own] = {key: mask for key, mask in by_key if not mask.all()}
        return self._masks[own]
