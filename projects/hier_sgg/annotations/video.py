"""Reading a video's frames through OpenCV, and reading photos and frames alike."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from hier_sgg.files import StrPath
from hier_sgg.structures import SceneGraph

from .images import MAX_PIXELS, Photo, UnreadableImage, read_photo, reduce

logger = logging.getLogger(__name__)

# These store their number of frames. The rest have only a duration, which may be the sound's.
_COUNTED = (".mp4", ".m4v", ".mov", ".avi", ".3gp")
VIDEO_SUFFIXES = (*_COUNTED, ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".m2ts", ".wmv", ".flv")
_USUAL_RATE = 30  # Frames a second, where a file gives none that can be true.
_RETRIES = 300  # Reads after a failed one, which tell damage from the end of the file.


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


class Video:
    """Frames are numbered from 0 and come upright, as a player shows a phone's video.

    It only reads forwards, because seeking lands on the wrong frame in many files.

    Attributes:
        rate: frames a second.
        length: the number of frames that the header gives, or 0.
        position: the number of the next frame.
    """

    def __init__(self, path: StrPath) -> None:
        import cv2

        self.path, self.position = path, 0
        self._source = os.fsencode(os.path.abspath(path)), cv2.CAP_FFMPEG  # Bytes fit any name.
        if not os.path.isfile(path):
            raise UnreadableImage(f"{path}: No such file")
        self._capture = cv2.VideoCapture(*self._source)  # type: ignore[call-overload]
        if not self._capture.isOpened():
            raise UnreadableImage(f"{path}: not a video, or it is damaged or cut off")
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        get = self._capture.get
        width, height = int(get(cv2.CAP_PROP_FRAME_WIDTH)), int(get(cv2.CAP_PROP_FRAME_HEIGHT))
        if width * height > MAX_PIXELS:
            raise UnreadableImage(f"{path}: {width}×{height} is over {MAX_PIXELS:,} pixels")
        self.rate = rate if 0 < (rate := get(cv2.CAP_PROP_FPS)) < 1000 else _USUAL_RATE
        self.length = max(int(get(cv2.CAP_PROP_FRAME_COUNT)), 0)

    def frames(self, every: int | None, shorter: int | None = None) -> Iterator[tuple[int, Photo]]:
        """Frames 0, `every`, 2·`every`…, or for None the first of each second.

        A video that breaks off raises after its last frame.
        """
        import cv2

        seconds, due = 0.0, 0
        while self._advance():
            seconds = max(seconds, self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000)
            number, second = self.position - 1, int(round(seconds, 3))
            if (number % every == 0) if every else (second >= due):
                due = second + 1
                yield number, self._current(shorter)
        if not self.position or any(self._capture.grab() for _ in range(_RETRIES)):
            raise UnreadableImage(f"{self.path}: frame {self.position:,} cannot be decoded")
        # A header's length may be an estimate: the duration times the highest rate.
        expected = self.length - min(self.rate, self.length / 10)
        if max(self.position, seconds * self.rate + 1) < expected and self._stored() < expected:
            end = f"after {self.position:,} of {self.length:,} frames"
            if Path(self.path).suffix.lower() in _COUNTED:
                raise UnreadableImage(f"{self.path}: it breaks off {end}")
            logger.warning(f"{self.path} ends {end}: its sound is longer, or it is cut off")

    def frame(self, number: int, shorter: int | None = None) -> Photo:
        """The last frame that was read, or a later one. `shorter` is as in `read_photo`."""
        while self.position <= number:
            if not self._advance():
                raise UnreadableImage(f"{self.path}: it ends before frame {number:,}")
        return self._current(shorter)

    def _stored(self) -> int:
        """The frames in the file, with those that a trimmed video holds but does not show."""
        import cv2

        packets = cv2.VideoCapture(*self._source, [cv2.CAP_PROP_FORMAT, -1])  # type: ignore[call-overload]
        return sum(iter(packets.grab, False))

    def _advance(self) -> bool:
        found = self._capture.grab()
        self.position += found
        return found

    def _current(self, shorter: int | None) -> Photo:
        decoded, bgr = self._capture.retrieve()
        if not decoded:
            raise UnreadableImage(f"{self.path}: frame {self.position - 1:,} cannot be decoded")
        size = bgr.shape[1], bgr.shape[0]
        return Photo.of(reduce(Image.frombytes("RGB", size, bgr.data, "raw", "BGR"), shorter), size)


class PhotoReader:
    """Reads the photo or the frame of each graph in turn. A video stays open for its next frame."""

    def __init__(self, shorter: int | None = None) -> None:
        self._shorter = shorter
        self._video: Video | None = None

    def __call__(self, path: Path, graph: SceneGraph) -> Photo:
        if not is_video(path):
            return read_photo(path, graph.size, self._shorter).under(graph, path)
        if graph.frame is None:
            raise UnreadableImage(f"{path}: it is a video, and its record gives no `frame`")
        video = self._video
        if video is None or video.path != path or video.position > graph.frame + 1:
            video = self._video = Video(path)
        return video.frame(graph.frame, self._shorter).under(graph, path)
