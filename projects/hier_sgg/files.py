"""Writing files safely, and where caches live."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

StrPath = str | os.PathLike[str]


@contextmanager
def atomic_write(path: StrPath) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block ends without an error.

    The temporary file is hidden, and keeps the suffix for writers that choose a format by it.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".partial-{uuid.uuid4().hex}{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def cache_dir(topic: str) -> Path:
    """The folder for one kind of cached data, under $HIER_SGG_CACHE or ~/.cache/hier_sgg."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hier_sgg"
    return Path(os.environ.get("HIER_SGG_CACHE") or default) / topic
