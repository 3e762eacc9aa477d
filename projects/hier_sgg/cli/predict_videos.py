"""What `hier-sgg predict` writes of videos alone: their events, and the videos drawn over."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

from hier_sgg.files import Extent, Lines, check_replaceable, is_own
from hier_sgg.graphs import Event, EventFinder
from hier_sgg.graphs.events import in_order
from hier_sgg.hierarchy import Hierarchy
from hier_sgg.structures import SceneGraph
from hier_sgg.visualization import picture_path
from hier_sgg.visualization.film import FILM_SUFFIX, FilmOfVideo


class Events(closing["Events"]):
    """Writes each event as soon as it is over, and the rest on closing.

    Attributes:
        of_only_input: all the events, as long as every graph was of one video; else None.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(self)
        self.path, self._finder = path, EventFinder()
        self.of_only_input: list[Event] | None = None
        self._lines: Lines | None = None
        self._file_name: str | None = None

    def resume(self, keep: Extent | None) -> None:
        """Go on after the events of the inputs that an earlier run finished, if they had any."""
        self._file_name = ""  # So no video of this run is the only input.
        if keep is not None:
            check_replaceable(self.path)
            self._lines = Lines(self.path, keep)
        elif is_own(self.path):
            self.path.unlink()

    def add(self, graph: SceneGraph) -> None:
        has_time = "time" in graph.extras and graph.frame is not None
        if graph.file_name != self._file_name:
            self.of_only_input = [] if has_time and self._file_name is None else None
            self._file_name = graph.file_name
        if has_time and self._lines is None:
            self._lines = Lines(self.path)
        self._write(self._finder.add(graph) if has_time else self._finder.finish())

    def finish(self) -> None:
        """End the events that are going on."""
        self._write(self._finder.finish())

    def close(self) -> None:
        if self._lines is not None:
            with self._lines:
                self.finish()

    @property
    def extent(self) -> Extent | None:
        """None as long as there is no file."""
        return self._lines.extent if self._lines else None

    def _write(self, events: list[Event]) -> None:
        for event in in_order(events):
            assert self._lines is not None
            self._lines.add(event.to_json().encode())
        if self.of_only_input is not None:
            self.of_only_input += events


class Films(closing["Films"]):
    """Draws each video's graphs over it, into `file` if there is one, and else below `folder`."""

    def __init__(self, folder: Path, file: Path | None, hierarchy: Hierarchy | None) -> None:
        super().__init__(self)
        self._folder, self._file, self._hierarchy = folder, file, hierarchy
        self._film: FilmOfVideo | None = None
        self.paths: list[Path] = []

    def add(self, graph: SceneGraph, video: Path) -> None:
        """`video` is the file that the graph's frame was read from, the same until `finish`."""
        if self._film is None:
            own = picture_path(replace(graph, frame=None), self._folder, FILM_SUFFIX)
            self.paths.append(self._file or own)
            self._film = FilmOfVideo(video, self.paths[-1], self._hierarchy)
        self._film.add(graph)

    def finish(self) -> None:
        """Draw the rest of the current video. `close` only keeps what is drawn."""
        if self._film is not None:
            self._film.finish()
            self._film = None

    def close(self) -> None:
        if self._film is not None:
            self._film.close()
