"""What `hier-sgg predict --resume` goes by: a run's settings, and a line for each finished input.

An input's line is written after all its results. So whenever a run is killed, what follows the last
such line in the other files is of an unfinished input, and can be cut off.
"""

import argparse
import logging
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from hier_sgg.errors import InputError, some_of
from hier_sgg.files import Extent, Lines, check_replaceable
from hier_sgg.files.digests import Fingerprint, changes, digest, path_digest
from hier_sgg.graphs.events import EVENTS_FILE
from hier_sgg.metrics.runs import PREDICTIONS_FILE

from .predict_inputs import Inputs

if TYPE_CHECKING:
    from hier_sgg.inference import SceneGraphPredictor

logger = logging.getLogger(__name__)

JOURNAL = ".progress"
# These arguments change no result, or are told by the content of what they name.
_NO_SETTINGS = {"run", "output", "json", "force", "resume"}
_NO_SETTINGS |= {"inputs", "boxes", "images", "objects", "predicates"}
_AFRESH = "leave out --resume to start afresh, which keeps the earlier results in previous/"
_CHECKERS, _CHECKED_AT_ONCE = 8, 500  # A network disk answers many requests at a time.


class Entry(msgspec.Struct, array_like=True, gc=False):
    """A finished input, with the number of graphs and the files' extents when it was done.

    `failed` has a name for each of its images that gave no graph.
    """

    key: str
    digest: str
    graphs: int
    predictions: Extent
    events: Extent | None
    failed: tuple[str, ...] = ()


BEFORE_ANY = Entry("", "", 0, Extent(), None)


def fingerprint_of(args: argparse.Namespace, predictor: "SceneGraphPredictor") -> Fingerprint:
    model, words = predictor.cfg.MODEL, predictor.vocabulary
    networks = [x for x in model.DETR.values() if isinstance(x, str) and os.path.isabs(x)]
    options = {name: value for name, value in vars(args).items() if name not in _NO_SETTINGS}
    return {f"--{name.replace('_', '-')}": str(value) for name, value in options.items()} | {
        "--weights": " ".join(map(_content, [model.WEIGHTS, *networks])),
        "--detector": _content(args.detector or ""),
        "--device": model.DEVICE.partition(":")[
            0
        ],  # A CPU and a GPU round the weights differently.
        "--objects": digest([msgspec.json.encode(words.objects)]),
        "--predicates": digest([msgspec.json.encode(words.predicates)]),
        "--boxes": str(bool(args.boxes)),
        "the version of hier_sgg": version("hier_sgg"),
    }


def _content(name: str) -> str:
    """A file's or folder's digest. A name on the hub stands for itself."""
    return path_digest(Path(name)) if os.path.exists(name) else name


class EarlierRun:
    """The run that a folder's journal tells of, as far as its files bear that out.

    Attributes:
        entries: `BEFORE_ANY`, and then those of the inputs that it finished.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._path, self.entries = folder, folder / JOURNAL, [BEFORE_ANY]
        self._files = folder / PREDICTIONS_FILE, folder / EVENTS_FILE
        sizes = [path.stat().st_size if path.is_file() else -1 for path in self._files]
        decoder = msgspec.json.Decoder(Entry)
        with self._path.open("rb") as file, suppress(msgspec.DecodeError):
            self._fingerprint = msgspec.json.decode(header := file.readline(), type=Fingerprint)
            self._size = len(header)
            for line in file:
                entry = decoder.decode(line)
                # After a power cut, the journal may be ahead of the other files.
                events = entry.events.size if entry.events else -1
                if (
                    not line.endswith(b"\n")
                    or entry.predictions.size > sizes[0]
                    or events > sizes[1]
                ):
                    break
                self.entries.append(entry)
                self._size += len(line)

    @classmethod
    def find(cls, folder: Path) -> "EarlierRun | None":
        """None unless a run got as far as its first graph there."""
        if not ((path := folder / JOURNAL).is_file() and (folder / PREDICTIONS_FILE).is_file()):
            return None
        check_replaceable(path, folder / PREDICTIONS_FILE)
        with path.open("rb") as file:
            return cls(folder) if file.readline().endswith(b"}\n") else None

    def check(self, fingerprint: Fingerprint, inputs: Inputs) -> list[int | None]:
        """Refuse to go on if that would mix two runs. Returns each entry's index in the inputs."""
        if differences := changes(self._fingerprint, fingerprint):
            raise InputError(f"the run in {self._folder} differs in {differences}; {_AFRESH}")
        last = self.entries[-1]
        for path, extent in zip(self._files, (last.predictions, last.events), strict=True):
            if extent and Extent.of(path, extent.size) != extent:
                raise InputError(f"{path} has changed since it was written; {_AFRESH}")
        places = {key: index for index, key in enumerate(inputs.keys)}
        indices = [None, *(places.get(entry.key) for entry in self.entries[1:])]
        gone = [x.key for x, index in zip(self.entries, indices, strict=True) if index is None][1:]
        if gone and len(gone) == len(indices) - 1:
            cause = f"was on other inputs, such as {gone[0]}"
            raise InputError(f"the run in {self._folder} {cause}; {_AFRESH}")
        if changed := list(self._changed(inputs, indices)):
            cause = f"{some_of(changed, 3)} changed after the run in {self._folder} read it"
            raise InputError(f"{cause}; undo that, or {_AFRESH}")
        if gone:
            logger.warning("Keeping the results of inputs that are gone: %s", some_of(gone, 3))
        return indices

    def open_journal(self) -> Lines:
        return Lines(self._path, Extent.of(self._path, self._size))

    def _changed(self, inputs: Inputs, indices: list[int | None]) -> Iterator[str]:
        def among(start: int) -> list[str]:
            part = slice(start, start + _CHECKED_AT_ONCE)
            pairs = zip(self.entries[part], indices[part], strict=True)
            return [x.key for x, i in pairs if i is not None and inputs.digest(i) != x.digest]

        threads = ThreadPoolExecutor(_CHECKERS)
        try:
            for keys in threads.map(among, range(0, len(indices), _CHECKED_AT_ONCE)):
                yield from keys
        finally:
            threads.shutdown(cancel_futures=True)
