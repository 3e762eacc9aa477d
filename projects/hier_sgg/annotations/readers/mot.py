"""MOTChallenge's text: a line for each object in each frame of one video."""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from hier_sgg.errors import InputError, some_of

from .. import tables
from ..others import Others
from ..records import Annotations, Box, Record, from_xywh
from ..source import Source
from ..video import is_video
from .class_names import class_names, names_assumed

IMAGE_FOLDERS = ("img1", "../img1")
_LINE = "frame, track, left, top, width, height"
_WITH_CLASS = (8, 9)  # Columns. With ten, the last three are a place in the world.


class _Row(NamedTuple):
    line: int
    track: int | None
    box: Box
    score: float
    label: int | None


def is_mot(cells: list[str]) -> bool:
    return 6 <= len(cells) <= 10 and all(map(tables.is_number, cells[:2] + cells[4:6]))


def read(source: Source) -> Annotations:
    frames = _frames(source)
    first_frame = 0 if 0 in frames else 1
    frames = _without_ignored(frames)
    labels = {row.label for rows in frames.values() for row in rows}
    names, remarks = class_names(source, "."), []
    if names is None and len(labels) <= 1 and labels <= {None, 0, 1}:
        names, remarks = {0: "person"}, [names_assumed(source, "every object is a person")]
    if names is None:
        raise InputError(
            f"{source.path} has several classes, or one that is not MOT's pedestrian. "
            "Put their names in a labels.txt beside it, one a line"
        )
    first_label = 0 if 0 in labels else 1
    only_label = min(names) + first_label if len(names) == 1 else None
    name_of = _frame_names(source, first_frame)

    def record(frame: int, rows: list[_Row]) -> Record:
        scores, tracks = [row.score for row in rows], [row.track for row in rows]
        return Record(
            name_of(frame),
            boxes=[row.box for row in rows],
            labels=[only_label if row.label is None else row.label for row in rows],
            where=f"line {rows[0].line}",
            frame=frame - first_frame,
            predicted={"scores": scores} if set(scores) != {1} else None,
            others=Others({"track": tracks} if set(tracks) != {None} else {}),
        )

    records = (record(frame, frames[frame]) for frame in sorted(frames))
    table = {number + first_label: name for number, name in names.items()}
    return Annotations(records, table, {}, remarks=remarks)


def _frames(source: Source) -> dict[int, list[_Row]]:
    frames: dict[int, list[_Row]] = defaultdict(list)
    for line, cells in tables.rows(source):
        if not frames and not tables.is_number(cells[0]):
            continue  # A title or a header.
        if len(cells) < 6:
            raise InputError(f"{source.path}, line {line}: expected {_LINE}")
        frame, track, x, y, width, height, *rest = tables.numbers(source, line, cells)
        score = rest[0] if rest and rest[0] != -1 else 1
        label = rest[1] if len(cells) in _WITH_CLASS and rest[1] >= 0 else None
        row = _Row(
            line,
            tables.whole(source, line, track, "track") if track >= 0 else None,
            from_xywh(x, y, width, height),
            max(score, 0),
            None if label is None else tables.whole(source, line, label, "class"),
        )
        frames[tables.whole(source, line, frame, "frame")].append(row)
    return frames


def _without_ignored(frames: dict[int, list[_Row]]) -> dict[int, list[_Row]]:
    """In ground truth the confidence is a flag, and 0 marks what is not to be scored."""
    if {row.score for rows in frames.values() for row in rows} != {0, 1}:
        return frames
    kept = {frame: [row for row in rows if row.score] for frame, rows in frames.items()}
    return {frame: rows for frame, rows in kept.items() if rows}


def _frame_names(source: Source, first_frame: int) -> Callable[[int], str]:
    """The file that holds each frame: the video, or else a photo whose name ends in a number."""
    stem = source.path.stem
    videos: dict[str, Path] = {}
    for folder in source.images.folders:
        source.watch(folder)
        videos |= {path.name: path for path in folder.iterdir() if is_video(path)}
    stems = {name: path.stem for name, path in videos.items()}
    named_alike = [name for name in stems if re.match(rf"{re.escape(stems[name])}($|[\W_])", stem)]
    if named_alike:
        video = max(named_alike, key=lambda name: len(stems[name]))
        return lambda _: video

    matches = [(re.search(r"\d+$", path.stem), path.name) for path in source.photos()]
    numbered = [(int(match[0]), name) for match, name in matches if match]
    photos = dict(numbered)
    if photos and len(photos) == len(numbered) and not videos:
        shift = min(min(photos), 1) - first_frame  # Photos too may count from 0 or from 1.
        return lambda frame: photos.get(frame + shift, f"{frame + shift:06d}.jpg")
    if len(videos) > 1:
        raise InputError(
            f"{source.path} could describe any of {some_of(sorted(videos))}. "
            "Begin its name with its video's, as clip_tracks.txt for clip.mp4"
        )
    video = next(iter(videos), f"{stem}.mp4")
    return lambda _: video
