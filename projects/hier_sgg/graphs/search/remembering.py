"""What is worked out from a vocabulary, kept on disk under a digest of all that it depends on."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np

from hier_sgg.annotations.source import stamp
from hier_sgg.files import StrPath, atomic_write, cache_dir
from hier_sgg.hub import model_folder
from hier_sgg.words import embed

logger = logging.getLogger(__name__)

T = TypeVar("T")
_MANY = 2000  # Names, from which embedding takes long enough to be announced.


def remembered(analyse: Callable[[Sequence[str]], T], names: Sequence[str], kind: type[T]) -> T:
    """`analyse(names)`, whose result is of a type that msgspec can store."""
    path = _path(".msgpack", analyse.__qualname__, names)
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.msgpack.decode(path.read_bytes(), type=kind)
    result = analyse(names)
    with suppress(OSError), atomic_write(path) as temporary:
        temporary.write_bytes(msgspec.msgpack.encode(result))
    return result


def remembered_vectors(names: Sequence[str], encoder: StrPath) -> np.ndarray:
    """As `embed`."""
    weights = model_folder(encoder, "model.safetensors").absolute() / "model.safetensors"
    path = _path(".npy", str(weights), stamp(weights), names)
    with suppress(OSError, ValueError, EOFError):
        return np.load(path, mmap_mode="r")
    if len(names) > _MANY:
        logger.info(f"Working out the vectors of {len(names):,} names, once")
    vectors = embed(names, encoder)
    with suppress(OSError), atomic_write(path) as temporary, temporary.open("wb") as file:
        np.save(file, vectors)
    return vectors


def _path(suffix: str, *key: object) -> Path:
    digest = hashlib.sha256(_rules() + msgspec.msgpack.encode(key)).hexdigest()[:32]
    return cache_dir("search") / f"{digest}{suffix}"


@cache
def _rules() -> bytes:
    """A digest of the code and the tables that give words their meaning."""
    package = Path(__file__).parents[2]
    patterns = "words/*.py", "words/shipped/*.txt", "hierarchy/*.py", "graphs/search/*.py"
    files = (file for pattern in patterns for file in sorted(package.glob(pattern)))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()
