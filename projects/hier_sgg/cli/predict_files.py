"""Finding the images and videos among `hier-sgg predict`'s inputs."""

import logging
import os
from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from hier_sgg.annotations.images import SUFFIXES
from hier_sgg.annotations.video import VIDEO_SUFFIXES, is_typescript
from hier_sgg.errors import InputError, some_of
from hier_sgg.visualization.film import FILM_SUFFIX
from hier_sgg.visualization.picture import PICTURE_SUFFIX

logger = logging.getLogger(__name__)

_MEDIA = frozenset((*SUFFIXES, *VIDEO_SUFFIXES))


class InputFile(NamedTuple):
    """An image or a video, or else a folder or link that could not be followed, with the cause.

    `name` is its path below the inputs' common folder. Paths are text here, since a million
    `Path`s take a gigabyte.
    """

    path: str
    name: str
    fault: str | None = None


def find_files(inputs: list[Path]) -> list[InputFile]:
    """Each input that is a file, and each image or video below those that are folders, once."""
    paths = [os.path.abspath(path) for path in inputs]
    faults: dict[str, str | None] = {}
    other_suffixes: Counter[str] = Counter()
    for path in paths:
        if os.path.isdir(path):  # In this order, the files of a folder stay together.
            faults |= sorted(_walk(path, other_suffixes), key=lambda x: x[0].replace(os.sep, "\0"))
        else:
            faults[path] = None
    if other_suffixes:
        counts = [f"{count:,} {suffix}" for suffix, count in other_suffixes.most_common()]
        logger.info("Passing over other kinds of file: %s", some_of(counts))
    if not faults:
        raise InputError(f"there are no images or videos in {', '.join(paths)}")
    common = os.path.commonpath([x if os.path.isdir(x) else os.path.dirname(x) for x in paths])
    return [InputFile(path, _name(path, common), fault) for path, fault in faults.items()]


def _name(path: str, common: str) -> str:
    """JSON cannot hold a name that is not UTF-8, so its bytes are spelled out."""
    below = path.removeprefix(common).lstrip(os.sep).replace(os.sep, "/") or "."
    return os.fsencode(below).decode(errors="backslashreplace")


def _walk(root: str, other_suffixes: Counter[str]) -> Iterator[tuple[str, str | None]]:
    """Yield (path, fault). Leaves out hidden files, and what earlier runs drew.

    Each folder is entered once. Links wait until last, so a folder goes by its own name if it can.
    """
    entered = set(Path(root).resolve().parents)  # A link to one of these leads back to the root.
    folders = deque([root])
    while folders:
        if (real := Path(folder := folders.popleft()).resolve()) in entered:
            continue
        entered.add(real)
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            yield folder, error.strerror
            continue
        for entry in entries:
            if entry.name.startswith(".") or entry.name.endswith((PICTURE_SUFFIX, FILM_SUFFIX)):
                continue
            path, suffix = entry.path, os.path.splitext(entry.name)[1].lower()
            try:
                if entry.is_symlink() and (suffix in _MEDIA or not suffix):
                    entry.stat()  # It may lead to a drive that is not there.
                if entry.is_dir():
                    (folders.append if entry.is_symlink() else folders.appendleft)(path)
                elif suffix in _MEDIA and entry.is_file() and not is_typescript(path):
                    yield path, None
                else:
                    other_suffixes[suffix or "without a suffix"] += 1
            except OSError as error:
                yield path, error.strerror
