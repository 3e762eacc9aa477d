"""Reading a video's frames through PyAV, and reading photos and frames alike."""

import gc
import os
import struct
import sys
import weakref
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from PIL import Image

from hier_sgg.files import StrPath
from hier_sgg.structures import SceneGraph

from .images import MAX_PIXELS, Photo, UnreadableImage, read_photo
from .pixels import reduce, upright
from .video_marks import Marks

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream
    from av.container import InputContainer

_ALSO_TYPESCRIPT = (".ts", ".mts")
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".qt", ".3gp", ".3g2", ".f4v", ".mkv", ".webm", ".avi", ".flv"),
    *(".mpg", ".mpeg", ".mpe", ".vob", ".m2v", ".m2t", ".m2ts", *_ALSO_TYPESCRIPT),
    *(".wmv", ".asf", ".ogv", ".mxf", ".dv", ".h264", ".h265", ".hevc", ".mjpeg", ".y4m"),
)
_OPTIONS = {"merge_pmt_versions": "1"}  # Joined clips may number their streams differently.
USUAL_RATE = 25  # Frames a second, where a file gives none.
_DURATION_SLACK = 1  # Seconds. A header's duration may count a last frame that has none itself.
_LONGEST_GAP = 10  # Seconds. In formats that can be joined, FFmpeg takes a longer one for a joint.
# The EXIF orientation that (swaps the axes, then flips x, then flips y).
_ORIENTATIONS = {
    (False, False, False): 1,
    (False, True, False): 2,
    (False, True, True): 3,
    (False, False, True): 4,
    (True, False, False): 5,
    (True, True, False): 6,
    (True, True, True): 7,
    (True, False, True): 8,
}


def is_video(path: StrPath) -> bool:
    return os.path.splitext(path)[1].lower() in VIDEO_SUFFIXES


def is_typescript(path: StrPath) -> bool:
    """Whether a file with a video's suffix is text. Every transport stream holds zero bytes."""
    if not os.fspath(path).lower().endswith(_ALSO_TYPESCRIPT):
        return False
    with open(path, "rb") as file:
        return b"\0" not in file.read(2**16)


class Frame(NamedTuple):
    """`number` counts from 0, and `time` is in seconds since the first frame."""

    number: int
    time: float
    photo: Photo


class Video:
    """Frames come turned and mirrored as a player shows them.

    Seeking lands on the wrong frame in many files. So it only seeks frames that were read before,
    and checks that it has found them.

    Args:
        marks: those of an earlier `Video` of the same file, which this one adds to.

    Attributes:
        duration: the seconds that the header gives, sound included, or 0.
        position: the number of the next frame.
        time: that of the last frame that was read, as in `Frame`.
    """

    def __init__(self, path: StrPath, marks: Marks | None = None) -> None:
        self.path, self._marks = path, marks
        self._open()

    def _open(self) -> None:
        import av

        # torchvision sends FFmpeg's messages through Python. A decoder's thread with one to give
        # then waits for the GIL, which is held by whoever waits for that thread to end.
        av.logging.set_level(None)
        path, self.position = self.path, 0
        if not os.path.isfile(path):
            raise UnreadableImage(f"{path}: No such file")
        try:  # FFmpeg would take a relative path with a colon for an address.
            container = av.open(
                os.path.abspath(path), container_options=_OPTIONS, metadata_errors="ignore"
            )
        except PermissionError as error:
            raise UnreadableImage(f"{path}: {error.strerror}") from None
        except av.FFmpegError:
            raise UnreadableImage(f"{path}: not a video, or it is damaged or cut off") from None
        cover = av.stream.Disposition.attached_pic
        streams = [stream for stream in container.streams.video if not stream.disposition & cover]
        if not streams or streams[0].codec_context is None:
            raise UnreadableImage(f"{path}: it has no picture that can be decoded")
        width, height = streams[0].width, streams[0].height
        if width * height > MAX_PIXELS:
            raise UnreadableImage(f"{path}: {width}×{height} is over {MAX_PIXELS:,} pixels")
        self.duration = (container.duration or 0) / av.time_base
        self._file = container, streams[0]
        streams[0].thread_type = "AUTO"
        _protect_forks()
        self._decoded = _timed(_decode(path, *self._file), *self._file)
        self._close = weakref.finalize(self, container.close)  # Its cycles would keep it open.
        self._converter = av.video.reformatter.VideoReformatter()
        self._last: VideoFrame | None = None
        self.time, self._orientation = 0.0, 1

    def frames(self, every: int | None, shorter: int | None = None) -> Iterator[Frame]:
        """Frames 0, `every`, 2·`every`…, or for None the first of each second.

        A video that is damaged or cut off raises after its last good frame.
        """
        due = 0
        while self._advance():
            number, second = self.position - 1, int(round(self.time, 3))
            if (number % every == 0) if every else (second >= due):
                due = second + 1
                yield Frame(number, self.time, self._photo(shorter))

    def frame(self, number: int, shorter: int | None = None) -> Photo:
        """Any frame. `shorter` is as in `read_photo`."""
        if not self.position:
            self._advance()  # The first frame tells how all are turned.
        if not self._seek(number) and number < self.position - 1:
            self._close()
            self._open()
        while self.position <= number:
            if not self._advance():
                raise UnreadableImage(f"{self.path}: it ends before frame {number:,}")
        return self._photo(shorter)

    def _seek(self, number: int) -> bool:
        """Go to the frame, or as near as it is known. False if reading on is as good.

        It is False too if seeking fails, which leaves the position past every frame.
        """
        import av

        if not (marks := self._marks):
            return False
        target = min(number, len(marks) - 1)
        keys = marks.keys_before(target)
        if not keys or keys[0] <= self.position <= number + 1:
            return False
        container, stream = self._file
        self.position = sys.maxsize
        for key in keys:
            with suppress(av.FFmpegError, UnreadableImage):
                container.seek(marks.stamps[key], stream=stream)
                frames = _decode(self.path, container, stream)
                frame = next((f for f in frames if (f.pts or 0) >= marks.stamps[target]), None)
                if frame is not None and marks.is_frame(target, frame):
                    self._decoded = _timed(chain([frame], frames), *self._file, marks.times[target])
                    self.position = target
                    return True
        return False

    def _advance(self) -> bool:
        if (timed := next(self._decoded, None)) is None:
            return False
        self.time, self._last = timed
        if not self.position:
            self._orientation = _orientation(self._last)
        if self._marks is not None:
            self._marks.note(self.position, *timed)
        self.position += 1
        return True

    def _photo(self, shorter: int | None) -> Photo:
        assert self._last is not None
        rgb = self._converter.reformat(self._last, format="rgb24")
        plane, size = rgb.planes[0], (rgb.width, rgb.height)
        image = Image.frombytes("RGB", size, memoryview(plane), "raw", "RGB", plane.line_size)
        turned = upright(reduce(image, shorter), self._orientation)
        return Photo.of(turned, size[::-1] if self._orientation >= 5 else size)


