"""Everything worth knowing about a data set before training on it."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from .dataset import Dataset
from .fit import graph_misfit, size_mismatch
from .images import UnreadableImage, image_size, read_photo
from .problems import Kind, Problem
from .video import is_video

_THREADS = 8  # Decoders release the interpreter lock.
_LARGE = 30_000_000  # Pixels. Larger images are decoded one at a time, to spare memory.
_SHORTER = 64  # All of a JPEG is read even for so small a picture, in a fraction of the memory.


@dataclass(frozen=True)
class Report:
    """`images`, `objects` and `relations` are as the file holds them; all else is as it opens.

    Attributes:
        class_counts, predicate_counts: for the whole vocabulary, most frequent first.
        images_found: how many image files there are; None if they were not looked for.
        ok: whether it opens and its images, if it has any, can all be read and fit their boxes.
    """

    format: str
    images: int
    objects: int
    relations: int
    images_without_relations: int
    self_relations: int
    repeated_relations: int
    class_counts: dict[str, int]
    predicate_counts: dict[str, int]
    images_found: int | None
    ok: bool
    problems: list[Problem]


def check_dataset(
    dataset: Dataset, *, images: bool = True, progress: Callable[..., Iterable[Any]] | None = None
) -> Report:
    """Check a data set from `open_leniently`. With `images`, every image is decoded in full.

    `progress(iterable, total=n)` wraps the loop over the images.
    """
    header, problems = dataset.store.header, dataset.store.problems()
    faults = set(header.errors)
    found = None
    if images:
        of_images = _check_images(dataset, progress or (lambda results, total: results))
        problems += of_images
        found = len(dataset) - sum(problem.kind == Kind.MISSING_IMAGE for problem in of_images)
        # Annotations alone are enough for scoring, counting and models that read only boxes.
        faults |= {Kind.MISSING_IMAGE, Kind.UNREADABLE_IMAGE, Kind.MISFIT} if found else set()

    relations = dataset.relations()
    distinct = np.unique(relations.view(f"V{3 * relations.itemsize}"))
    return Report(
        format=header.format,
        **header.counts,
        images_without_relations=int((dataset.counts()[:, 1] == 0).sum()),
        self_relations=int((relations[:, 0] == relations[:, 1]).sum()),
        repeated_relations=len(relations) - len(distinct),
        class_counts=_frequencies(dataset.labels(), dataset.vocabulary.objects),
        predicate_counts=_frequencies(relations[:, 2], dataset.vocabulary.predicates),
        images_found=found,
        ok=not any(problem.kind in faults for problem in problems),
        problems=problems,
    )


def _frequencies(indices: np.ndarray, names: tuple[str, ...]) -> dict[str, int]:
    counts = np.bincount(indices[indices >= 0], minlength=len(names))
    return {names[index]: int(counts[index]) for index in np.argsort(-counts, kind="stable")}


def _check_images(dataset: Dataset, progress: Callable[..., Iterable[Any]]) -> list[Problem]:
    places, one_at_a_time = dataset.store.places(), threading.Lock()

    def check(index: int) -> Problem | None:
        path, graph = dataset.image_path(index), dataset[index]

        def problem(kind: Kind, cause: str) -> Problem:
            return Problem(kind, places[index], cause, graph.file_name, index)

        if not os.path.isfile(path):
            return problem(Kind.MISSING_IMAGE, f"there is no {path}")
        if is_video(path):
            return None
        try:
            size = image_size(path, graph.size)
            with one_at_a_time if size[0] * size[1] > _LARGE else nullcontext():
                read_photo(path, shorter=_SHORTER)
        except UnreadableImage as error:
            return problem(Kind.UNREADABLE_IMAGE, str(error))
        if cause := graph_misfit(graph, size):
            return problem(Kind.MISFIT, cause)
        if graph.size and graph.size != size:
            return problem(Kind.RESIZED, size_mismatch(graph.size, size))
        if graph.size is None and (graph.boxes[:, 2:] > np.add(size, 1)).any():
            return problem(Kind.BOX_OUTSIDE, f"a box leaves the {size[0]}×{size[1]} image")
        return None

    pool = ThreadPoolExecutor(_THREADS)
    try:
        results = progress(pool.map(check, range(len(dataset))), total=len(dataset))
        return [problem for problem in results if problem]
    finally:
        pool.shutdown(cancel_futures=True)
