"""Reading an annotation file once, and mapping its store from then on."""

import hashlib
import logging
import zlib
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

from hier_sgg.files import cache_dir

from .source import stamp
from .store import Store

logger = logging.getLogger(__name__)


@cache
def _code_version() -> int:
    """A store is as stale after a change to a reader as after a change to its files."""
    modules = sorted(Path(__file__).parent.rglob("*.py"))
    return zlib.crc32(b"".join(module.read_bytes() for module in modules))


def cached(key: object, build: Callable[[], Store], is_current: Callable[[Store], bool]) -> Store:
    """The store saved under `key`, built first if it is missing, damaged or out of date."""
    digest = hashlib.sha256(repr(key).encode()).hexdigest()[:32]
    path = cache_dir("annotations").absolute() / f"{digest}.store"

    def load() -> Store | None:
        with suppress(OSError, ValueError):
            store = Store.load(path)
            same_files = all(stamp(file) == old for file, old in store.header.files.items())
            if same_files and store.header.code == _code_version() and is_current(store):
                return store
        return None

    if store := load():
        return store
    from filelock import FileLock

    with ExitStack() as stack:
        # One rank reads while the others wait. Without the lock, each merely does its own reading.
        with suppress(OSError, NotImplementedError):
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path.with_suffix(".lock")))
        if store := load():
            return store
        store = build()
        store.header.code = _code_version()
        try:
            store.save(path)
            return Store.load(path)
        except OSError as error:
            logger.warning("Not caching annotations (%s). Set $HIER_SGG_CACHE to a folder.", error)
            return store
