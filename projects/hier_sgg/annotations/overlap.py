"""Which images two data sets have in common, so that held-out images stay out of training."""

import hashlib
import os
import zlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from PIL import Image

from hier_sgg.files import StrPath

from .dataset import Dataset
from .images import UnreadableImage, read_photo
from .source import Stamp, stamp

SAMPLE_BYTES = 4096
ROUNDING = 2  # Pixels by which a box moves when it is rounded, or read as inclusive.
THUMBNAIL_SIDE = 16
RESAVING = 4  # Of 255: the mean change of a thumbnail when its photo is resized and compressed.
SHIFT = 0.01  # Of the boxes' extent: how far their mean moves when they are resized and rounded.
MAX_TWINS = 8  # Per image. A fixed camera gives thousands with the same boxes.


def shared_images(dataset: Dataset, *others: Dataset) -> np.ndarray:
    """(I,) bool, the images of `dataset` that one of `others` has too.

    Two records are of one image if their files hold the same bytes, whatever they are called.
    They are too if they have the same name, apart from folder and suffix, and boxes in common at
    some scale, unless both have photos and those look different. Under other names, they need the
    same annotations at some scale, and photos that look the same. A video's frames count singly.
    """
    own, shared = _Images(dataset), np.zeros(len(dataset), bool)
    for other in map(_Images, others):
        shared |= _same_files(own, other)
        left = np.flatnonzero(~shared).tolist()
        for i, j in _namesakes(own, other, left, list(range(len(other.names)))):
            shared[i] = shared[i] or (
                _have_common_boxes(own.boxes[i], other.boxes[j])
                and not look_different(own.dataset.image_path(i), other.dataset.image_path(j))
            )
        for i, twins in _twins(own, other, ~shared):
            path = own.dataset.image_path(i)
            shared[i] = any(_look_alike(path, other.dataset.image_path(j)) for j in twins)
    return shared


class _File(NamedTuple):
    path: str
    size: int


