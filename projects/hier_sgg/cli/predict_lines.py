"""A file that `hier-sgg predict` fills line by line."""

from contextlib import closing
from pathlib import Path

from hier_sgg.files import atomic_write, record_growing


class Lines(closing["Lines"]):
    """Adds to a file that the running command has written, or to a `new` one."""

    def __init__(self, path: Path, new: bool = False) -> None:
        super().__init__(self)
        if new:
            with atomic_write(path) as temporary:
                temporary.touch()
        record_growing(path)
        self._file = path.open("ab", buffering=0)

    def add(self, line: bytes) -> None:
        """All of the line or none of it, so that a full disk leaves a file that can be read."""
        end, rest = self._file.tell(), line + b"\n"
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            self._file.truncate(end)
            error.filename = self._file.name
            raise

    def close(self) -> None:
        self._file.close()
