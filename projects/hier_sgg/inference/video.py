"""Scene graphs through a video file, or any other stream of frames."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import repeat
from typing import TYPE_CHECKING, Any

from hier_sgg.annotations.images import ImageLike, Photo, as_photo, read_ahead
from hier_sgg.annotations.video import Frame, Video
from hier_sgg.errors import InputError
from hier_sgg.files import StrPath
from hier_sgg.graphs import Clip, Event, EventFinder
from hier_sgg.graphs.events import in_order
from hier_sgg.structures import SceneGraph, as_objects

if TYPE_CHECKING:
    from .predictor import SceneGraphPredictor

Frames = StrPath | Iterable[ImageLike] | Iterable[tuple[float, ImageLike]]


def frame_request(
    clip: Clip, time: float, photo: Photo | None, objects: SceneGraph | None
) -> tuple[Photo | None, SceneGraph | None, Callable[..., SceneGraph]]:
    """The image, the objects and the `choose` step that give the graph of a clip's next frame."""
    if photo is not None and objects is not None and objects.size is None:
        objects = replace(objects, width=photo.size[0], height=photo.size[1])
    return photo, objects, partial(clip.choose, time, None if photo is None else photo.pixels)


def follow(
    predictor: "SceneGraphPredictor",
    frames: Frames,
    *,
    fps: float | None = None,
    every: int | None = None,
    objects: Iterable[Any] | None = None,
    names: Any = None,
    on_event: Callable[[Event], object] | None = None,
    video_out: StrPath | None = None,
) -> Iterator[SceneGraph]:
    """Yield each frame's graph, with its `frame`, its time and its objects' tracks.

    Args:
        frames: a video file, or images of any kind that the predictor takes, or (seconds, image).
        fps: the frames a second, for images without times.
        every: of a file, use every Nth frame. By default one a second, or all if `objects` come.
        objects: each frame's boxes. They and `names` are as in a call of the predictor.
        on_event: is called with each event when it is over, or when the graphs stop being read.
        video_out: an .mp4 or .webm file, which gets every frame with its graph drawn over it.
    """
    from hier_sgg.visualization.film import Film, FilmOfVideo

    name = os.fspath(frames) if isinstance(frames, str | os.PathLike) else ""
    if fps is not None and (name or not 0 < fps < float("inf")):
        raise InputError("fps is a number above 0, for frames that have no times of their own")
    if every is not None and (not name or every < 1):
        raise InputError("every is a whole number, 1 or more, for the frames of a video file")
    if name and video_out and os.path.exists(video_out) and os.path.samefile(name, video_out):
        raise InputError(f"{video_out} is the video itself; choose another video_out")
    if name:
        step = every or (None if objects is None else 1)
        timed = read_ahead(Video(name).frames(step, predictor.shorter_side))
    else:
        timed = _timed(frames, fps, predictor.shorter_side)  # type: ignore[arg-type]
    clip, finder = Clip(), EventFinder()

    def announce(events: list[Event]) -> None:
        for event in in_order(events):
            if on_event:
                on_event(event)

    with ExitStack() as stack:
        stack.callback(lambda: announce(finder.finish()))
        film = copy = None
        if video_out and name:
            copy = stack.enter_context(FilmOfVideo(name, video_out, predictor.hierarchy))
        elif video_out:
            film = stack.enter_context(Film(video_out, predictor.hierarchy))
        boxes = repeat(None) if objects is None else objects
        for (number, time, photo), given in zip(timed, boxes, strict=objects is not None):
            given = None if given is None else as_objects(given, names)
            _, given, choose = frame_request(clip, time, photo, given)
            graph = predictor(photo, given, choose=choose)
            graph = replace(
                graph, file_name=name, frame=number, extras=graph.extras | {"time": time}
            )
            announce(finder.add(graph))
            if copy:
                copy.add(graph)
            if film:
                film.add(photo, time, graph)
            yield graph
        if copy:
            copy.finish()


def _timed(frames: Iterable[Any], fps: float | None, shorter: int) -> Iterator[Frame]:
    for number, frame in enumerate(frames):
        if isinstance(frame, tuple) == (fps is not None):
            raise InputError("give either fps=, or each frame as (seconds, image)")
        time, image = frame if fps is None else (number / fps, frame)
        yield Frame(number, float(time), as_photo(image, None, shorter))
