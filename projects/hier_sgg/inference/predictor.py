"""Scene graphs from photos, with a saved model and nothing else."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import torch

from hier_sgg.annotations.images import SHORTER_SIDE, ImageLike, Photo, as_photo, read_ahead
from hier_sgg.checkpoint.loading import load_model, read_info
from hier_sgg.data import SceneGraphMapper, to_candidates
from hier_sgg.errors import InputError, some_of
from hier_sgg.files import StrPath
from hier_sgg.graphs import TOP_K, choose_relations, ranked_length
from hier_sgg.metrics import Protocol
from hier_sgg.modeling import Features
from hier_sgg.modeling.geometry import enclosing
from hier_sgg.modeling.losses import check_tau
from hier_sgg.structures import SceneGraph, Vocabulary, as_objects
from hier_sgg.words import Words

from .detectron2_interop import triplet_nms
from .hub_detector import open_detector
from .video import Frames, follow

logger = logging.getLogger(__name__)

T = TypeVar("T")


@dataclass(frozen=True)
class Request:
    """An image for `answer`, with its own `objects` and `choose`, as in a call of the predictor."""

    image: ImageLike | None
    objects: Any = None
    choose: Callable[..., SceneGraph] = choose_relations


@dataclass(frozen=True)
class _Job:
    """An image that is ready for the model. `given` objects are `detected` if not the caller's."""

    name: str
    photo: Photo | None
    given: SceneGraph | None
    detected: bool
    inputs: dict[str, Any]

    @property
    def task(self) -> str | None:
        return "predcls" if self.given else None


