"""What `hier-sgg predict` works on: images, folders, videos, or a file of given boxes."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hier_sgg.annotations import Dataset, UnreadableImage
from hier_sgg.annotations.images import SUFFIXES, Photo, read_photo
from hier_sgg.annotations.video import VIDEO_SUFFIXES, PhotoReader, Video, is_video
from hier_sgg.errors import InputError
from hier_sgg.structures import SceneGraph
from hier_sgg.visualization.picture import PICTURE_SUFFIX

_LISTED = (*SUFFIXES, *VIDEO_SUFFIXES)


@dataclass(frozen=True)
class Job:
    """One image or frame for the model, or the error that came of reading it.

    Attributes:
        done: how many inputs are finished with this one. A video counts in fractions.
    """

    name: str
    path: Path
    done: float
    photo: Photo | None = None
    frame: int | None = None
    objects: SceneGraph | None = None
    error: InputError | None = None


def find_files(inputs: list[Path]) -> dict[Path, str]:
    """Each image or video once, with its name: its path below the inputs' common folder."""
    inputs = [Path(os.path.abspath(path)) for path in inputs]
    files = [file for path in inputs for file in (_walk(path) if path.is_dir() else [path])]
    if not files:
        raise InputError(f"there are no images or videos in {', '.join(map(str, inputs))}")
    common = os.path.commonpath([path if path.is_dir() else path.parent for path in inputs])
    names = (os.fsencode(file.relative_to(common).as_posix()) for file in files)
    # JSON cannot hold a name that is not UTF-8.
    return {f: name.decode(errors="backslashreplace") for f, name in zip(files, names, strict=True)}


def _walk(folder: Path) -> Iterator[Path]:
    """Leaves out hidden files, and the pictures that earlier runs drew."""
    for path in sorted(folder.rglob("*")):
        hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        listed = path.suffix.lower() in _LISTED and not path.name.endswith(PICTURE_SUFFIX)
        if listed and not hidden and not path.is_dir():
            yield path


def read_files(files: dict[Path, str], every: int | None, shorter: int | None) -> Iterator[Job]:
    """`every` is the step between frames, by default a second. `shorter` is `read_photo`'s."""
    for index, (path, name) in enumerate(files.items()):
        try:
            if not is_video(path):
                yield Job(name, path, index + 1, read_photo(path, shorter=shorter))
                continue
            video = Video(path)
            for frame, time, photo in video.frames(every, shorter):
                share = min(time / video.duration, 1) if video.duration else 0
                yield Job(name, path, index + share, photo, frame)
        except UnreadableImage as error:
            yield Job(name, path, index + 1, error=error)


def read_given(dataset: Dataset, shorter: int | None, needed: bool, drawn: bool) -> Iterator[Job]:
    """A photo is read if the model needs it, or if it is to be drawn and is there."""
    read = PhotoReader(shorter)
    for index, objects in enumerate(dataset):
        name, path = objects.file_name, dataset.image_path(index)
        try:
            photo = read(path, objects) if needed or (drawn and os.path.isfile(path)) else None
            yield Job(name, path, index + 1, photo, objects.frame, objects)
        except UnreadableImage as error:
            yield Job(name, path, index + 1, error=error)
