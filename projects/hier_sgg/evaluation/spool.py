"""Holding each process's predictions on disk until they can be written in the data set's order."""

import os
import tempfile
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path

IMAGES_PER_MESSAGE = 256


class Spool:
    """Lines of text by image index, in a nameless file in `folder`."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._spans: dict[int, tuple[int, int]] = {}

    def add(self, image: int, line: bytes) -> None:
        self._spans[image] = self._file.seek(0, os.SEEK_END), self._file.write(line)

    def drain(
        self, images: int, gather: Callable[[dict[int, bytes]], list[dict[int, bytes]]]
    ) -> Iterator[bytes]:
        """All processes' lines in order, on the process that `gather` sends to.

        Every process must run through this. They need not share a file system.
        """
        for start in range(0, images, IMAGES_PER_MESSAGE):
            chunk = range(start, start + IMAGES_PER_MESSAGE)
            own = {image: self._read(image) for image in chunk if image in self._spans}
            # Of an image that several processes scored, the first one's counts, as in the tally.
            lines = {image: line for part in gather(own)[::-1] for image, line in part.items()}
            yield from (lines[image] for image in sorted(lines))

    def _read(self, image: int) -> bytes:
        start, length = self._spans[image]
        self._file.seek(start)
        return self._file.read(length)