class _Images:
    """What tells a data set's images apart.

    Attributes:
        files: each image's photo or video; None if there is none.
        names: each image's folders, then its name without the suffix.
    """

    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self.frames = dataset, dataset.frames().tolist()
        file_names = [dataset.file_name(index) for index in range(len(dataset))]
        files = {name: _file(dataset.images.find(name)) for name in set(file_names)}
        self.files = [files[name] for name in file_names]
        self.names = [
            tuple(os.path.splitext(name.replace("\\", "/"))[0].split("/")) for name in file_names
        ]

    @cached_property
    def boxes(self) -> list[np.ndarray]:
        return np.split(self.dataset.boxes(), self.dataset.counts()[:-1, 0].cumsum())

    @cached_property
    def summaries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What renaming and resizing leave of the P photos that have a file and several objects.

        Returns:
            Their (P,) indices, (P,) checksums of their names and triplets in any order, and their
            (P, 4) mean boxes, as shares of the right and lower edge that their boxes reach.
        """
        dataset, (objects, relations) = self.dataset, self.dataset.counts().T
        names = (dataset.vocabulary.objects, dataset.vocabulary.predicates)
        classes, predicates = (np.array([*(zlib.crc32(x.encode()) for x in y), 0]) for y in names)
        subjects, targets, said = dataset.triplets().T
        triplets = (3 * classes[subjects] + 5 * classes[targets]) ^ predicates[said]
        images = np.arange(len(dataset))
        checksums = np.bincount(images.repeat(objects), classes[dataset.labels()], len(images))
        checksums = checksums + np.bincount(images.repeat(relations), triplets, len(images))

        rows = np.flatnonzero(objects)
        starts, boxes = (objects.cumsum() - objects)[rows], dataset.boxes().astype(np.float64)
        means = np.add.reduceat(boxes, starts) / objects[rows, None]
        means /= np.tile(np.maximum.reduceat(boxes[:, 2:], starts), 2)
        has_file = np.array([file is not None for file in self.files], bool)
        keep = (has_file & (objects > 1) & (dataset.frames() < 0))[rows]
        return rows[keep], checksums[rows[keep]], means[keep]


def _file(path: os.PathLike[str]) -> _File | None:
    with suppress(OSError, ValueError):
        if size := os.path.getsize(path):
            return _File(os.fspath(path), size)
    return None


def _same_files(own: _Images, other: _Images) -> np.ndarray:
    """(I,) bool. Each test reads more of a file, and only files that passed the one before."""
    sides = [set(filter(None, images.files)) for images in (own, other)]
    groups = [sides]
    tests: list[Callable[[_File], Hashable]] = [lambda file: file.size, _sample, _digest]
    for test in tests:
        groups = [part for group in groups for part in _split(group, test)]
    content = {file: number for number, group in enumerate(groups) for s in group for file in s}
    own_keys, other_keys = (
        [(content.get(file), frame) for file, frame in zip(x.files, x.frames, strict=True)]  # type: ignore[arg-type]
        for x in (own, other)
    )
    known = {key for key in other_keys if key[0] is not None}
    return np.array([key in known for key in own_keys], bool)


def _split(sides: list[set[_File]], test: Callable[[_File], Hashable]) -> list[list[set[_File]]]:
    """The files of two sides by their value under `test`, for the values that both sides have."""
    files = sides[0] | sides[1]
    if len(files) == 1:  # One file on both sides needs no reading.
        return [sides]
    parts: dict[Hashable, list[set[_File]]] = defaultdict(lambda: [set(), set()])
    for file in files:
        with suppress(OSError):  # A file that cannot be read is not trained on either.
            for side, part in zip(sides, parts[test(file)], strict=True):
                if file in side:
                    part.add(file)
    return [part for part in parts.values() if all(part)]


def _sample(file: _File) -> bytes:
    """A digest of the middle, since photos from one camera begin alike."""
    with open(file.path, "rb", buffering=0) as stream:
        stream.seek(file.size // 2)
        return hashlib.sha256(stream.read(SAMPLE_BYTES)).digest()


def _digest(file: _File) -> bytes:
    with open(file.path, "rb", buffering=0) as stream:
        return hashlib.file_digest(stream, "sha256").digest()


def _namesakes(
    own: _Images, other: _Images, rows: list[int], other_rows: list[int], depth: int = 1
) -> Iterator[tuple[int, int]]:
    """Pairs of images whose paths end alike. A name that both sets repeat goes by its folder."""
    groups: dict[Hashable, tuple[list[int], list[int]]] = {}
    for i in rows:
        groups.setdefault((own.names[i][-depth:], own.frames[i]), ([], []))[0].append(i)
    for j in other_rows:
        if group := groups.get((other.names[j][-depth:], other.frames[j])):
            group[1].append(j)
    for first, second in groups.values():
        if min(len(first), len(second)) > 1 and depth < min(
            *(len(own.names[i]) for i in first), *(len(other.names[j]) for j in second)
        ):
            yield from _namesakes(own, other, first, second, depth + 1)
        else:
            yield from product(first, second)


def _twins(own: _Images, other: _Images, among: np.ndarray) -> Iterator[tuple[int, list[int]]]:
    """Each image of an (I,) mask that has the annotations of others, with the closest of those."""
    if not (any(own.files) and any(other.files)):
        return
    (rows, checksums, means), (other_rows, other_sums, other_means) = own.summaries, other.summaries
    # Complex numbers sort by their real part first: by checksum, then by left edge.
    order = np.argsort(keys := other_sums + 1j * other_means[:, 0])
    starts, ends = (
        keys[order].searchsorted(checksums + 1j * (means[:, 0] + shift))
        for shift in (-SHIFT, SHIFT)
    )
    for index in np.flatnonzero(among[rows] & (starts < ends)):
        near = order[starts[index] : ends[index]]
        shifts = np.abs(other_means[near] - means[index]).max(axis=1)
        closest = shifts.argsort()[:MAX_TWINS]
        yield rows[index], other_rows[near[closest[shifts[closest] <= SHIFT]]].tolist()


def _have_common_boxes(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether (N, 4) and (M, 4) boxes agree more than chance would have it.

    One equal box is enough, unless it starts at the image's edge, as many do. Else one scale must
    take two boxes onto two others, or the only box that an image has.
    """
    scales = second.sum(axis=1) / first.sum(axis=1)[:, None]  # (N, M)
    errors = np.abs(first[:, None] * scales[..., None] - second).max(axis=2)
    i, j = np.nonzero(errors <= ROUNDING * np.maximum(scales, 1))
    if not len(i) or min(len(first), len(second)) == 1:
        return len(i) > 0
    equal = np.abs(first[i] - second[j]).max(axis=1) <= ROUNDING
    if (equal & (first[i, :2].min(axis=1) > ROUNDING)).any():
        return True
    for scale in np.unique(scales[i, j]):
        fit = np.abs(first[i] * scale - second[j]).max(axis=1) <= ROUNDING * max(scale, 1)
        if min(len(set(i[fit])), len(set(j[fit]))) > 1:
            return True
    return False


def look_different(path: StrPath, other: StrPath) -> bool:
    """False unless both are photos that can be decoded."""
    return _look_alike(path, other) is False


def _look_alike(path: StrPath, other: StrPath) -> bool | None:
    """None unless both are photos that can be decoded."""
    if not (os.path.isfile(path) and os.path.isfile(other)):
        return None
    files = os.fspath(path), os.fspath(other)
    try:
        first, second = (_thumbnail(file, stamp(file)) for file in files)
    except UnreadableImage:
        return None
    return bool(np.abs(first - second).mean() <= RESAVING)


@lru_cache(maxsize=256)
def _thumbnail(path: str, _version: Stamp) -> np.ndarray:
    photo = Image.fromarray(read_photo(path, shorter=8 * THUMBNAIL_SIDE).pixels)
    return np.asarray(photo.resize((THUMBNAIL_SIDE,) * 2, Image.Resampling.BOX), np.float32)
