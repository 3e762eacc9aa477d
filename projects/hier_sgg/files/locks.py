"""Telling what a live process is using from what a killed one left behind.

The system drops a lock when its process dies. `filelock` closes its locks in a forked child, so
loader workers that outlive a killed run do not keep them.
"""

import logging
import os
import platform
import time
import uuid
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from hier_sgg.errors import InputError

from .paths import StrPath

if TYPE_CHECKING:
    from filelock import BaseFileLock

logger = logging.getLogger(__name__)

_FOLDER_LOCK = ".in_use"
_PARTIAL = ".partial-"
_PARTIAL_HERE = f"{_PARTIAL}{zlib.crc32(platform.node().encode()):08x}-"
_ABANDONED_AFTER = 24 * 3600  # Seconds.


class FolderLock(ExitStack):
    """Keeps other runs out of `folder`, which it makes, until the block or this process ends.

    `option` is what the user changes to choose another folder.
    """

    def __init__(self, folder: StrPath, option: str = "--output") -> None:
        super().__init__()
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self._file = self.enter_context((self.folder / _FOLDER_LOCK).open("a"))
        try:
            self.callback(_acquire(self.folder / _FOLDER_LOCK).release)
        except TimeoutError:
            self.close()
            raise InputError(f"another run is using {folder}; give another {option}") from None
        except OSError as error:  # Some cluster file systems have no locks.
            logger.warning("A second run cannot be kept out of %s: %s", folder, error)
        clear_partial_files(self.folder)

    def is_in_place(self) -> bool:
        """False once the folder has been moved or deleted."""
        with suppress(FileNotFoundError):
            now = (self.folder / _FOLDER_LOCK).stat()
            return os.path.samestat(os.fstat(self._file.fileno()), now)
        return False


@contextmanager
def partial_file(path: Path) -> Iterator[Path]:
    """Yield a free, hidden name beside `path`. Nothing stays under that name after the block.

    Its lock is a file apart, since on SMB shares a lock also bars its holder's other handles.
    """
    _clear_once(path.parent.absolute())
    partial = path.with_name(f"{_PARTIAL_HERE}{uuid.uuid4().hex}{path.suffix}")
    with ExitStack() as cleanup:
        cleanup.callback(_lock_of(partial).unlink, missing_ok=True)
        with suppress(OSError):
            cleanup.callback(_acquire(_lock_of(partial)).release)
        cleanup.callback(partial.unlink, missing_ok=True)
        yield partial


def clear_partial_files(folder: Path) -> None:
    """Delete the half-written files that killed processes left in `folder`.

    A free lock shows that the writer is dead. Where there is none, or another machine's might not
    be seen from here, the file must also have been untouched for a day.
    """
    writes = defaultdict(list)
    for path in folder.glob(f"{_PARTIAL}*"):
        writes[_lock_of(path)].append(path)
    for lock, paths in writes.items():
        files = [path for path in paths if path != lock]
        with suppress(OSError):  # It is in use, gone already, or another user's.
            idle = time.time() - max(path.stat().st_mtime for path in files or paths)
            # A lock without its file is not tried: its writer may be just about to take it.
            is_free = files and lock in paths and _is_free(lock)
            if (is_free and lock.name.startswith(_PARTIAL_HERE)) or idle > _ABANDONED_AFTER:
                for path in paths:
                    path.unlink()


_clear_once = lru_cache(maxsize=4096)(clear_partial_files)


def _lock_of(partial: Path) -> Path:
    return partial.with_name(f".{partial.name.split('.')[1]}.lock")


def _is_free(lock: Path) -> bool:
    """False where there are no locks. Raises TimeoutError if the lock is held."""
    try:
        _acquire(lock).release()
    except TimeoutError:
        raise
    except OSError:
        return False
    return True


def _acquire(path: Path) -> "BaseFileLock":
    """Raises TimeoutError if the lock is held, and another OSError if there are no locks."""
    from filelock import FileLock  # Commands that write nothing need not wait for the import.

    # A soft lock is a plain file, which a killed process would leave locked.
    lock = FileLock(path, blocking=False, thread_local=False, fallback_to_soft=False)
    lock.acquire()
    return lock
