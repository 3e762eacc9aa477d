"""The viewer: a page that holds its graphs, photos, style and script, and needs no network."""

import base64
import hashlib
import json
from collections import Counter
from contextlib import ExitStack, closing
from importlib import resources
from itertools import count, islice, takewhile
from pathlib import Path
from string import Template
from typing import Any, NamedTuple, TextIO

import numpy as np
from PIL import Image

from hier_sgg.annotations import Dataset
from hier_sgg.annotations.images import Photo
from hier_sgg.errors import InputError
from hier_sgg.files import Extent, Lines, StrPath, atomic_write, check_replaceable, in_command
from hier_sgg.hierarchy import Hierarchy
from hier_sgg.metrics.misses import OUTCOMES
from hier_sgg.metrics.result import CAVEATS
from hier_sgg.structures import SceneGraph
from hier_sgg.words import Aliases
from hier_sgg.words.spelling import FILLERS

from .colors import OBJECT_COLORS, Palette
from .overlay import resize
from .picture import data_url, to_jpeg
from .viewer_records import Records
from .viewer_search import PageContent, spellings_of

PAGE_IMAGES = 1000  # About 90 MB.
PHOTO_SIDE, THUMBNAIL_SIDE = 800, 160  # The longer side.
SEARCH_FILE = "index-search.js"
_MARK = '<meta name="generator" content="hier_sgg">'


class Preview(NamedTuple):
    """All that a page takes from a photo: its `Photo.size`, and two copies as data addresses."""

    size: tuple[int, int]
    picture: str
    thumbnail: str

    @classmethod
    def of(cls, photo: Photo) -> "Preview":
        picture = _reduced(photo.pixels, PHOTO_SIDE)
        return cls(photo.size, _embed(picture), _embed(_reduced(picture, THUMBNAIL_SIDE)))


