"""The folder that `hier-sgg predict` fills, one graph at a time."""

import re
import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import numpy as np

from hier_sgg.annotations.images import Photo
from hier_sgg.files import (
    FolderLock,
    atomic_write,
    check_replaceable,
    is_own,
    record_growing,
    set_aside,
)
from hier_sgg.hierarchy import Hierarchy
from hier_sgg.metrics.runs import PREDICTIONS_FILE
from hier_sgg.structures import SceneGraph, write_jsonl
from hier_sgg.structures.jsonl import to_json, vocabulary_files
from hier_sgg.visualization import Viewer, picture_path, save_picture
from hier_sgg.visualization.picture import PICTURE_SUFFIX, PICTURES

FEATURES = "features"
_FEATURES_SUFFIX = ".features.npz"
_PAGE = re.compile(r"index(-\d+)?\.html|index-search\.js")


class Outputs(ExitStack):
    """Each line is in the file as soon as it is written, and stays there however the run ends.

    Other runs are kept out of the folder. An earlier run's files stay until the first graph comes,
    and then move to `previous/1`, `previous/2` and so on. Use it inside `writing_as`.
    """

    def __init__(self, folder: Path, *, draw: bool, features: bool) -> None:
        super().__init__()
        self.folder, self.count, self._draws, self._saves_features = folder, 0, draw, features
        self.hierarchy: Hierarchy | None = None
        self.viewer: Viewer | None = None
        self._lines: BinaryIO | None = None
        check_replaceable(*self._earlier_files())
        self.enter_context(FolderLock(folder))

    def write(self, graph: SceneGraph) -> None:
        """The graph's line, and its features if it has any."""
        if self._lines is None:
            self._begin(graph)
        else:
            _append(self._lines, to_json(graph) + b"\n")
        self.count += 1
        features = {name: getattr(graph, name) for name in ("object_features", "relation_features")}
        if features := {name: rows for name, rows in features.items() if rows is not None}:
            path = picture_path(graph, self.folder / FEATURES, _FEATURES_SUFFIX)
            with atomic_write(path) as temporary:
                np.savez(temporary, **features)

    def draw(self, graph: SceneGraph, photo: Photo | None) -> None:
        if self.viewer is not None:
            self.viewer.add(graph, photo)
            save_picture(
                graph, photo, self.folder / PICTURES, hierarchy=self.hierarchy, min_score=0
            )

    def _begin(self, graph: SceneGraph) -> None:
        predictions = self.folder / PREDICTIONS_FILE
        shared_vocabulary = vocabulary_files(predictions)[1]
        if (
            previous := set_aside(self.folder, self._earlier_files())
        ) and shared_vocabulary.exists():
            shutil.copy(shared_vocabulary, previous)  # Other files here may go by it too.
        write_jsonl(predictions, [graph], graph.vocabulary)
        record_growing(predictions)
        self._lines = self.enter_context(predictions.open("ab", buffering=0))
        if self._draws:
            self.viewer = self.enter_context(Viewer(self.folder, self.hierarchy))

    def _earlier_files(self) -> list[Path]:
        """Whatever has a name that this run may write, and the rest of what `predict` wrote."""
        predictions = self.folder / PREDICTIONS_FILE
        pages = [path for path in self.folder.glob("index*") if _PAGE.fullmatch(path.name)]
        drawn = [*pages, *(self.folder / PICTURES).rglob(f"*{PICTURE_SUFFIX}")]
        features = (self.folder / FEATURES).rglob(f"*{_FEATURES_SUFFIX}")
        return [
            predictions,
            vocabulary_files(predictions)[0],
            *(path for path in drawn if self._draws or is_own(path)),
            *(path for path in features if self._saves_features or is_own(path)),
        ]


def _append(file: BinaryIO, line: bytes) -> None:
    """All of the line or none of it, so that a full disk leaves a file that can be read."""
    end = file.tell()
    try:
        while line:
            line = line[file.write(line) :]
    except OSError as error:
        file.truncate(end)
        error.filename = file.name
        raise
