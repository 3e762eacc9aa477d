"""The folder that `hier-sgg predict` fills, one graph at a time."""

import re
import shutil
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from hier_sgg.annotations.images import Photo
from hier_sgg.files import FolderLock, atomic_write, check_replaceable, is_own, set_aside
from hier_sgg.graphs.events import EVENTS_FILE
from hier_sgg.hierarchy import Hierarchy
from hier_sgg.metrics.runs import PREDICTIONS_FILE
from hier_sgg.structures import SceneGraph, write_jsonl
from hier_sgg.structures.jsonl import to_json, vocabulary_files
from hier_sgg.visualization import Viewer, picture_path, save_picture
from hier_sgg.visualization.film import FILM_SUFFIX
from hier_sgg.visualization.picture import PICTURE_SUFFIX, PICTURES

from .predict_lines import Lines
from .predict_videos import Events, Films

FEATURES = "features"
FEATURES_SUFFIX = ".features.npz"
_PAGE = re.compile(r"index(-\d+)?\.html|index-search\.js")


class Outputs(ExitStack):
    """Each line is in the file as soon as it is written, and stays there however the run ends.

    Other runs are kept out of the folder. An earlier run's files stay until the first graph comes,
    and then move to `previous/1`, `previous/2` and so on. Use it inside `writing_as`.

    Args:
        film: the file for a video with its graphs drawn over it, or True for the usual place.
    """

    def __init__(
        self, folder: Path, *, draw: bool, features: bool, film: Path | bool = False
    ) -> None:
        super().__init__()
        self.folder, self.count, self._draws, self._saves_features = folder, 0, draw, features
        self.hierarchy: Hierarchy | None = None
        self.viewer: Viewer | None = None
        self.films: Films | None = None
        self._lines: Lines | None = None
        self._film, self._has_video = film, False
        self._film_file = film if isinstance(film, Path) else None
        check_replaceable(*self._earlier_files(), self._film_file)
        self.enter_context(FolderLock(folder))
        self.events = self.enter_context(Events(folder / EVENTS_FILE))

    def expect_video(self) -> None:
        """There will be events, so a file that is in their way is refused now."""
        self._has_video = True
        check_replaceable(self.events.path)

    def write(self, graph: SceneGraph) -> None:
        """The graph's line, and its features if it has any."""
        if self._lines is None:
            self._begin(graph)
        else:
            self._lines.add(to_json(graph))
        self.events.add(graph)
        self.count += 1
        features = {name: getattr(graph, name) for name in ("object_features", "relation_features")}
        if features := {name: rows for name, rows in features.items() if rows is not None}:
            path = picture_path(graph, self.folder / FEATURES, FEATURES_SUFFIX)
            with atomic_write(path) as temporary:
                np.savez(temporary, **features)

    def draw(self, graph: SceneGraph, photo: Photo | None, video: Path | None = None) -> None:
        """`video` is the file that `photo` is a frame of."""
        if self.viewer is not None:
            self.viewer.add(graph, photo)
            save_picture(
                graph, photo, self.folder / PICTURES, hierarchy=self.hierarchy, min_score=0
            )
        if self.films is not None:
            self.films.add(graph, video)

    def _begin(self, graph: SceneGraph) -> None:
        predictions = self.folder / PREDICTIONS_FILE
        shared_vocabulary = vocabulary_files(predictions)[1]
        if (
            previous := set_aside(self.folder, self._earlier_files())
        ) and shared_vocabulary.exists():
            shutil.copy(shared_vocabulary, previous)  # Other files here may go by it too.
        write_jsonl(predictions, [graph], graph.vocabulary)
        self._lines = self.enter_context(Lines(predictions))
        if self._film:
            films = Films(self.folder / PICTURES, self._film_file, self.hierarchy)
            self.films = self.enter_context(films)
        if self._draws:
            self.viewer = self.enter_context(Viewer(self.folder, self.hierarchy))

    def _earlier_files(self) -> list[Path]:
        """Whatever has a name that this run may write, and the rest of what `predict` wrote."""
        predictions = self.folder / PREDICTIONS_FILE
        pages = [path for path in self.folder.glob("index*") if _PAGE.fullmatch(path.name)]
        drawn = [*pages, *(self.folder / PICTURES).rglob(f"*{PICTURE_SUFFIX}")]
        features = (self.folder / FEATURES).rglob(f"*{FEATURES_SUFFIX}")
        films = (self.folder / PICTURES).rglob(f"*{FILM_SUFFIX}")
        return [
            predictions,
            vocabulary_files(predictions)[0],
            *(path for path in drawn if self._draws or is_own(path)),
            *(path for path in features if self._saves_features or is_own(path)),
            *(path for path in films if self._film or is_own(path)),
            *(path for path in [self.folder / EVENTS_FILE] if self._has_video or is_own(path)),
        ]
