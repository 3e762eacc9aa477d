"""Writing scene graph JSON Lines, with the vocabulary that goes beside it."""

import logging
import os
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from hier_sgg.errors import InputError
from hier_sgg.files import StrPath, atomic_write, check_replaceable, is_own

from .jsonl import VOCABULARY_FILE, find_fault, is_jsonl, to_json, vocabulary_files, vocabulary_of
from .scene_graph import SceneGraph
from .vocabulary import Vocabulary

logger = logging.getLogger(__name__)


def _save_vocabulary(path: Path, vocabulary: Vocabulary) -> None:
    """Save the vocabulary of `path`, which is about to be written, and change no other file's."""
    own, shared = vocabulary_files(path)
    with suppress(InputError):
        if vocabulary_of(path) == vocabulary:
            return
    # Not even --force replaces the user's vocabulary: it is not the file that they named.
    is_free = not os.path.lexists(shared) or is_own(shared)
    if is_free and not own.exists() and not _has_neighbours(path):
        vocabulary.save(shared)
        return
    vocabulary.save(own)
    logger.info("The classes of %s are in %s, which applies to no other file", path, own.name)


def _has_neighbours(path: Path) -> bool:
    """Whether the folder's `vocabulary.json` would apply to another file."""
    return any(
        other.suffix.lower() in (".jsonl", ".ndjson", ".json")
        and other.name != path.name
        and not other.name.startswith(".")
        and other.is_file()
        and not vocabulary_files(other)[0].exists()
        and is_jsonl(other)
        for other in path.parent.iterdir()
    )


class JsonlWriter(ExitStack):
    """Write graphs one at a time. The file and its `vocabulary.json` appear on a clean exit.

    Where that would replace the user's vocabulary or change another file's classes,
    `NAME.jsonl.vocabulary.json` is written instead.
    """

    def __init__(self, path: StrPath, vocabulary: Vocabulary) -> None:
        super().__init__()
        self._path, self._vocabulary, self._last = Path(path), vocabulary, vocabulary
        if self._path.name == VOCABULARY_FILE or self._path.is_dir():
            raise InputError(f"cannot write {path}: name a file, such as graphs.jsonl")
        check_replaceable(path)
        temporary = self.enter_context(atomic_write(path))
        self.push(
            lambda error, *_: None if error else _save_vocabulary(self._path, self._vocabulary)
        )
        self._file = self.enter_context(temporary.open("wb"))

    def write(self, graph: SceneGraph) -> None:
        if fault := find_fault(graph):
            raise InputError(f"cannot write {graph.file_name} to {self._path}: {fault}")
        if graph.vocabulary is not self._last:
            self._vocabulary, self._last = (
                self._vocabulary.union(graph.vocabulary),
                graph.vocabulary,
            )
        self.write_line(to_json(graph))

    def write_line(self, line: bytes) -> None:
        """Write what `to_json` made of a graph with no names beyond the writer's vocabulary."""
        self._file.write(line + b"\n")


def write_jsonl(path: StrPath, graphs: Iterable[SceneGraph], vocabulary: Vocabulary) -> None:
    with JsonlWriter(path, vocabulary) as writer:
        for graph in graphs:
            writer.write(graph)
