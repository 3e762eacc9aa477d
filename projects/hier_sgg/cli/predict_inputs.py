"""What `hier-sgg predict` works on: images, folders, videos, or a file of given boxes."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from hier_sgg.annotations import Dataset, UnreadableImage
from hier_sgg.annotations.images import Photo, read_photo
from hier_sgg.annotations.video import PhotoReader, Video, is_video
from hier_sgg.errors import InputError
from hier_sgg.graphs import Clip
from hier_sgg.structures import SceneGraph

from .predict_files import InputFile


@dataclass(frozen=True)
class Job:
    """One image or frame for the model, or the error that came of reading it.

    Attributes:
        done: how many inputs are finished with this one. A video counts in fractions.
        time: a frame's seconds since the first of its video, if that is known.
        clip: what the frames of one video share, or None for a photo.
    """

    name: str
    path: Path
    done: float
    photo: Photo | None = None
    frame: int | None = None
    time: float | None = None
    objects: SceneGraph | None = None
    error: InputError | None = None
    clip: Clip | None = None


def read_files(files: list[InputFile], every: int | None, shorter: int | None) -> Iterator[Job]:
    """`every` is the step between frames, by default a second. `shorter` is `read_photo`'s."""
    for index, (path, name, fault) in enumerate(files):
        try:
            if fault:
                raise UnreadableImage(f"{path}: {fault}")
            if not is_video(path):
                yield Job(name, path, index + 1, read_photo(path, shorter=shorter))
                continue
            video, clip = Video(path), Clip()
            for frame, time, photo in video.frames(every, shorter):
                share = min(time / video.duration, 1) if video.duration else 0
                yield Job(name, path, index + share, photo, frame, time, clip=clip)
        except UnreadableImage as error:
            yield Job(name, path, index + 1, error=error)


def every_nth(dataset: Dataset, every: int | None) -> Dataset:
    """Its photos, and those of its frames that `read_files` would take at this step."""
    return dataset.subset(dataset.frames().clip(min=0) % every == 0) if every else dataset


def read_given(dataset: Dataset, shorter: int | None, needed: bool, drawn: bool) -> Iterator[Job]:
    """A photo is read if the model needs it, or if it is there and is to be drawn or tracked."""
    read, done = PhotoReader(shorter), count(1)
    for indices, clip in _clips(dataset):
        for index in indices:
            objects, path = dataset[index], dataset.image_path(index)
            job = Job(objects.file_name, path, next(done), frame=objects.frame, objects=objects)
            try:
                is_read = needed or ((drawn or clip is not None) and os.path.isfile(path))
                photo = read(path, objects) if is_read else None
                time = read.time if photo else objects.extras.get("time")
                yield replace(job, photo=photo, time=time, clip=clip)
            except UnreadableImage as error:
                yield replace(job, error=error)


def _clips(dataset: Dataset) -> Iterator[tuple[list[int], Clip | None]]:
    """The records in their order: a photo's alone, and a video's together, sorted by frame.

    MOT text is of one video, even if its frames are saved as photos.
    """
    frames, is_one_video = dataset.frames().tolist(), dataset.format == "mot"
    groups: dict[str | int, list[int]] = {}
    for index, frame in enumerate(frames):
        is_frame = frame >= 0 and is_video(Path(dataset.file_name(index)))
        key = "" if is_one_video else dataset.file_name(index) if is_frame else index
        groups.setdefault(key, []).append(index)
    for key, indices in groups.items():
        given = (track for i in indices for track in dataset[i].tracks if track is not None)
        clip = Clip(max(given, default=None)) if isinstance(key, str) else None
        yield sorted(indices, key=frames.__getitem__), clip