class Viewer(closing["Viewer"]):
    """Writes `folder/index.html` as images are added, and keeps none of them in memory.

    After `PAGE_IMAGES` images it goes on in `index-2.html`, and writes `SEARCH_FILE` so that a
    search covers all pages. A page appears when it is full or the viewer is closed, so a `with`
    block that is interrupted still leaves a page of what was added.

    Args:
        hierarchy, palette: as in `draw_scene_graph`.
        truth: ground truth, to show beside the graphs of the same name and frame. Those of its
            images that are never added count as missed, as they do in the evaluator.
        aliases: as in `GroundTruth`.
        predicted: False if the graphs are themselves ground truth.
    """

    def __init__(
        self,
        folder: StrPath,
        hierarchy: Hierarchy | None = None,
        *,
        palette: Palette | None = None,
        truth: Dataset | None = None,
        aliases: Aliases | None = None,
        predicted: bool = True,
    ) -> None:
        super().__init__(self)
        self.path, self._count = _page_path(folder, 1), 0
        _check_replaceable(self.path)
        self._records = Records(hierarchy, palette or Palette(hierarchy), truth, aliases, predicted)
        self._page, self._number, self._content = ExitStack(), 0, PageContent()
        self._file: TextIO | None = None
        self._search_file: Lines | None = None

    def resume(self, images: int) -> int:
        """Go on where an earlier viewer was after `images` images, as far as its pages are full.

        Returns how many images those pages hold. The others have to be added again.
        """
        search = self.path.with_name(SEARCH_FILE)
        pages = len([path for path in viewer_pages(self.path.parent) if path != search])
        most, sizes = min(pages, max(images - 1, 0) // PAGE_IMAGES), []
        if _has_mark(search):
            with search.open("rb") as file:
                sizes.append(len(file.readline()))
                for number, line in enumerate(islice(file, most), 1):
                    if not (
                        line.endswith(b"\n") and b'"last":%d,' % (number * PAGE_IMAGES) in line
                    ):
                        break
                    sizes.append(len(line))
        if sizes[1:]:  # The first line is the mark.
            _check_replaceable(search)
            self._search_file = Lines(search, Extent.of(search, sum(sizes)))
            self._number, self._count = len(sizes[1:]), len(sizes[1:]) * PAGE_IMAGES
        return self._count

    def add(self, graph: SceneGraph, photo: Photo | Preview | None = None) -> None:
        if self._count % PAGE_IMAGES == 0:
            self._end_page(more=True)  # Before this graph adds to the events.
        preview = Preview.of(photo) if isinstance(photo, Photo) else photo
        record, picture = self._records.describe(graph, preview.size if preview else None), ""
        if preview is not None:
            picture, record["thumbnail"] = preview.picture, preview.thumbnail
        if self._file is None:
            self._file = self._begin_page()
        # A photo stays text, outside the parsed record, until it is the one that is shown.
        self._file.write(f'{_data("record", record)}<script type="text/plain">{picture}</script>\n')
        self._content.add(record)
        self._count += 1

    def close(self) -> None:
        has_page = self._file is not None
        try:
            self._end_page(more=False)
        finally:
            if self._search_file:
                self._search_file.close()
        if not has_page:
            return
        own = {_page_path(self.path.parent, number + 1) for number in range(self._number)}
        own |= {self.path.with_name(SEARCH_FILE)} if self._search_file else set()
        stale = [path for path in viewer_pages(self.path.parent) if path not in own]
        check_replaceable(*stale)
        for path in stale:
            path.unlink()

    def _begin_page(self) -> TextIO:
        self._number, self._content = self._number + 1, PageContent()
        file = _open(_page_path(self.path.parent, self._number), self._page)
        digest = base64.b64encode(hashlib.sha256(_script().encode()).digest()).decode()
        head = Template(_asset("viewer.html"))
        file.write(head.substitute(style=_asset("viewer.css"), script_hash=digest))
        return file

    def _end_page(self, more: bool) -> None:
        if self._file is None:
            return
        images, relations = (0, Counter()) if more else self._records.unpredicted()
        facts = {
            "href": _page_path("", self._number).name,
            "first": (self._number - 1) * PAGE_IMAGES + 1,
            "last": self._count,
            "unpredicted": {"images": images, "relations": [(*k, n) for k, n in relations.items()]},
            "spellings": spellings_of([*self._content.best, *relations]),
        }
        page = facts | {
            "previous": self._number > 1 and _page_path("", self._number - 1).name,
            "next": more and _page_path("", self._number + 1).name,
            "searchFile": SEARCH_FILE,
            "events": self._records.events(),
            "objectColors": OBJECT_COLORS,
            "outcomes": OUTCOMES,
            "trimmed": CAVEATS["trimmed"],
            "fillers": sorted(FILLERS),
        }
        file, self._file = self._file, None
        with self._page:
            file.write(f"{_data('page', page)}\n<script>{_script()}</script>\n</html>\n")
        if more or self._search_file:
            if not self._search_file:
                _check_replaceable(search := self.path.with_name(SEARCH_FILE))
                self._search_file = Lines(search)
                self._search_file.add(f"// {_MARK}".encode())
            content = _json(facts | self._content.describe())
            self._search_file.add(f"pages.push({content});".encode())


def viewer_pages(folder: StrPath) -> list[Path]:
    """The pages that a viewer left in the folder, in order, and then their search file."""
    pages = takewhile(_has_mark, (_page_path(folder, number) for number in count(1)))
    return [*pages, *filter(_has_mark, [Path(folder, SEARCH_FILE)])]


def _check_replaceable(path: Path) -> None:
    """A command goes by its own rule. A program in Python replaces only another viewer."""
    check_replaceable(path)
    if not in_command() and path.exists() and not _has_mark(path):
        raise InputError(f"the viewer would replace your own {path}; choose another folder")


def _has_mark(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _MARK.encode() in file.read(500)


def _open(path: Path, stack: ExitStack) -> TextIO:
    """The file appears when the stack is closed."""
    _check_replaceable(path)
    temporary = stack.enter_context(atomic_write(path))
    return stack.enter_context(temporary.open("w", encoding="utf-8", newline="\n"))


def _page_path(folder: StrPath, number: int) -> Path:
    return Path(folder, "index.html" if number == 1 else f"index-{number}.html")


def _asset(name: str) -> str:
    return (resources.files(__package__) / "page" / name).read_text(encoding="utf-8")


def _script() -> str:
    parts = "overlay", "records", "search", "panels", "timeline", "viewer"
    return "\n".join(_asset(f"{part}.js") for part in parts)


def _json(value: Any) -> str:
    """Without a `<`, no name can end an element. The script only ever shows names as text."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def _data(kind: str, value: Any) -> str:
    return f'<script type="application/json" class="{kind}">{_json(value)}</script>'


def _reduced(pixels: np.ndarray, side: int) -> np.ndarray:
    height, width = pixels.shape[:2]
    scale = min(side / max(width, height), 1)
    return resize(pixels, max(round(width * scale), 1), max(round(height * scale), 1))


def _embed(pixels: np.ndarray) -> str:
    return data_url(to_jpeg(Image.fromarray(pixels), quality=75, optimize=True))
