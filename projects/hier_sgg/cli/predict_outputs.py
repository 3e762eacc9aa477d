"""The folder that `hier-sgg predict` fills, one graph at a time."""

import logging
import re
import shutil
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import msgspec
import numpy as np

from hier_sgg.annotations.video import is_video
from hier_sgg.files import (
    Extent,
    FolderLock,
    Lines,
    atomic_write,
    check_replaceable,
    is_own,
    set_aside,
)
from hier_sgg.files.digests import Fingerprint
from hier_sgg.graphs.events import EVENTS_FILE
from hier_sgg.hierarchy import Hierarchy
from hier_sgg.metrics.runs import PREDICTIONS_FILE
from hier_sgg.structures import SceneGraph, write_jsonl
from hier_sgg.structures.jsonl import read_numbered, to_json, vocabulary_files
from hier_sgg.visualization import Viewer, picture_path
from hier_sgg.visualization.film import FILM_SUFFIX
from hier_sgg.visualization.picture import PICTURE_SUFFIX, PICTURES

from .predict_inputs import Inputs, Reading
from .predict_journal import JOURNAL, EarlierRun, Entry
from .predict_pipeline import Result
from .predict_videos import Events, Films

logger = logging.getLogger(__name__)

FEATURES = "features"
FEATURES_SUFFIX = ".features.npz"
_PAGE = re.compile(r"index(-\d+)?\.html|index-search\.js")


