"""The viewer: a page that holds its graphs, photos, style and script, and loads nothing else."""

import base64
import hashlib
import json
from contextlib import ExitStack, closing
from importlib import resources
from itertools import count, takewhile
from pathlib import Path
from string import Template
from typing import Any, TextIO

from hier_sgg.annotations import Dataset
from hier_sgg.annotations.images import Photo
from hier_sgg.errors import InputError
from hier_sgg.files import StrPath, atomic_write
from hier_sgg.hierarchy import Hierarchy
from hier_sgg.structures import SceneGraph

from .colors import OBJECT_COLORS, Palette
from .overlay import resize
from .picture import data_url
from .viewer_records import Records

PAGE_IMAGES = 1000  # About 90 MB.
PHOTO_SIDE, THUMBNAIL_SIDE = 800, 160  # The longer side.
_MARK = b'<meta name="generator" content="hier_sgg">'


class Viewer(closing["Viewer"]):
    """Writes `folder/index.html` as images are added, and keeps none of them in memory.

    After `PAGE_IMAGES` images it goes on in `index-2.html`. A page appears when it is full or the
    viewer is closed, so a `with` block that is interrupted still leaves a page of what was added.

    Args:
        hierarchy, palette: as in `draw_scene_graph`.
        truth: ground truth, to show beside the graphs of the same name and frame.
        predicted: False if the graphs are themselves ground truth.
    """

    def __init__(
        self,
        folder: StrPath,
        hierarchy: Hierarchy | None = None,
        *,
        palette: Palette | None = None,
        truth: Dataset | None = None,
        predicted: bool = True,
    ) -> None:
        super().__init__(self)
        check_viewer_folder(folder)
        self.path, self._count = _page_path(folder, 1), 0
        self._records = Records(hierarchy, palette or Palette(hierarchy), truth, predicted)
        self._page, self._number = ExitStack(), 0
        self._file: TextIO | None = None

    def add(self, graph: SceneGraph, photo: Photo | None = None) -> None:
        record = self._records.describe(graph, photo)
        picture = ""
        if photo is not None:
            picture = _embed(photo, PHOTO_SIDE)
            record["thumbnail"] = _embed(photo, THUMBNAIL_SIDE)
        if self._file is None or self._count % PAGE_IMAGES == 0:
            self._end_page(more=True)
            self._file = self._begin_page()
        # A photo stays text, outside the parsed record, until it is the one that is shown.
        self._file.write(f'{_data("record", record)}<script type="text/plain">{picture}</script>\n')
        self._count += 1

    def close(self) -> None:
        if self._file is not None:
            self._end_page(more=False)
            for stale in viewer_pages(self.path.parent)[self._number :]:
                stale.unlink()

    def _begin_page(self) -> TextIO:
        self._number += 1
        path = _page_path(self.path.parent, self._number)
        _refuse_foreign(path)
        temporary = self._page.enter_context(atomic_write(path))
        file = self._page.enter_context(temporary.open("w", encoding="utf-8", newline="\n"))
        digest = base64.b64encode(hashlib.sha256(_script().encode()).digest()).decode()
        head = Template(_asset("viewer.html"))
        file.write(head.substitute(style=_asset("viewer.css"), script_hash=digest))
        return file

    def _end_page(self, more: bool) -> None:
        if self._file is None:
            return
        page = {
            "first": (self._number - 1) * PAGE_IMAGES + 1,
            "previous": self._number > 1 and _page_path("", self._number - 1).name,
            "next": more and _page_path("", self._number + 1).name,
            "objectColors": OBJECT_COLORS,
        }
        file, self._file = self._file, None
        with self._page:
            file.write(f"{_data('page', page)}\n<script>{_script()}</script>\n</html>\n")


def viewer_pages(folder: StrPath) -> list[Path]:
    """The pages that a viewer left in the folder, in order."""
    return list(takewhile(_is_ours, (_page_path(folder, number) for number in count(1))))


def check_viewer_folder(folder: StrPath) -> None:
    """Raise if the viewer would replace a page of the user's own."""
    _refuse_foreign(_page_path(folder, 1))


def _refuse_foreign(path: Path) -> None:
    if path.exists() and not _is_ours(path):
        raise InputError(f"the viewer would replace your own {path}; choose another --output")


def _is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _MARK in file.read(500)


def _page_path(folder: StrPath, number: int) -> Path:
    return Path(folder, "index.html" if number == 1 else f"index-{number}.html")


def _asset(name: str) -> str:
    return (resources.files(__package__) / "page" / name).read_text(encoding="utf-8")


def _script() -> str:
    return "\n".join(map(_asset, ("overlay.js", "viewer.js")))


def _data(kind: str, value: Any) -> str:
    """Without a `<`, no name can end the element. The script only ever shows names as text."""
    text = json.dumps(value, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    return f'<script type="application/json" class="{kind}">{text}</script>'


def _embed(photo: Photo, side: int) -> str:
    height, width = photo.pixels.shape[:2]
    scale = min(side / max(width, height), 1)
    small = resize(photo.pixels, max(round(width * scale), 1), max(round(height * scale), 1))
    return data_url(small, quality=75, optimize=True)
