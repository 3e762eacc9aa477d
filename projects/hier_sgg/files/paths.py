"""Where caches and earlier results live."""

import os
from itertools import count
from pathlib import Path

StrPath = str | os.PathLike[str]

_caches_in_use: set[Path] = set()


def cache_dir(topic: str) -> Path:
    """The folder for one kind of cached data, under $HIER_SGG_CACHE or ~/.cache/hier_sgg."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hier_sgg"
    folder = Path(os.environ.get("HIER_SGG_CACHE") or default) / topic
    _caches_in_use.add(folder.absolute())
    return folder


def is_cached(path: Path) -> bool:
    """Whether the file lies in a folder that `cache_dir` gave out."""
    return not _caches_in_use.isdisjoint(path.absolute().parents)


def new_previous_folder(folder: Path) -> Path:
    """Make the first free one of `folder/previous/1`, `2`…, for an earlier run's files."""
    target = next(path for n in count(1) if not (path := folder / "previous" / str(n)).exists())
    target.mkdir(parents=True)
    return target
