"""A video with its graphs drawn over it."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hier_sgg.annotations.images import Photo, UnreadableImage
from hier_sgg.annotations.video import Frame, Video
from hier_sgg.errors import InputError
from hier_sgg.files import StrPath, atomic_write
from hier_sgg.hierarchy import Hierarchy
from hier_sgg.structures import SceneGraph

from .canvas import Canvas
from .colors import Palette
from .overlay import annotate, resize
from .placement import Places
from .selection import select

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream

FILM_SUFFIX = ".graph.mp4"
SHORTER_SIDES = 360, 1080  # Between these, labels are easy to read and hide little.
REACH = 1.0  # Seconds. A frame that is further from any graph is left bare.
_FORMATS = {  # The codec, its options, and the file's.
    ".mp4": ("h264", {"preset": "veryfast"}, {"movflags": "+faststart"}),
    ".webm": ("libvpx-vp9", {"crf": "32", "b": "0", "deadline": "realtime", "cpu-used": "6"}, {}),
}
_TICK = Fraction(1, 90_000)
_BT601 = 6  # FFmpeg's number for the colour matrix that it converts with. Players guess another.


def check_film_path(path: StrPath) -> None:
    if Path(path).suffix.lower() not in _FORMATS:
        raise InputError(f"{path}: a video is written as {' or '.join(_FORMATS)}")


class Film(closing["Film"]):
    """Writes frames as they are added. The file appears when it is closed, however that comes."""

    def __init__(self, path: StrPath, hierarchy: Hierarchy | None = None) -> None:
        super().__init__(self)
        check_film_path(path)
        self._path, self._hierarchy, self._palette = Path(path), hierarchy, Palette(hierarchy)
        self._stack, self._places = ExitStack(), Places()
        self._stream: VideoStream | None = None
        self._start, self._tick = 0.0, -1

    def add(self, photo: Photo, time: float, graph: SceneGraph | None) -> None:
        """The frame that shows at `time` seconds. The graph's boxes are in `photo.size`."""
        import av

        if self._stream is None:
            self._stream, self._start = self._open(photo), time
        size = np.array([self._stream.width, self._stream.height])
        pixels = resize(photo.pixels, *size.tolist())
        if graph is not None:
            canvas, selection = Canvas(pixels), select(graph, self._hierarchy, min_score=0)
            corners = np.array([node.box for node in selection.nodes]).reshape(-1, 2, 2)
            corners = np.sort(corners, axis=1)
            boxes = (corners * size / (graph.size or photo.size)).clip(0, size).reshape(-1, 4)
            annotate(canvas, boxes, selection, self._palette, size, self._places)
            pixels = np.asarray(canvas.finish())
        frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
        self._tick = max(round((time - self._start) / _TICK), self._tick + 1)
        frame.pts, frame.time_base = self._tick, _TICK
        self._mux(frame)

    def close(self) -> None:
        with self._stack:
            if self._stream is not None:
                self._mux(None)
                self._stream = None

    def _open(self, photo: Photo) -> "VideoStream":
        import av

        codec, options, file_options = _FORMATS[self._path.suffix.lower()]
        temporary = self._stack.enter_context(atomic_write(self._path))
        self._file = av.open(temporary.absolute(), "w", container_options=file_options)
        self._stack.enter_context(self._file)
        shape = np.array(photo.pixels.shape[1::-1])
        scale = np.clip(shape.min(), *SHORTER_SIDES) / shape.min()
        width, height = (2 * np.ceil(shape * scale / 2 - 1e-6)).astype(int).tolist()
        stream = self._file.add_stream(codec, options=options, width=width, height=height)
        assert isinstance(stream, av.VideoStream)
        stream.pix_fmt, stream.time_base = "yuv420p", _TICK
        stream.codec_context.time_base, stream.codec_context.colorspace = _TICK, _BT601
        return stream

    def _mux(self, frame: "VideoFrame | None") -> None:
        assert self._stream is not None
        self._file.mux(self._stream.encode(frame))


class FilmOfVideo(closing["FilmOfVideo"]):
    """Draws every frame of a video file, from the graphs of some of them, which come in order.

    Between two graphs, a frame shows the nearer one, with each box on its way to the other.
    """

    def __init__(self, source: StrPath, path: StrPath, hierarchy: Hierarchy | None = None) -> None:
        super().__init__(self)
        self._film, self._frames = Film(path, hierarchy), _readable_frames(source)
        self._graphs: list[SceneGraph] = []  # The last two.

    def add(self, graph: SceneGraph) -> None:
        """Draw the frames up to the graph's own."""
        if self._graphs and self._graphs[-1].frame == graph.frame:
            return
        self._graphs = [*(self._graphs[-1:] or [graph]), graph]
        for number, time, photo in self._frames:
            self._film.add(photo, time, graph_at(time, *self._graphs))
            if number == graph.frame:
                break

    def finish(self) -> None:
        """Draw the frames after the last graph, and close."""
        for _, time, photo in self._frames if self._graphs else ():
            self._film.add(photo, time, graph_at(time, *self._graphs))
        self.close()

    def close(self) -> None:
        self._film.close()


def graph_at(time: float, before: SceneGraph, after: SceneGraph) -> SceneGraph | None:
    """What to draw at `time`, from two graphs of a video. Past both, boxes go on as they went."""
    near, far = sorted((before, after), key=lambda graph: abs(graph.extras["time"] - time))
    start, end = near.extras["time"], far.extras["time"]
    if abs(time - start) > REACH:
        return None
    share = (time - start) / (end - start) if end != start else 0
    targets = dict(zip(far.tracks, far.boxes, strict=True))
    moved = [targets.get(track, box) for track, box in zip(near.tracks, near.boxes, strict=True)]
    return replace(near, boxes=near.boxes + share * (np.reshape(moved, (-1, 4)) - near.boxes))


def _readable_frames(path: StrPath) -> Iterator[Frame]:
    with suppress(UnreadableImage):  # Whoever made the graphs met the damage too, and reports it.
        yield from Video(path).frames(1, SHORTER_SIDES[1])
