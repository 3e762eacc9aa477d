"""Which photo each record of a detector's output is about. Detectors name photos in many ways."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import starmap
from typing import NamedTuple

from hier_sgg.errors import InputError

from .dataset import Dataset
from .folders import Ending, backwards
from .overlap import look_different
from .readers.coco_results import id_of_photo
from .video import is_video

_THE_FILE_ITSELF = 1000  # More folders than any two paths have in common.
_PHOTOS_COMPARED = 20
_ADVICE = (
    "Put the detections beside their photos (COCO results beside their COCO file), "
    "or name each photo with its folder"
)


class _Claim(NamedTuple):
    """That a row of a file is about some photos, whose paths have `depth` folders of its name."""

    file: int
    row: int
    path: str
    photos: frozenset[str]
    depth: int


def pair_with_photos(
    files: Sequence[Dataset], sets: Iterable[Dataset]
) -> dict[str, tuple[int, int] | None]:
    """For the real path of each photo of `sets`, the file and the row that are about it, if any.

    A record is about the very file that it names. Failing that, it is about the photo of its
    stem or COCO id, in the folder that ends most like its own. What is left open is refused.
    """
    photos, groups = _Photos(sets), defaultdict(list)
    depths: dict[str, int] = defaultdict(int)
    for number, file in enumerate(files):
        for claim in photos.claims(number, file):
            groups[number, os.path.dirname(claim.path)].append(claim)
            depths.update({photo: max(depths[photo], claim.depth) for photo in claim.photos})

    def describe(file: int, row: int) -> str:
        store = files[file].store
        return f"{files[file].file_name(row)} ({store.header.origin}, {store.places()[row]})"

    rows: dict[str, tuple[int, int] | None] = dict.fromkeys(photos.paths)
    for claims in groups.values():
        for claim in _without_namesakes(claims, depths):
            photo, *others = sorted(claim.photos)
            if others:
                raise InputError(
                    f"the detections of {describe(*claim[:2])} could be those of {photo} or of "
                    f"{others[0]}. {_ADVICE}"
                )
            if earlier := rows[photo]:
                raise InputError(
                    f"{photo} could have the detections of {describe(*earlier)} or of "
                    f"{describe(*claim[:2])}. Leave one out if both are its own. If not: {_ADVICE}"
                )
            rows[photo] = claim.file, claim.row
    return rows


def _without_namesakes(claims: list[_Claim], depths: dict[str, int]) -> Iterator[_Claim]:
    """Of the claims that one folder of one file makes, those that are not on other photos.

    If one of its names means another photo than that of some folder, then all of them do.
    """
    by_folder = defaultdict(list)
    for claim in claims:
        for photo in claim.photos:
            by_folder[os.path.dirname(photo)].append((claim, photo))
    others: set[str] = set()
    for pairs in by_folder.values():
        outdone = any(claim.depth < depths[photo] for claim, photo in pairs)
        by_name = [(claim.path, photo) for claim, photo in pairs if claim.depth < _THE_FILE_ITSELF]
        # One that looks the same is enough, as a detector saves copies with its boxes drawn in.
        if outdone or all(starmap(look_different, by_name[:_PHOTOS_COMPARED])):
            others.update(photo for _, photo in by_name)
    for claim in claims:
        if left := claim.photos if claim.depth == _THE_FILE_ITSELF else claim.photos - others:
            yield claim._replace(photos=left)


class _Photos:
    """The photos of data sets, as real paths, under all that a detector may call them."""

    def __init__(self, sets: Iterable[Dataset]) -> None:
        self.paths: set[str] = set()
        self._by_name: dict[str, list[tuple[Ending, str]]] = defaultdict(list)
        self._by_id: dict[int | str, set[str]] = defaultdict(set)
        folders = set()
        for dataset in sets:
            for index, coco_id in enumerate(dataset.coco_ids()):
                if is_video(path := dataset.image_path(index)):
                    raise InputError(f"{path}: detections need its frames saved as images")
                self.paths.add(real := os.path.realpath(path))
                parts = backwards(str(path))
                folders.add(parts[1:])
                self._by_name[parts[0]].append((parts[1:], real))
                for name in filter(None, (path.stem, coco_id)):  # Detectors write either as its id.
                    self._by_id[id_of_photo(name)].add(real)
        self._folders = {parts[:length] for parts in folders for length in range(len(parts) + 1)}

    def claims(self, number: int, file: Dataset) -> Iterator[_Claim]:
        # COCO results that have no COCO file beside them have neither sizes nor true names.
        unlisted = file.sizes()[:, 0] < 0
        for row, coco_id in enumerate(file.coco_ids()):
            path, photos = file.image_path(row), None
            if coco_id and unlisted[row] and id_of_photo(coco_id) == id_of_photo(path.stem):
                photos = self._by_id.get(id_of_photo(coco_id), set())
            if (real := os.path.realpath(path)) in self.paths:
                beside = (x for x in photos or () if os.path.dirname(x) == os.path.dirname(real))
                photos, depth = {real, *beside}, _THE_FILE_ITSELF
            elif photos is None:
                photos, depth = self._named(str(path) if path.is_file() else file.file_name(row))
            else:
                depth = 0
            yield _Claim(number, row, str(path), frozenset(photos), depth)

    def _named(self, name: str) -> tuple[set[str], int]:
        """Folders of the name count as far as any photo is in such folders."""
        parts = backwards(name)
        stem, folders = parts[0], parts[1:]
        while folders not in self._folders and folders:
            folders = folders[:-1]
        alike = self._by_name.get(stem, ())
        return {path for own, path in alike if own[: len(folders)] == folders}, len(folders)
