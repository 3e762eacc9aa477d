"""A file that is filled line by line."""

import zlib
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from .atomic import atomic_write
from .ownership import record_growing


class Extent(NamedTuple):
    """The first `size` bytes of a file, with their CRC-32."""

    size: int = 0
    checksum: int = 0

    @classmethod
    def of(cls, path: Path, size: int) -> "Extent":
        checksum = 0
        with path.open("rb") as file:
            while block := file.read(min(size - file.tell(), 2**20)):
                checksum = zlib.crc32(block, checksum)
            return cls(file.tell(), checksum)


class Lines(closing["Lines"]):
    """Starts the file anew, or goes on after the part to `keep` of one that the command wrote.

    Attributes:
        extent: all that the file holds.
    """

    def __init__(self, path: Path, keep: Extent | None = None) -> None:
        super().__init__(self)
        if keep is None:
            with atomic_write(path) as temporary:
                temporary.touch()
        self.extent = keep or Extent()
        record_growing(path, certain=self.extent.size)
        self._file = path.open("ab", buffering=0)
        self._file.truncate(self.extent.size)

    def add(self, line: bytes) -> None:
        """All of the line or none of it, so that a full disk leaves a file that can be read."""
        line = rest = line + b"\n"
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            self._file.truncate(self.extent.size)
            error.filename = self._file.name
            raise
        size, checksum = self.extent
        self.extent = Extent(size + len(line), zlib.crc32(line, checksum))

    def close(self) -> None:
        self._file.close()
