"""Scene graphs from photos, with a saved model and nothing else."""

import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps

from hier_sgg.annotations.images import SHORTER_SIDE, Photo, read_ahead, read_photo
from hier_sgg.annotations.pixels import to_rgb
from hier_sgg.checkpoint.loading import load_model, read_info
from hier_sgg.config import has_detector, reads_pixels
from hier_sgg.data import SceneGraphMapper, hierarchy_of, to_candidates, vocabulary_of
from hier_sgg.errors import InputError, some_of
from hier_sgg.files import StrPath
from hier_sgg.graphs import TOP_K, choose_relations, ranked_length
from hier_sgg.metrics import PROTOCOLS, Protocol
from hier_sgg.modeling.feature_cache import Features
from hier_sgg.modeling.geometry import enclosing
from hier_sgg.structures import Candidates, SceneGraph, Vocabulary
from hier_sgg.words import match_names

logger = logging.getLogger(__name__)

ImageLike = StrPath | np.ndarray | Image.Image | Photo


class SceneGraphPredictor:
    """
    Args:
        weights: a `.safetensors` model or the folder of its run; by default, the bundled model.
        top_k: the most relations to return, with one predicate a pair.
        min_score: the lowest triplet score to return; by default, one that suits the model
            and the image. 0 gives the plain ranked list that protocols score, repeats and all.
        confidence: give a predicate only where it is this likely to be right, else its parent
            where that is, and else nothing.
        features: fill in each graph's `object_features` and `relation_features`.
        device: by default, a GPU if there is one.

    Attributes:
        shorter_side: what a large photo may be reduced to while it is decoded; 0 for never.
    """

    def __init__(
        self,
        weights: StrPath | None = None,
        *,
        top_k: int = TOP_K,
        min_score: float | None = None,
        confidence: float | None = None,
        features: bool = False,
        device: str | None = None,
    ) -> None:
        if not isinstance(top_k, int | np.integer) or top_k < 1:
            raise InputError(f"top-k must be a whole number, 1 or more, not {top_k!r}")
        for name, value in ("min-score", min_score), ("confidence", confidence):
            if not 0 <= (value or 0) <= 1:
                raise InputError(f"{name} must be from 0 to 1, not {value!r}")
        self.top_k, self.min_score, self.confidence = top_k, min_score, confidence
        info, self.features = read_info(weights), features
        cfg = self.cfg = info.cfg
        cfg.MODEL.DEVICE = device or cfg.MODEL.DEVICE
        # A model that leaves duplicate boxes in, as F-Net's recipe does, counts on triplet NMS.
        head = cfg.MODEL.ROI_RELATION_HEAD
        has_duplicates = head.OBJECT_NMS_THRESH >= 1 and not has_detector(cfg)
        self.nms = PROTOCOLS["fnet"].nms if has_duplicates else None
        ranked = ranked_length(top_k, min_score)
        own_list = Protocol("fnet", (ranked,), predicates_per_pair=1, nms=self.nms)
        cfg.TEST.update(PROTOCOLS=(own_list,), EARLY_STOP=confidence is None, GIVEN_RELATED=False)
        self.vocabulary, self.hierarchy = vocabulary_of(cfg), hierarchy_of(cfg)
        self._seen_names = set(self.vocabulary.objects)
        self.mapper, self.reads_pixels = SceneGraphMapper(cfg, False), reads_pixels(cfg)
        self.shorter_side = cfg.INPUT.MIN_SIZE_TEST and max(cfg.INPUT.MIN_SIZE_TEST, SHORTER_SIDE)
        self.model, self.calibration = load_model(cfg), info.calibration
        if features and self.model.relation_head is None:
            raise InputError("features come from the relation head, and this model has none")

    @property
    def needs_boxes(self) -> bool:
        return self.model.task != "sgdet"

    def __call__(self, image: ImageLike | None, objects: SceneGraph | None = None) -> SceneGraph:
        """The image's graph, best relation first, with boxes in the image's own pixels.

        Args:
            image: a file, a PIL image, or an (H, W, 3) uint8 RGB array. A layout model reads none.
            objects: a graph whose boxes and classes are used instead of detecting any.
        """
        return self._predict(*self._read(image, objects))

    def batch(
        self, images: Iterable[ImageLike | None], objects: Iterable[SceneGraph] | None = None
    ) -> Iterator[SceneGraph]:
        """The graphs of any number of images, in order. Each is decoded while the last is run."""
        if isinstance(images, str | os.PathLike):
            raise InputError(f"batch takes a list of images, not the one path {images}")
        jobs = ((x, None) for x in images) if objects is None else zip(images, objects, strict=True)
        return (self._predict(*read) for read in read_ahead(self._read(*job) for job in jobs))

    def _read(
        self, image: ImageLike | None, objects: SceneGraph | None
    ) -> tuple[str, Photo | None, SceneGraph | None]:
        if not isinstance(objects, SceneGraph | None):
            raise InputError(f"objects come as a SceneGraph.build(…), not as {type(objects)}")
        if objects is None and self.needs_boxes:
            raise InputError(f"this model was trained for {self.model.task}, so it needs boxes")
        name = os.fspath(image) if isinstance(image, str | os.PathLike) else ""
        name, size = (objects.file_name, objects.size) if objects else (name, None)
        return name, _photo(image, size, self.shorter_side) if self.reads_pixels else None, objects

    def _predict(self, name: str, photo: Photo | None, objects: SceneGraph | None) -> SceneGraph:
        given = self._in_our_names(objects) if objects else SceneGraph.build(self.vocabulary, name)
        pixels = None
        if photo is None:
            inputs = self.mapper.prepare(None, given)
        else:
            pixels = photo.pixels
            inputs = self.mapper.prepare(pixels, given.resized(photo.size, pixels.shape[1::-1]))
            inputs["width"], inputs["height"] = photo.size
        inputs["instances"].scores = torch.tensor(given.scores)  # They decide which pairs are kept.
        task = "sgdet" if objects is None else "predcls"
        maps = self.model.features(inputs, task)
        output = self.model.inference(inputs, task, maps)
        candidates = to_candidates(output, self.vocabulary, name, objects)
        graph = self._choose(candidates, detected=objects is None)
        if self.features:
            graph = self._with_features(graph, maps, inputs)
        if objects is None:
            return replace(graph, image=pixels)
        known = graph if photo else objects  # A canvas's size is not the photo's.
        return replace(
            graph, width=known.width, height=known.height, frame=objects.frame, image=pixels
        )

    def _in_our_names(self, objects: SceneGraph) -> SceneGraph:
        """For the model to read, "Person" becomes "person", and COCO's "couch" perhaps "sofa"."""
        ours, theirs = self.vocabulary.objects, objects.label_names
        found = match_names(theirs, ours, "objects", self.cfg.MODEL.DETR.ALIASES, synonyms=False)
        names = [ours[i] if i >= 0 else name for name, i in zip(theirs, found, strict=True)]
        if new := sorted(set(names) - self._seen_names):
            logger.warning(f"The model does not know {some_of(new)}, and goes by the boxes alone")
            self._seen_names.update(new)
        vocabulary = Vocabulary(tuple(dict.fromkeys(names)), objects.vocabulary.predicates)
        labels = np.array([vocabulary.object_index[name] for name in names], np.int64)
        return replace(objects, vocabulary=vocabulary, labels=labels)

    def _choose(self, candidates: Candidates, detected: bool) -> SceneGraph:
        return choose_relations(
            candidates,
            self.hierarchy,
            detected=detected,
            top_k=self.top_k,
            min_score=self.min_score,
            confidence=self.confidence,
            calibration=self.calibration,
            sure_scores=self.cfg.TEST.SURE_SCORES,
            nms=self.nms,
        )

    @torch.no_grad()
    def _with_features(
        self, graph: SceneGraph, maps: Features, inputs: dict[str, Any]
    ) -> SceneGraph:
        """The maps that the relation head reads, averaged over each box and each pair's box."""
        seen = graph.resized(
            (inputs["width"], inputs["height"]), inputs["instances"].image_size[::-1]
        )
        boxes = torch.from_numpy(seen.boxes).to(self.model.device)
        boxes = torch.cat([boxes, enclosing(*boxes[torch.from_numpy(graph.pairs.T)])])
        assert self.model.relation_head is not None
        pooled = self.model.relation_head.pooler(maps, [boxes]).mean(1).cpu().numpy()
        own, shared = np.split(pooled, [len(graph.boxes)])
        joined = np.concatenate([own[graph.pairs[:, 0]], shared, own[graph.pairs[:, 1]]], 1)
        return replace(graph, object_features=own, relation_features=joined)


def _photo(image: ImageLike | None, size: tuple[int, int] | None, shorter: int) -> Photo:
    if image is None:
        raise InputError("this model needs an image")
    if isinstance(image, Photo):
        return image
    if isinstance(image, Image.Image):
        return Photo.of(to_rgb(ImageOps.exif_transpose(image)))
    if isinstance(image, str | os.PathLike):
        return read_photo(image, size, shorter)
    if not isinstance(image, np.ndarray):
        hint = "; for several, call predictor.batch" if isinstance(image, list | tuple) else ""
        raise InputError(f"expected a path, a PIL image or an array, not {type(image)}{hint}")
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
        raise InputError(f"expected an H×W×3 uint8 RGB array, not {image.shape} {image.dtype}")
    return Photo.of(image)
