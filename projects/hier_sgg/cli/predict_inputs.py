"""What `hier-sgg predict` works on: images, folders, videos, or a file of given boxes."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hier_sgg.annotations import Dataset, UnreadableImage
from hier_sgg.annotations.images import Photo, read_photo
from hier_sgg.annotations.video import PhotoReader, Video, is_video
from hier_sgg.errors import InputError
from hier_sgg.structures import SceneGraph

from .predict_files import InputFile


@dataclass(frozen=True)
class Job:
    """One image or frame for the model, or the error that came of reading it.

    Attributes:
        done: how many inputs are finished with this one. A video counts in fractions.
        time: a frame's seconds since the first of its video.
    """

    name: str
    path: Path
    done: float
    photo: Photo | None = None
    frame: int | None = None
    time: float | None = None
    objects: SceneGraph | None = None
    error: InputError | None = None


def read_files(files: list[InputFile], every: int | None, shorter: int | None) -> Iterator[Job]:
    """`every` is the step between frames, by default a second. `shorter` is `read_photo`'s."""
    for index, (path, name, fault) in enumerate(files):
        try:
            if fault:
                raise UnreadableImage(f"{path}: {fault}")
            if not is_video(path):
                yield Job(name, path, index + 1, read_photo(path, shorter=shorter))
                continue
            video = Video(path)
            for frame, time, photo in video.frames(every, shorter):
                share = min(time / video.duration, 1) if video.duration else 0
                yield Job(name, path, index + share, photo, frame, time)
        except UnreadableImage as error:
            yield Job(name, path, index + 1, error=error)


def read_given(dataset: Dataset, shorter: int | None, needed: bool, drawn: bool) -> Iterator[Job]:
    """A photo is read if the model needs it, or if it is to be drawn and is there."""
    read = PhotoReader(shorter)
    for index, objects in enumerate(dataset):
        name, path = objects.file_name, dataset.image_path(index)
        try:
            photo = read(path, objects) if needed or (drawn and os.path.isfile(path)) else None
            time = read.time if photo else None
            yield Job(name, path, index + 1, photo, objects.frame, time, objects)
        except UnreadableImage as error:
            yield Job(name, path, index + 1, error=error)
