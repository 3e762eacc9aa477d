"""Finding the images and videos among `hier-sgg predict`'s inputs."""

import logging
import os
from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from hier_sgg.annotations.images import SUFFIXES
from hier_sgg.annotations.video import is_typescript, is_video
from hier_sgg.errors import InputError, some_of
from hier_sgg.visualization.film import FILM_SUFFIX
from hier_sgg.visualization.picture import PICTURE_SUFFIX

logger = logging.getLogger(__name__)


class InputFile(NamedTuple):
    """An image or a video, or else a folder or link that could not be followed, with the cause.

    `name` is its path below the inputs' common folder.
    """

    path: Path
    name: str
    fault: str | None = None


def find_files(inputs: list[Path]) -> list[InputFile]:
    """Each input that is a file, and each image or video below those that are folders, once."""
    inputs = [Path(os.path.abspath(path)) for path in inputs]
    faults: dict[Path, str | None] = {}
    other_suffixes: Counter[str] = Counter()
    for path in inputs:
        if os.path.isdir(path):
            faults |= sorted(_walk(path, other_suffixes))
        else:
            faults[path] = None
    if other_suffixes:
        counts = [f"{count:,} {suffix}" for suffix, count in other_suffixes.most_common()]
        logger.info("Passing over other kinds of file: %s", some_of(counts))
    if not faults:
        raise InputError(f"there are no images or videos in {', '.join(map(str, inputs))}")
    common = os.path.commonpath([path if os.path.isdir(path) else path.parent for path in inputs])
    return [InputFile(path, _name(path, common), fault) for path, fault in faults.items()]


def _name(path: Path, common: str) -> str:
    """JSON cannot hold a name that is not UTF-8, so its bytes are spelled out."""
    return os.fsencode(path.relative_to(common).as_posix()).decode(errors="backslashreplace")


def _walk(root: Path, other_suffixes: Counter[str]) -> Iterator[tuple[Path, str | None]]:
    """Yield (path, fault). Leaves out hidden files, and what earlier runs drew.

    Each folder is entered once. Links wait until last, so a folder goes by its own name if it can.
    """
    entered = set(root.resolve().parents)  # A link to one of these leads back to the root.
    folders = deque([root])
    while folders:
        if (real := (folder := folders.popleft()).resolve()) in entered:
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
            path = folder / entry.name
            is_media = path.suffix.lower() in SUFFIXES or is_video(path)
            try:
                if entry.is_symlink() and (is_media or not path.suffix):
                    entry.stat()  # It may lead to a drive that is not there.
                if entry.is_dir():
                    (folders.append if entry.is_symlink() else folders.appendleft)(path)
                elif is_media and entry.is_file() and not is_typescript(path):
                    yield path, None
                else:
                    other_suffixes[path.suffix.lower() or "without a suffix"] += 1
            except OSError as error:
                yield path, error.strerror
