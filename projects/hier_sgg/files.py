"""Writing files safely, and where caches live."""

import errno
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

StrPath = str | os.PathLike[str]

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def atomic_write(path: StrPath, durable: bool = False) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block ends without an error.

    The temporary file is hidden, and keeps the suffix for writers that choose a format by it.
    A `durable` file is on the disk before it takes the name, so it survives a power cut too.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".partial-{uuid.uuid4().hex}{path.suffix}")
    try:
        yield temporary
        if durable:
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        if error.errno in _NO_ROOM:  # The system does not say which file was being written.
            error.filename = error.filename or str(path)
        raise
    finally:
        temporary.unlink(missing_ok=True)


def new_previous_folder(folder: Path) -> Path:
    """Make the first free one of `folder/previous/1`, `2`…, for an earlier run's files."""
    target = next(path for n in count(1) if not (path := folder / "previous" / str(n)).exists())
    target.mkdir(parents=True)
    return target


def cache_dir(topic: str) -> Path:
    """The folder for one kind of cached data, under $HIER_SGG_CACHE or ~/.cache/hier_sgg."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hier_sgg"
    return Path(os.environ.get("HIER_SGG_CACHE") or default) / topic
