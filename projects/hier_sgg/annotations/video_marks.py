"""What is known of the frames of a video that were read, so that one can be found again."""

import zlib
from array import array
from bisect import bisect_right
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from av import VideoFrame

_TRIES = 3  # In some formats, seeking lands behind the key frame that was asked for.


class Marks:
    """The first frames of one video, in 20 bytes each.

    Attributes:
        stamps: the file's own time stamps, and `times` the seconds since the first frame.
    """

    def __init__(self) -> None:
        self.stamps, self.times = array("q"), array("d")
        self._checksums, self._keys = array("I"), array("q")

    def __len__(self) -> int:
        return len(self.stamps)

    def note(self, number: int, time: float, frame: "VideoFrame") -> None:
        """Once a stamp does not rise, stamps identify no frame, so none is left to seek from."""
        if number != len(self):
            return
        if frame.pts is None or (number and frame.pts <= self.stamps[-1]):
            del self._keys[:]
            return
        self.stamps.append(frame.pts)
        self.times.append(time)
        self._checksums.append(_checksum(frame))
        if frame.key_frame:
            self._keys.append(number)

    def keys_before(self, number: int) -> list[int]:
        """The last few key frames up to this frame, nearest first."""
        end = bisect_right(self._keys, number)
        return self._keys[max(end - _TRIES, 0) : end].tolist()[::-1]

    def is_frame(self, number: int, frame: "VideoFrame") -> bool:
        return (frame.pts, _checksum(frame)) == (self.stamps[number], self._checksums[number])


def _checksum(frame: "VideoFrame") -> int:
    """Of the middle row of the first plane."""
    plane = frame.planes[0]
    start = plane.height // 2 * plane.line_size
    return zlib.crc32(memoryview(plane)[start : start + plane.width])
