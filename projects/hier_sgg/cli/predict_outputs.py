"""The folder that `hier-sgg predict` fills, one graph at a time."""

import logging
import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import numpy as np

from hier_sgg.annotations.images import Photo
from hier_sgg.files import atomic_write, new_previous_folder
from hier_sgg.hierarchy import Hierarchy
from hier_sgg.metrics.runs import PREDICTIONS_FILE
from hier_sgg.structures import SceneGraph, write_jsonl
from hier_sgg.structures.jsonl import to_json, vocabulary_files
from hier_sgg.visualization import Viewer, picture_path, save_picture, viewer_pages
from hier_sgg.visualization.picture import PICTURE_SUFFIX, PICTURES

logger = logging.getLogger(__name__)

FEATURES = "features"
_FEATURES_SUFFIX = ".features.npz"


class Outputs(ExitStack):
    """Each line is in the file as soon as it is written, and stays there however the run ends.

    The folder is not touched before the first graph. Then an earlier run's files move to
    `previous/1`, `previous/2` and so on.
    """

    def __init__(self, folder: Path, hierarchy: Hierarchy, *, draw: bool) -> None:
        super().__init__()
        self.folder, self.count, self._hierarchy = folder, 0, hierarchy
        self._lines: BinaryIO | None = None
        self.viewer = self.enter_context(Viewer(folder, hierarchy)) if draw else None

    def write(self, graph: SceneGraph) -> None:
        """The graph's line, and its features if it has any."""
        if self._lines is None:
            _set_aside(self.folder)
            write_jsonl(self.folder / PREDICTIONS_FILE, [graph], graph.vocabulary)
            self._lines = self.enter_context(
                (self.folder / PREDICTIONS_FILE).open("ab", buffering=0)
            )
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
                graph, photo, self.folder / PICTURES, hierarchy=self._hierarchy, min_score=0
            )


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


def _set_aside(folder: Path) -> None:
    """Move what earlier runs wrote, and none of the user's own files."""
    predictions = folder / PREDICTIONS_FILE
    used = predictions.is_file()
    files = [
        *(folder / PICTURES).rglob(f"*{PICTURE_SUFFIX}"),
        *(folder / FEATURES).rglob(f"*{_FEATURES_SUFFIX}"),
        *viewer_pages(folder),
        *([predictions] if used else []),
    ]
    if not files:
        return
    target = new_previous_folder(folder)
    for file in vocabulary_files(predictions):  # Other files in the folder may go by it too.
        if file.exists():
            shutil.copy(file, target)
    for file in files:
        moved = target / file.relative_to(folder)
        moved.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(file, moved)
    if used:
        predictions.touch()  # A vocabulary is replaced only along with the file that it describes.
    logger.info("The earlier results in %s are now in %s", folder, target)