class Outputs(ExitStack):
    """Each line is in the file as soon as it is written, and stays there however the run ends.

    Other runs are kept out of the folder. An earlier run's files stay until the first graph comes,
    and then move to `previous/1`, `previous/2` and so on. Use it inside `writing_as`.

    Args:
        film: the file for a video with its graphs drawn over it, or True for the usual place.
        resume: go on with the earlier run, if there is one.

    Attributes:
        count, failed: the number of graphs, and the name of each image that gave none.
        last: the last graph that this run wrote.
    """

    def __init__(
        self,
        folder: Path,
        *,
        draw: bool,
        features: bool,
        film: Path | bool = False,
        resume: bool = False,
    ) -> None:
        super().__init__()
        self.folder, self._draws, self._saves_features = folder, draw, features
        self.count, self.failed = 0, list[str]()
        self.last: SceneGraph | None = None
        self.viewer: Viewer | None = None
        self.films: Films | None = None
        self._lines: Lines | None = None
        self._before_input = 0, 0  # `count` and `len(failed)` when the present input began.
        self._film, self._has_video, self._resumes = film, False, resume
        self._film_file = film if isinstance(film, Path) else None
        if not resume:
            check_replaceable(*self._earlier_files(), self._film_file)
        self.enter_context(FolderLock(folder))
        self._earlier = EarlierRun.find(folder) if resume else None
        if resume:
            check_replaceable(*([] if self._earlier else self._earlier_files()), self._film_file)
        self.events = self.enter_context(Events(folder / EVENTS_FILE))

    def expect_video(self) -> None:
        """There will be events, so a file that is in their way is refused now."""
        self._has_video = True
        check_replaceable(self.events.path)

    def start(
        self, fingerprint: Fingerprint, hierarchy: Hierarchy, inputs: Inputs, reading: Reading
    ) -> Sequence[int]:
        """Returns the indices of the inputs that are to be done."""
        self._fingerprint, self._hierarchy, self._inputs = fingerprint, hierarchy, inputs
        earlier, self._earlier = self._earlier, None
        if earlier is None:
            if self._resumes:
                logger.info("There is no run to resume in %s, so this one starts", self.folder)
            return range(len(inputs.keys))
        indices, last = earlier.check(fingerprint, inputs), earlier.entries[-1]
        self.events.resume(last.events)
        self._journal = self.enter_context(earlier.open_journal())
        self._lines = self.enter_context(Lines(self.folder / PREDICTIONS_FILE, last.predictions))
        self.count, self.failed = last.graphs, [x for one in earlier.entries for x in one.failed]
        self._before_input = self.count, len(self.failed)
        self._open_pictures()
        if self.viewer is not None:
            self._refill(self.viewer, earlier.entries, indices, reading)
        done = set(indices)
        logger.info(
            "Resuming with %s of %s inputs done", f"{len(done) - 1:,}", f"{len(inputs.keys):,}"
        )
        return [index for index in range(len(inputs.keys)) if index not in done]

    def write(self, result: Result) -> None:
        job, graph = result.job, result.graph
        if graph is None:
            self.failed.append(job.name)
        else:
            self._write_graph(graph)
            if self.viewer is not None and result.painting:
                with atomic_write(picture_path(graph, self.folder / PICTURES)) as temporary:
                    temporary.write_bytes(result.painting.jpeg)
                self.viewer.add(graph, result.painting.preview)
            if self.films and result.had_photo and is_video(path := self._inputs.path(job.index)):
                self.films.add(graph, path)
        if job.digest is not None:
            self._end_input(self._inputs.keys[job.index], job.digest)

    def _write_graph(self, graph: SceneGraph) -> None:
        """Its line, its events, and its features if it has any."""
        self._lines = self._lines or self._begin(graph)
        self._lines.add(to_json(graph))
        self.events.add(graph)
        self.count, self.last = self.count + 1, graph
        features = {name: getattr(graph, name) for name in ("object_features", "relation_features")}
        if features := {name: rows for name, rows in features.items() if rows is not None}:
            path = picture_path(graph, self.folder / FEATURES, FEATURES_SUFFIX)
            with atomic_write(path) as temporary:
                np.savez(temporary, **features)

    def _end_input(self, key: str, digest: str) -> None:
        """One that gave no graph stays out of the journal, so a resumed run tries it again."""
        self.events.finish()
        if self.films:
            self.films.finish()
        (graphs, failures), self._before_input = self._before_input, (self.count, len(self.failed))
        if self._lines and self.count > graphs:
            extents, failed = (
                (self._lines.extent, self.events.extent),
                tuple(self.failed[failures:]),
            )
            self._journal.add(msgspec.json.encode(Entry(key, digest, self.count, *extents, failed)))

    def _begin(self, graph: SceneGraph) -> Lines:
        """The old journal goes first and the new one comes last, so none tells of other files."""
        predictions = self.folder / PREDICTIONS_FILE
        shared_vocabulary = vocabulary_files(predictions)[1]
        previous = set_aside(self.folder, self._earlier_files(), with_records=True)
        if previous and shared_vocabulary.exists():
            shutil.copy(shared_vocabulary, previous)  # Other files here may go by it too.
        write_jsonl(predictions, [], graph.vocabulary)
        lines = self.enter_context(Lines(predictions, Extent()))
        self._journal = self.enter_context(Lines(self.folder / JOURNAL))
        self._journal.add(msgspec.json.encode(self._fingerprint))
        self._open_pictures()
        return lines

    def _open_pictures(self) -> None:
        if self._film:
            films = Films(self.folder / PICTURES, self._film_file, self._hierarchy)
            self.films = self.enter_context(films)
        if self._draws:
            self.viewer = self.enter_context(Viewer(self.folder, self._hierarchy))

    def _refill(
        self, viewer: Viewer, entries: list[Entry], indices: list[int | None], reading: Reading
    ) -> None:
        """The viewer's last page is lost in a kill. Its graphs and photos are read again."""
        shown = viewer.resume(self.count)
        first = bisect_right(entries, shown, key=lambda entry: entry.graphs)
        start = entries[first - 1].predictions.size
        lines = read_numbered(self.folder / PREDICTIONS_FILE, start=start)
        for (before, entry), index in zip(
            pairwise(entries[first - 1 :]), indices[first:], strict=True
        ):
            jobs = iter(()) if index is None else self._inputs.jobs(index, reading)
            for number, (_, graph) in zip(range(before.graphs, entry.graphs), lines, strict=False):
                photo = next((job.photo for job in jobs if job.frame == graph.frame), None)
                if number >= shown:
                    viewer.add(graph, photo)

    def _earlier_files(self) -> list[Path]:
        """Whatever has a name that this run may write, and the rest of what `predict` wrote."""
        predictions = self.folder / PREDICTIONS_FILE
        pages = [path for path in self.folder.glob("index*") if _PAGE.fullmatch(path.name)]
        drawn = [*pages, *(self.folder / PICTURES).rglob(f"*{PICTURE_SUFFIX}")]
        features = (self.folder / FEATURES).rglob(f"*{FEATURES_SUFFIX}")
        films = (self.folder / PICTURES).rglob(f"*{FILM_SUFFIX}")
        return [
            self.folder / JOURNAL,
            predictions,
            vocabulary_files(predictions)[0],
            *(path for path in drawn if self._draws or is_own(path)),
            *(path for path in features if self._saves_features or is_own(path)),
            *(path for path in films if self._film or is_own(path)),
            *(path for path in [self.folder / EVENTS_FILE] if self._has_video or is_own(path)),
        ]
