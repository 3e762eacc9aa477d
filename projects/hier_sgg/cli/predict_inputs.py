"""What `hier-sgg predict` works on: images, folders, videos, or a file of given boxes.

An input is a photo or a whole video. It is what a process is handed, and what `--resume` skips.
"""

import os
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from hier_sgg.annotations import UnreadableImage, open_dataset
from hier_sgg.annotations.images import Photo, read_photo
from hier_sgg.annotations.panoptic import with_masks
from hier_sgg.annotations.video import PhotoReader, Video, is_video
from hier_sgg.files import StrPath
from hier_sgg.files.digests import digest, file_digest
from hier_sgg.graphs import Clip
from hier_sgg.structures import SceneGraph
from hier_sgg.structures.jsonl import to_json

from .predict_files import find_files


@dataclass(frozen=True)
class Job:
    """One image or frame for the model, or the error that came of reading it.

    Attributes:
        index: that of its input.
        share: how much of the input is done with this job, from 0 to 1.
        time: a frame's seconds since the first of its video, if that is known.
        clip: what the frames of one video share, or None for a photo.
        digest: the input's, which only its last job has.
    """

    index: int
    name: str
    share: float = 1
    photo: Photo | None = None
    frame: int | None = None
    time: float | None = None
    objects: SceneGraph | None = None
    error: str | None = None
    clip: Clip | None = None
    digest: str | None = None

    @property
    def is_last(self) -> bool:
        return self.digest is not None


class Reading(NamedTuple):
    """`shorter` is `read_photo`'s. The others say whether the model and pictures use the photos."""

    shorter: int | None
    needed: bool
    drawn: bool


class Inputs(ABC):
    """
    Attributes:
        keys: what each input is known by in a later run.
        videos: the paths of those that are videos.
    """

    keys: list[str]
    videos: list[StrPath]

    @abstractmethod
    def path(self, index: int) -> Path:
        """The input's photo or video."""

    @abstractmethod
    def digest(self, index: int) -> str:
        """Of all that is read for the input."""

    @abstractmethod
    def _jobs(self, index: int, reading: Reading) -> Iterator[Job]:
        """At least one."""

    def jobs(self, index: int, reading: Reading) -> Iterator[Job]:
        """The digest comes first, so a file that changes meanwhile does not pass for done."""
        content, jobs = self.digest(index), self._jobs(index, reading)
        job = next(jobs)
        for following in jobs:
            yield job
            job = following
        yield replace(job, digest=content)

    def read(self, indices: Iterable[int], reading: Reading, threads: int) -> Iterator[Job]:
        """The jobs of these inputs in order, with the first of the next ones made on threads."""
        coming: deque[tuple[Future[Job], Iterator[Job]]] = deque()

        def oldest() -> Iterator[Job]:
            first, rest = coming.popleft()
            yield first.result()
            yield from rest

        with ThreadPoolExecutor(threads) as readers:
            for index in indices:
                jobs = self.jobs(index, reading)
                coming.append((readers.submit(jobs.__next__), jobs))
                if len(coming) >= threads:
                    yield from oldest()
            while coming:
                yield from oldest()


class Files(Inputs):
    """`every` is the step between a video's frames, by default a second."""

    def __init__(self, paths: list[Path], every: int | None) -> None:
        self._files, self._every = find_files(paths), every
        self.keys = [file.name for file in self._files]
        self.videos = [file.path for file in self._files if is_video(file.path)]

    def path(self, index: int) -> Path:
        return Path(self._files[index].path)

    def digest(self, index: int) -> str:
        return digest([_content(self.path(index))])

    def _jobs(self, index: int, reading: Reading) -> Iterator[Job]:
        path, name, fault = self._files[index]
        try:
            if fault:
                raise UnreadableImage(f"{path}: {fault}")
            if not is_video(path):
                yield Job(index, name, photo=read_photo(path, shorter=reading.shorter))
                return
            video, clip = Video(path), Clip()
            for frame, time, photo in video.frames(self._every, reading.shorter):
                share = min(time / video.duration, 1) if video.duration else 0
                yield Job(index, name, share, photo, frame, time, clip=clip)
        except UnreadableImage as error:
            yield Job(index, name, error=str(error))


class GivenBoxes(Inputs):
    """The records in their order: a photo's alone, and a video's together, sorted by frame.

    MOT text is of one video, even if its frames are saved as photos. `every` keeps the frames that
    `Files` would take at that step.
    """

    def __init__(self, path: Path, images: str | None, every: int | None) -> None:
        dataset = open_dataset(path, images)
        self._dataset = with_masks(dataset.subset(dataset.frames().clip(min=0) % (every or 1) == 0))
        frames, is_one_video = self._dataset.frames().tolist(), dataset.format == "mot"
        groups: dict[str | int, list[int]] = {}
        for row, (name, frame) in enumerate(zip(self._dataset.file_names(), frames, strict=True)):
            key = "" if is_one_video else name if frame >= 0 and is_video(name) else row
            groups.setdefault(key, []).append(row)
        self._rows = [sorted(rows, key=frames.__getitem__) for rows in groups.values()]
        self._clips = {index for index, key in enumerate(groups) if isinstance(key, str)}
        self.keys = [f"record {rows[0] + 1:,} of --boxes" for rows in self._rows]
        self.videos = list(filter(is_video, map(self.path, sorted(self._clips))))

    def path(self, index: int) -> Path:
        return self._dataset.image_path(self._rows[index][0])

    def digest(self, index: int) -> str:
        rows = self._rows[index]
        paths = dict.fromkeys(map(self._dataset.image_path, rows))
        return digest([*map(_content, paths), *(to_json(self._dataset[row]) for row in rows)])

    def _jobs(self, index: int, reading: Reading) -> Iterator[Job]:
        """A photo is read if the model needs it, or if it is there and is drawn or tracked."""
        dataset, rows, clip = self._dataset, self._rows[index], None
        if index in self._clips:
            given = (track for row in rows for track in dataset[row].tracks if track is not None)
            clip = Clip(max(given, default=None))
        read, is_used = PhotoReader(reading.shorter), reading.drawn or clip is not None
        for done, row in enumerate(rows, 1):
            objects, path = dataset[row], dataset.image_path(row)
            job = Job(index, objects.file_name, done / len(rows), frame=objects.frame)
            try:
                is_read = reading.needed or (is_used and os.path.isfile(path))
                photo = read(path, objects) if is_read else None
                time = read.time if photo else objects.extras.get("time")
                yield replace(job, photo=photo, time=time, objects=objects, clip=clip)
            except UnreadableImage as error:
                yield replace(job, error=str(error))


def _content(path: Path) -> bytes:
    return file_digest(path, is_compressed=is_video(path))
