"""VidOR and ImageNet-VidVRD: a JSON file for each video, with relations that last from one frame
to another."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import msgspec

from hier_sgg.errors import InputError

from ..others import Others
from ..records import Annotations, Record, from_inclusive
from ..source import Source

KEY = "subject/objects"
SPLITS = ("sampled",)  # The first frame of each second.
VIDEO_FOLDERS = (
    "{name}",
    *(f"{'../' * steps}{name}" for steps in range(4) for name in ("video", "videos")),
)


class _Object(msgspec.Struct, gc=False):
    tid: int
    category: str


class _Corners(msgspec.Struct, gc=False):
    xmin: float
    ymin: float
    xmax: float
    ymax: float


class _Box(msgspec.Struct, gc=False):
    tid: int
    bbox: _Corners


class _Relation(msgspec.Struct, gc=False):
    """It holds from `begin_fid` up to, but not in, `end_fid`."""

    subject_tid: int
    object_tid: int
    predicate: str
    begin_fid: int
    end_fid: int


class _Video(msgspec.Struct, gc=False):
    video_id: str | int
    fps: Annotated[float, msgspec.Meta(gt=0)]
    width: int
    height: int
    trajectories: list[list[_Box]]
    relation_instances: list[_Relation]
    objects: list[_Object] = msgspec.field(name=KEY)
    video_path: str | None = None


def files_in(folder: Path) -> list[Path]:
    """The videos' files in a folder or in its subfolders, or none if it is not of this format."""
    files = sorted(folder.glob("[!.]*.json")) or sorted(folder.glob("[!.]*/[!.]*.json"))
    texts = (Source(file).content for file in files[:1] + files[-1:])
    return files if all(re.search(rb'"subject\\?/objects"', text) for text in texts) else []


def read(source: Source, split: str | None) -> Annotations:
    files = [source.path]
    if source.path.is_dir():
        files = files_in(source.path)
        for folder in {source.path, *(file.parent for file in files)}:
            source.watch(folder)
    return Annotations(
        record for file in files for record in _records(source, file, sampled=split is not None)
    )


def _records(source: Source, file: Path, sampled: bool) -> Iterator[Record]:
    """One for each frame that has boxes. In the others, nothing was annotated."""
    video = Source(file, source.stamps).decode(_Video)
    name, names = _file_name(source, video), {item.tid: item.category for item in video.objects}
    holding = _relations_by_frame(file, video)
    second = -1
    for frame, (boxes, relations) in enumerate(zip(video.trajectories, holding, strict=True)):
        time, tracks = round(frame / video.fps, 6), [box.tid for box in boxes]
        if not boxes or (sampled and int(time) == second):
            continue
        second = int(time)
        if unlisted := set(tracks) - names.keys():
            raise InputError(f"{file}, frame {frame}: tid {min(unlisted)} is not in `{KEY}`")
        yield Record(
            name,
            video.width,
            video.height,
            [from_inclusive(*msgspec.structs.astuple(box.bbox)) for box in boxes],
            [names[track] for track in tracks],
            [(a, b, predicate) for a, b, predicate in relations if a in tracks and b in tracks],
            ids=tracks,
            where=f"frame {frame}" if file == source.path else f"{file.name}, frame {frame}",
            frame=frame,
            others=Others({"track": tracks}, extras={"time": time}),
        )


def _relations_by_frame(file: Path, video: _Video) -> list[dict[tuple[int, int, str], None]]:
    """Each frame's (subject, object, predicate), once even if two of its stretches overlap."""
    frames: list[dict[tuple[int, int, str], None]] = [{} for _ in video.trajectories]
    tracks = {item.tid for item in video.objects}
    for number, relation in enumerate(video.relation_instances, 1):
        subject, target, predicate, begin, end = msgspec.structs.astuple(relation)
        if unlisted := {subject, target} - tracks:
            raise InputError(f"{file}, relation {number}: tid {min(unlisted)} is not in `{KEY}`")
        if not 0 <= begin <= end:
            raise InputError(f"{file}, relation {number}: it runs from frame {begin} to {end}")
        for relations in frames[begin:end]:
            relations[subject, target, predicate] = None
    return frames


def _file_name(source: Source, video: _Video) -> str:
    """VidOR's path has a folder, which is left out if the video was taken out of it."""
    name = video.video_path or f"{video.video_id}.mp4"
    source.images_asked += (choices := [name, os.path.basename(name)])
    return next((choice for choice in choices if source.images.find(choice).is_file()), name)
