"""Writing a file whole or not at all."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .locks import partial_file
from .ownership import take_name
from .paths import StrPath

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def atomic_write(path: StrPath, durable: bool = False) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block ends without an error.

    The temporary file is hidden, and keeps the suffix for writers that choose a format by it.
    A `durable` file is on the disk before it takes the name, so it survives a power cut too.
    Inside `writing_as`, only the command's own file is replaced.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with partial_file(path) as temporary:
            yield temporary
            if durable:
                with temporary.open("rb+") as file:
                    os.fsync(file.fileno())
            take_name(temporary, path)
    except OSError as error:
        if error.errno in _NO_ROOM:  # The system does not say which file was being written.
            error.filename = error.filename or str(path)
        raise