@cache
def _protect_forks() -> None:
    """PyAV leaves a closed video's decoder to the garbage collector.

    A forked process that collected it would wait for ever for the decoder's threads.
    """
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=gc.freeze)


def _decode(
    path: StrPath, container: "InputContainer", stream: "VideoStream"
) -> Iterator["VideoFrame"]:
    """Every frame of the stream. Raises after the last good one if the file is broken."""
    import av

    count, started, damaged = 0, False, False
    end = 0.0  # The second at which the last packet of any stream ends.
    try:
        for packet in container.demux():
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                end = max(end, float((stamp + (packet.duration or 0)) * packet.time_base))
            if packet.stream is not stream:
                continue
            started |= packet.is_keyframe
            try:
                frames = stream.decode(packet)
            except av.InvalidDataError:
                if started:
                    raise
                continue  # A recording of a broadcast begins between two key frames.
            count += len(frames)
            yield from frames
    except av.FFmpegError:
        damaged = True
    if damaged or not count:
        cause = "the file is damaged or cut off"
        raise UnreadableImage(f"{path}: frame {count:,} cannot be decoded: {cause}")
    if _promises_more(container, stream, end):
        raise UnreadableImage(f"{path}: it breaks off after {count:,} frames")


def _promises_more(container: "InputContainer", stream: "VideoStream", end: float) -> bool:
    """Whether the header tells of more than a file whose packets stop at second `end`."""
    import av

    if "mp4" in container.format.name:  # Its index has every frame. Edits may alter its duration.
        return any(entry.pos + entry.size > container.size for entry in stream.index_entries[-1:])
    duration = (container.duration or 0) / av.time_base
    if container.format.name == "avi":  # FFmpeg shortens the duration to fit the file's size.
        duration = float(stream.frames * (stream.time_base or 0))
    return end < duration - _DURATION_SLACK


def _timed(
    frames: Iterator["VideoFrame"],
    container: "InputContainer",
    stream: "VideoStream",
    start: float = 0.0,
) -> Iterator[tuple[float, "VideoFrame"]]:
    """Each frame with its seconds, from `start`. They go on rising where clips were joined."""
    import av

    joinable = container.format.flags & av.format.Flags.ts_discont.value  # type: ignore[operator]
    in_decoding_order = container.format.name == "avi"  # It has no times of showing.
    step, tick = 1 / float(stream.guessed_rate or USUAL_RATE), stream.time_base or 0
    time, origin = start - step, None
    for frame in frames:
        stamp = frame.dts if in_decoding_order else frame.pts
        if stamp is None:
            time += step
        else:
            clock = float(stamp * tick)
            if origin is None or (joinable and not 0 <= clock - origin - time < _LONGEST_GAP):
                origin = clock - (time + step)
            time = max(time, clock - origin)
        yield round(time, 6), frame


def _orientation(frame: "VideoFrame") -> int:
    """The frame's display matrix, which takes (x, y) to (ax + cy, bx + dy), as EXIF numbers it."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return 1
    a, b, _, c, d = struct.unpack_from("5i", matrix)  # type: ignore[arg-type]
    return _ORIENTATIONS[abs(b) > abs(a), a + c < 0, b + d < 0]


class PhotoReader:
    """Reads the photo or the frame of each graph, in any order. The last video stays open."""

    def __init__(self, shorter: int | None = None) -> None:
        self._shorter = shorter
        self._video: Video | None = None
        self._marks: defaultdict[Path, Marks] = defaultdict(Marks)

    @property
    def time(self) -> float | None:
        """The seconds into its video of what was last read, or None if that was a photo."""
        return self._video.time if self._video else None

    def __call__(self, path: Path, graph: SceneGraph) -> Photo:
        if not is_video(path):
            self._video = None
            return read_photo(path, graph.size, self._shorter).under(graph, path)
        if graph.frame is None:
            raise UnreadableImage(f"{path}: it is a video, and its record gives no `frame`")
        if self._video is None or self._video.path != path:
            self._video = Video(path, self._marks[path])
        return self._video.frame(graph.frame, self._shorter).under(graph, path)
