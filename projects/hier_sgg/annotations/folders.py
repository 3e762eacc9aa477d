"""Finding a record's photo, also after the photos were moved."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .images import SUFFIXES

Ending = tuple[str, ...]  # The end of a path, backwards: a plain name, then the folders above it.

_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")  # Label Studio puts this before a file's name.


@dataclass(frozen=True)
class ImageFolders:
    """Where a data set's images are.

    Attributes:
        folders: a file name is looked for below each of these, in order.
        trees: those that hold only images, so that a moved one may be in any of their subfolders.
    """

    folders: tuple[Path, ...]
    trees: tuple[Path, ...] = ()

    def find(self, file_name: str, shared: Callable[[], Container[Ending]] = tuple) -> Path:
        """The file of that name, else of that stem, else the one that it has moved to.

        If there is none, the result is where it should be.

        Args:
            shared: gives `shared_endings` of the data set's names, if that is needed.
        """
        for name in self._spellings(file_name):
            for folder in self.folders:
                if os.path.isfile(path := os.path.join(folder, name)):
                    return Path(path)
        return self._moved(file_name, shared) or self.folders[0] / file_name

    def photos(self) -> list[Path]:
        """Every photo in the folders and the trees."""
        return [path for paths in self._by_name.values() for path in paths]

    def _spellings(self, file_name: str) -> Iterator[str]:
        yield file_name
        stem, own = os.path.splitext(file_name.replace("\\", "/"))
        if "/" not in stem and _plain(file_name) not in self._by_name:
            return  # Spares a set without photos a look for each suffix.
        if own.lower() not in SUFFIXES:
            stem += own
        for suffix in dict.fromkeys((own, own.lower(), own.upper(), *SUFFIXES)):
            yield stem + suffix

    def _moved(self, file_name: str, shared: Callable[[], Container[Ending]]) -> Path | None:
        """The one photo whose path ends most like the name, if no other record's ends so too."""
        folder = os.path.dirname(file_name.replace("\\", "/"))
        if folder and any(root / folder in self._photo_folders for root in self.folders):
            return None  # The path is in good order, and the photo is missing.
        for ending in _endings(file_name):
            photos = self._by_name.get(ending[0], ())
            alike = [path for path in photos if backwards(str(path))[: len(ending)] == ending]
            if alike:
                return alike[0] if len(alike) == 1 and ending not in shared() else None
        return None

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        photos, seen = defaultdict(list), set()
        for root in (*self.trees, *self.folders):
            for folder, below, names in os.walk(root, followlinks=True):
                first_visit = (real := os.path.realpath(folder)) not in seen
                seen.add(real)
                descend = first_visit and root in self.trees
                below[:] = [name for name in below if descend and not name.startswith(".")]
                for name in names if first_visit else ():
                    if name.lower().endswith(SUFFIXES) and not name.startswith("."):
                        photos[_plain(name)].append(Path(folder, name))
        return dict(photos)

    @cached_property
    def _photo_folders(self) -> set[Path]:
        return {path.parent for path in self.photos()}

    def __reduce__(self) -> tuple[object, ...]:
        return ImageFolders, (self.folders, self.trees)


def shared_endings(file_names: Iterable[str]) -> set[Ending]:
    """The endings that several different names have, and that therefore identify no photo."""
    counts = Counter(ending for name in set(file_names) for ending in _endings(name))
    return {ending for ending, count in counts.items() if count > 1}


def _endings(file_name: str) -> Iterator[Ending]:
    """Longest first. Last comes the name that an uploaded file had before."""
    parts = backwards(file_name)
    yield from (parts[:length] for length in range(len(parts), 0, -1))
    if len(parts) > 1 and _UPLOAD_PREFIX.match(parts[0]):
        yield (_UPLOAD_PREFIX.sub("", parts[0]),)


def backwards(path: str) -> Ending:
    *folders, name = re.split(r"[/\\]+", path)
    return (_plain(name), *reversed(folders))


def _plain(name: str) -> str:
    """A file's stem, without what other systems change: case, spaces, brackets, accents' form."""
    stem, suffix = os.path.splitext(unicodedata.normalize("NFC", name).lower())
    return re.sub(r"[^-\w.]", "", (stem if suffix in SUFFIXES else stem + suffix).replace(" ", "_"))
