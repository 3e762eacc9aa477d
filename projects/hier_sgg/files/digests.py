"""Short digests of files. They go by content, so a file that was moved or copied is the same."""

import hashlib
import stat
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from hier_sgg.errors import some_of

Fingerprint = dict[str, str]  # All that a run depends on. Its keys are words for a message.

# Any edit changes the size or the end of such a file, so no more of a photo needs to be read.
_COMPRESSED, _END_BYTES = (".jpg", ".jpeg", ".png", ".webp"), 4096


def changes(earlier: Fingerprint, now: Fingerprint) -> str:
    """What differs, as the subject of a sentence. Empty if nothing does."""
    return some_of([key for key in now | earlier if earlier.get(key) != now.get(key)], 4)


def digest(parts: Iterable[bytes]) -> str:
    total = hashlib.sha256()
    for part in parts:
        total.update(part)
    return total.hexdigest()[:16]


def path_digest(path: Path) -> str:
    """Of a file, or of the files that a folder holds itself."""
    files = sorted(path.glob("[!.]*")) if path.is_dir() else [path]
    return digest(file_digest(file) for file in files if file.is_file())


def file_digest(path: Path, *, is_compressed: bool = False) -> bytes:
    """Of a compressed file, only the ends are read. A pipe is not read, as that would empty it."""
    with suppress(OSError):
        if stat.S_ISREG((status := path.stat()).st_mode):
            is_compressed |= path.suffix.lower() in _COMPRESSED
            return _of_content(path, is_compressed, status.st_size, status.st_ctime_ns)
    return b"missing"


@lru_cache(maxsize=256)  # Each run of a sweep asks about the same weights.
def _of_content(path: Path, is_compressed: bool, size: int, _changed_at: int) -> bytes:
    with path.open("rb") as file:
        if not is_compressed:
            return hashlib.file_digest(file, "sha256").digest()
        start = file.read(_END_BYTES)
        file.seek(max(size - _END_BYTES, 0))
        return hashlib.sha256(b"%d%b%b" % (size, start, file.read())).digest()