class SceneGraphPredictor:
    """Threads may share one predictor.

    Args:
        weights: a named model, a `.safetensors` file or the folder of a run; by default "default".
        objects, predicates: the words to answer in: a list, text with commas, a file with one a
            line, or "vrd", "vg150" or "psg". By default, the model's own.
        detector: a `transformers` detector to take the objects from: a name on the hub, or a
            folder. `objects` are then its prompts, or the classes to keep.
        top_k: the most relations to return, with one predicate a pair.
        min_score: the lowest triplet score to return; by default, one that suits the model
            and the image. 0 gives the plain ranked list that protocols score, repeats and all.
        confidence: the share of the answers that are to be right. For that, unsure predicates
            give way to their parents, and unsure parents to nothing.
        logit_adjustment: the τ that favours rare predicates, in place of the model's own.
        features: fill in each graph's `object_features` and `relation_features`.
        device: by default, a GPU if there is one.
        precision: in place of the model's MODEL.PRECISION. "auto" is the fastest on the device,
            and "float32" the most exact.

    Attributes:
        shorter_side: what a large photo may be reduced to while it is decoded; 0 for never.
    """

    def __init__(
        self,
        weights: StrPath | None = None,
        *,
        objects: Words | None = None,
        predicates: Words | None = None,
        detector: StrPath | None = None,
        top_k: int = TOP_K,
        min_score: float | None = None,
        confidence: float | None = None,
        logit_adjustment: float | None = None,
        features: bool = False,
        device: str | None = None,
        precision: str | None = None,
    ) -> None:
        if not isinstance(top_k, int | np.integer) or top_k < 1:
            raise InputError(f"top-k must be a whole number, 1 or more, not {top_k!r}")
        for name, value in ("min-score", min_score), ("confidence", confidence):
            if not 0 <= (value or 0) <= 1:
                raise InputError(f"{name} must be from 0 to 1, not {value!r}")
        self.top_k, self.min_score, self.confidence = top_k, min_score, confidence
        info, self.features = (
            read_info(weights, None if detector else objects, predicates),
            features,
        )
        cfg = self.cfg = info.cfg
        cfg.MODEL.DEVICE, cfg.TEST.GIVEN_RELATED = device or cfg.MODEL.DEVICE, False
        cfg.MODEL.PRECISION = precision or cfg.MODEL.PRECISION
        cfg.freeze()
        self.model, self.calibration = load_model(cfg), info.calibration
        if features and self.model.relation_head is None:
            raise InputError("features come from the relation head, and this model has none")
        if logit_adjustment is not None and self.model.classifier is not None:
            self.model.classifier.logit_adjustment = check_tau("logit-adjustment", logit_adjustment)
        if predicates is not None or logit_adjustment is not None:  # Validation saw other scores.
            self.calibration = replace(self.calibration, thresholds=())
        if (confidence or 0) > (highest := self.calibration.highest_confidence):
            logger.warning(
                f"No relation will reach a confidence of {confidence}: the model's "
                f"{self.calibration.pairs:,} validation pairs show {highest} at most"
            )
        self.nms, decoder = triplet_nms(cfg), self.model.decoder
        length = ranked_length(top_k, min_score)
        own_list = Protocol("fnet", (length,), predicates_per_pair=1, nms=self.nms)
        decoder.early_stop = (own_list,) if confidence is None else ()
        self.vocabulary, self.hierarchy = decoder.words.vocabulary, decoder.words.hierarchy
        self.detector = open_detector(detector, objects, cfg.MODEL.DEVICE) if detector else None
        self.sure_scores = cfg.TEST.SURE_SCORES
        if self.detector:  # Its own threshold and post-processing say what is a guess or a repeat.
            self.vocabulary = Vocabulary(self.detector.words, self.vocabulary.predicates)
            self.sure_scores, self.nms = (0.0, self.sure_scores[1]), None
        self.mapper = SceneGraphMapper(cfg, False)
        self.shorter_side = cfg.INPUT.MIN_SIZE_TEST and max(cfg.INPUT.MIN_SIZE_TEST, SHORTER_SIDE)
        self._reported_names = {""}

    @property
    def needs_boxes(self) -> bool:
        return self.model.source.needs_boxes and not self.detector

    @property
    def reads_pixels(self) -> bool:
        return self.model.runner.traits.reads_pixels

    def __call__(
        self,
        image: ImageLike | None,
        objects: Any = None,
        names: Any = None,
        *,
        choose: Callable[..., SceneGraph] = choose_relations,
    ) -> SceneGraph:
        """The image's graph, best relation first, with boxes in the image's own pixels.

        Args:
            image: a path, bytes, an open file, a PIL image, or an (H, W, 3) uint8 RGB array.
                A layout model reads none.
            objects: boxes to use instead of detecting any, in any form that `as_objects` takes.
            names: what their class numbers stand for, if they have no names of their own.
            choose: the step from all that the model scored to the graph.
        """
        return self._predict(self._prepare(*self._read(image, objects, names)), choose)

    def video(self, frames: Frames, **options: Any) -> Iterator[SceneGraph]:
        """The graphs of a video file or a stream of frames, with tracks. See `video.follow`."""
        return follow(self, frames, **options)

    def batch(
        self,
        images: Iterable[ImageLike | None],
        objects: Iterable[Any] | None = None,
        names: Any = None,
    ) -> Iterator[SceneGraph]:
        """The graphs of any number of images, in order. Each is decoded while the last is run."""
        if isinstance(images, str | bytes | os.PathLike):
            raise InputError("batch takes a list of images; for one, call the predictor itself")
        jobs = ((x, None) for x in images) if objects is None else zip(images, objects, strict=True)
        return map(_raised, self.answer((Request(*job) for job in jobs), names))

    def answer(
        self, requests: Iterable[Request], names: Any = None
    ) -> Iterator[SceneGraph | InputError]:
        """What `batch` runs on: each request's graph, or else why it has none, in order.

        The requests are taken on another thread, and their `choose` steps are called in order.
        """
        reads = ((x, _caught(self._read, x.image, x.objects, names)) for x in requests)
        for group in read_ahead(_groups(reads, self.model.batch_size)):
            jobs = [
                x if isinstance(x, InputError) else _caught(self._prepare, *x) for _, x in group
            ]
            ready = [job for job in jobs if isinstance(job, _Job)]
            inputs, tasks = [job.inputs for job in ready], [job.task for job in ready]
            shared = iter(self.model.shared_features(inputs, tasks))
            for (request, _), job in zip(group, jobs, strict=True):
                failed = isinstance(job, InputError)
                yield job if failed else _caught(self._predict, job, request.choose, next(shared))

    def _read(
        self, image: ImageLike | None, objects: Any, names: Any
    ) -> tuple[str, Photo | None, SceneGraph | None]:
        if objects is None and self.needs_boxes:
            raise InputError(
                "this model finds no objects of its own, so it needs boxes or a detector"
            )
        name = os.fspath(image) if isinstance(image, str | os.PathLike) else ""
        given = None if objects is None else as_objects(objects, names, file_name=name)
        name = given.file_name or name if given else name
        if given and not self.reads_pixels:
            return name, None, given
        if image is None:
            raise InputError("this model needs an image")
        photo = as_photo(image, given.size if given else None, self.shorter_side)
        return name, photo.under(given, name) if given else photo, given

    def _prepare(self, name: str, photo: Photo | None, given: SceneGraph | None) -> _Job:
        detected = given is None
        if detected and self.detector and photo:
            given = self.detector(photo, name)
        return _Job(name, photo, given, detected, self._inputs(photo, given))

    def _predict(
        self, job: _Job, choose: Callable[..., SceneGraph], features: Features | None = None
    ) -> SceneGraph:
        photo, given, inputs = job.photo, job.given, job.inputs
        features = features or self.model.features(inputs, job.task)
        output = self.model.inference(inputs, job.task, features)
        graph = choose(
            to_candidates(output, self.vocabulary, job.name, given),
            self.hierarchy,
            detected=job.detected,
            top_k=self.top_k,
            min_score=self.min_score,
            confidence=self.confidence,
            calibration=self.calibration,
            sure_scores=self.sure_scores,
            verb_rate=self.cfg.MODEL.ROI_RELATION_HEAD.VERB_RATE,
            label_rate=self.cfg.MODEL.ROI_RELATION_HEAD.LABEL_RATE,
            nms=self.nms,
        )
        size = inputs["width"], inputs["height"]
        if self.features:
            graph = self._with_features(graph, features, size)
        if photo is None:  # A canvas's size is not the photo's.
            return replace(graph, width=given and given.width, height=given and given.height)  # type: ignore[arg-type]
        # Only now, as the masks of all that was detected would fill the memory at a large size.
        return replace(
            graph if size == photo.size else graph.resized(size, photo.size), image=photo.pixels
        )

    def _inputs(self, photo: Photo | None, given: SceneGraph | None) -> dict[str, Any]:
        """The model's input. Detections come out in the decoded pixels, given boxes in theirs."""
        objects = (
            replace(given, object_columns={}) if given else SceneGraph.build(self.vocabulary, "")
        )
        if photo is None:
            inputs = self.mapper.prepare(None, objects)
        else:
            decoded = photo.pixels.shape[1::-1]
            inputs = self.mapper.prepare(photo.pixels, objects.resized(photo.size, decoded))
            inputs["width"], inputs["height"] = photo.size if given else decoded
        inputs["instances"].scores = torch.tensor(objects.scores)  # They decide which pairs stay.
        self._report_unknown(inputs)
        return inputs

    def _report_unknown(self, inputs: dict[str, Any]) -> None:
        classifier, unknown = self.model.classifier, len(self.model.labels.objects)
        rows = zip(inputs["names"], inputs["instances"].gt_classes.tolist(), strict=True)
        new = sorted({name for name, row in rows if row == unknown} - self._reported_names)
        if new and not (classifier and classifier.is_open):
            logger.warning(f"The model does not know {some_of(new)}, and goes by the boxes alone")
            self._reported_names.update(new)

    @torch.no_grad()
    def _with_features(
        self, graph: SceneGraph, features: Features, size: tuple[int, int]
    ) -> SceneGraph:
        """The maps that the relation head reads, averaged over each box and each pair's box."""
        seen = replace(graph, object_columns={}).resized(size, features.image_sizes[0][::-1])
        boxes = torch.from_numpy(seen.boxes).to(self.model.device)
        boxes = torch.cat([boxes, enclosing(*boxes[torch.from_numpy(graph.pairs.T)])])
        assert self.model.relation_head is not None
        pooled = self.model.relation_head.pooler(features, [boxes]).mean(1).cpu().numpy()
        own, shared = np.split(pooled, [len(graph.boxes)])
        joined = np.concatenate([own[graph.pairs[:, 0]], shared, own[graph.pairs[:, 1]]], 1)
        return replace(graph, object_features=own, relation_features=joined)


def _groups(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Lists of up to `size`. If `items` raises, those before the error still come first."""
    group: list[T] = []
    try:
        for item in items:
            group.append(item)
            if len(group) == size:
                yield group
                group = []
    except Exception:
        if group:
            yield group
        raise
    if group:
        yield group


def _caught(step: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return step(*arguments)
    except InputError as error:
        return error


def _raised(answer: SceneGraph | InputError) -> SceneGraph:
    if isinstance(answer, InputError):
        raise answer
    return answer
