"""Scene graphs from photos, with a saved model and nothing else."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
from detectron2.modeling import build_model
from PIL import Image, ImageOps

from hier_sgg.annotations import read_image
from hier_sgg.annotations.images import to_rgb
from hier_sgg.config import reads_pixels
from hier_sgg.data import SceneGraphMapper, hierarchy_of, to_candidates, vocabulary_of
from hier_sgg.errors import InputError
from hier_sgg.files import StrPath
from hier_sgg.hierarchy import step_back
from hier_sgg.metrics import PROTOCOLS, Protocol, rank_triplets
from hier_sgg.structures import SceneGraph

from .checkpoint import FINAL_MODEL
from .checks import check_model
from .model_file import read_model_info
from .weights import Weights

TOP_K = 20
SHARE_OF_BEST, LOWEST_SCORE = 0.1, 0.001  # Scores differ a hundredfold between models.
LONE_OBJECT_SCORE = 0.5  # A detected object that is in no relation is kept from this score.


class SceneGraphPredictor:
    """
    Args:
        weights: a `.safetensors` model, or the folder of the run that wrote it.
        top_k: the most relations to return, with one predicate a pair.
        min_score: the lowest triplet score to return; by default, a tenth of the image's best.
        confidence: give a predicate only where it is this likely to be right, else its parent
            where that is, and else nothing.
        device: by default, a GPU if there is one.
    """

    def __init__(
        self,
        weights: StrPath | None = None,
        *,
        top_k: int = TOP_K,
        min_score: float | None = None,
        confidence: float | None = None,
        device: str | None = None,
    ) -> None:
        if weights is None:
            raise InputError(f"no model is bundled: give the {FINAL_MODEL} of a run as the weights")
        if top_k < 1 or not 0 <= (min_score or 0) <= 1 or not 0 <= (confidence or 0) <= 1:
            raise InputError("top-k must be 1 or more, and min-score and confidence from 0 to 1")
        self.top_k, self.min_score, self.confidence = top_k, min_score, confidence
        path = Path(weights, FINAL_MODEL) if os.path.isdir(weights) else Path(weights)
        info = read_model_info(path)
        self.cfg, self.calibration = info.cfg, info.calibration
        self.cfg.MODEL.DEVICE = device or self.cfg.MODEL.DEVICE
        model = self.cfg.MODEL
        # A model that leaves duplicate boxes in, as F-Net's recipe does, counts on triplet NMS.
        has_duplicates = (
            model.ROI_RELATION_HEAD.OBJECT_NMS_THRESH >= 1 and not model.FROZEN_DETECTOR
        )
        self.nms = PROTOCOLS["fnet"].nms if has_duplicates else None
        own_list = Protocol("fnet", (top_k,), predicates_per_pair=1, nms=self.nms)
        self.cfg.TEST.update(
            PROTOCOLS=(own_list,), EARLY_STOP=confidence is None, GIVEN_RELATED=False
        )
        self.vocabulary, self.hierarchy = vocabulary_of(self.cfg), hierarchy_of(self.cfg)
        self.mapper, self.reads_pixels = SceneGraphMapper(self.cfg, False), reads_pixels(self.cfg)
        check_model(self.cfg)
        self.model = build_model(self.cfg).eval()
        Weights.read(str(path)).load_into(self.model, complete=True)

    def __call__(
        self, image: StrPath | np.ndarray | Image.Image | None, objects: SceneGraph | None = None
    ) -> SceneGraph:
        """The image's graph, best relation first, with boxes in the image's own pixels.

        Args:
            image: a file, a PIL image, or an (H, W, 3) uint8 RGB array. A layout model reads none.
            objects: a graph whose boxes and classes are used instead of detecting any.
        """
        if objects is None and self.model.task != "sgdet":
            raise InputError(f"this model was trained for {self.model.task}, so it needs boxes")
        name = os.fspath(image) if isinstance(image, str | os.PathLike) else ""
        given = objects or SceneGraph.build(self.vocabulary, name)
        inputs = self.mapper.prepare(_pixels(image, given) if self.reads_pixels else None, given)
        output = self.model.inference(inputs, "sgdet" if objects is None else "predcls")
        candidates = to_candidates(output, self.vocabulary, given.file_name, objects)

        nms = self.nms if objects is None else None
        if self.confidence is None:
            graph = rank_triplets(candidates, top_k=self.top_k, nms=nms)
            graph = self.hierarchy.add_parents(graph, candidates)
        else:  # Stepping back drops some pairs and raises others, so it comes before the cut.
            graph = rank_triplets(candidates, top_k=max(len(candidates.pairs), 1), nms=nms)
            graph = step_back(graph, candidates, self.hierarchy, self.calibration, self.confidence)
        scores, floor = graph.triplet_scores, self.min_score
        if floor is None:
            floor = max(SHARE_OF_BEST * float(scores.max(initial=0)), LOWEST_SCORE)
        graph = graph.select_relations(np.flatnonzero(scores >= floor)[: self.top_k])
        if objects is not None:
            known = graph if self.reads_pixels else objects  # A canvas's size is not the photo's.
            return replace(graph, frame=objects.frame, width=known.width, height=known.height)
        keep = graph.scores >= LONE_OBJECT_SCORE
        keep[graph.pairs] = True
        return graph.select_objects(keep)


def _pixels(image: StrPath | np.ndarray | Image.Image | None, given: SceneGraph) -> np.ndarray:
    if image is None:
        raise InputError("this model needs an image")
    if isinstance(image, Image.Image):
        return np.array(to_rgb(ImageOps.exif_transpose(image)))
    if not isinstance(image, np.ndarray):
        return read_image(image, given.size)
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
        raise InputError(f"expected an H×W×3 uint8 RGB array, not {image.shape} {image.dtype}")
    return image
