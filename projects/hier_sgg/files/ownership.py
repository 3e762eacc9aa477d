"""The one rule: a command replaces or moves only the files that it wrote itself, unless forced.

Each file that a command writes gets a record, with the command's name and a digest of the content.
The records are in a hidden folder `.hier_sgg`, at the top of the command's output folder or else
beside the file. So they travel with a copied folder, an edited file no longer matches its record,
and a lost record never leads to a lost file.

The rule holds inside `writing_as`. Outside it, functions write where their caller tells them to.
"""

import argparse
import hashlib
import logging
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from hier_sgg.errors import InputError

from .locks import clear_partial_files
from .paths import StrPath, is_cached, new_previous_folder

logger = logging.getLogger(__name__)

RECORDS = ".hier_sgg"


class _Record(msgspec.Struct, omit_defaults=True):
    """`sha256` is that of the first `size` bytes. Only a `growing` file may have more.

    A record is saved before its file takes the name. It keeps that of the file that it `replaces`,
    which is still there if the process is killed in between.
    """

    command: str
    size: int
    sha256: str
    growing: bool = False
    replaces: "_Record | None" = None


@dataclass
class _Writer:
    command: str
    force: bool
    folder: Path | None
    recognise: Callable[[Path], bool] | None
    growing: set[Path] = field(default_factory=set)


_writers: list[_Writer] = []  # Threads share it. The last one applies, as when a sweep trains.


def add_force_option(parser: argparse.ArgumentParser) -> None:
    meaning = "also replace files that this command did not write, or that were changed since"
    parser.add_argument("--force", action="store_true", help=meaning)


@contextmanager
def writing_as(
    command: str,
    *outputs: StrPath | None,
    force: bool = False,
    folder: StrPath | None = None,
    recognise: Callable[[Path], bool] | None = None,
) -> Iterator[None]:
    """Apply the rule to every `atomic_write` of this process, caches apart, during the block.

    `outputs` go to `check_replaceable` at once, so that a refusal comes before the work.
    `folder` keeps the records of all that is below it, so that its subfolders hold only results.
    `recognise` says whether a file without a record is plainly one of the command's results.
    Since that may have been edited, it is never replaced, but set aside.
    """
    writer = _Writer(
        command, force, None if folder is None else Path(os.path.abspath(folder)), recognise
    )
    _writers.append(writer)
    try:
        check_replaceable(*outputs)
        yield
    finally:
        try:
            for path in writer.growing:
                with suppress(OSError):  # It then stays on record as growing.
                    _save_record(path, _describe(path, command))
        finally:
            _writers.pop()


def check_replaceable(*paths: StrPath | None) -> None:
    """Raise unless the running command may replace or move these. None stands for no file.

    A folder stands for all the files below it, but for hidden ones.
    """
    if not _writers or _writers[-1].force:
        return
    for path in _files(paths):
        if (objection := _objection(path, _writers[-1].command)) and not is_recognised(path):
            raise InputError(
                f"{path} {objection}, so it is left as it is; "
                "write somewhere else, or give --force to replace it"
            )


def in_command() -> bool:
    """Whether the rule holds: true inside `writing_as`."""
    return bool(_writers)


def is_own(path: StrPath) -> bool:
    """Whether the running command may move this file without --force."""
    path = Path(path)
    return bool(_writers) and (not _objection(path, _writers[-1].command) or is_recognised(path))


def is_recognised(path: Path) -> bool:
    """Whether the file has no record, and the running command knows it by its content."""
    recognise = _writers[-1].recognise if _writers else None
    return bool(recognise and path.is_file() and _load_record(path) is None and recognise(path))


def take_name(temporary: Path, path: Path) -> None:
    """Rename a finished file to `path`, under the rule."""
    if _writers and not is_cached(path):
        if is_recognised(path):
            set_aside(path.parent, [path])
        check_replaceable(path)
        record = _describe(temporary, _writers[-1].command)
        if earlier := _fitting_record(path):
            record.replaces = _describe(path, earlier.command) if earlier.growing else earlier
        _save_record(path, record)
    temporary.replace(path)


def record_growing(*paths: StrPath, certain: int | None = None) -> None:
    """Record files that the running command appends to, such as logs, once they exist.

    They are still its own after a kill. When `writing_as` ends, their content is recorded.
    Until then, their first `certain` bytes must stay: by default, all that they hold now.
    """
    if _writers:
        for path in _files(paths):
            record = _describe(path, _writers[-1].command, certain)
            _save_record(path, msgspec.structs.replace(record, growing=True))
            _writers[-1].growing.add(path)


def adopt(*paths: StrPath) -> None:
    """Record as the running command's those of the files that have no record.

    This is for files that are known by other signs, such as those of a run that is resumed.
    """
    if _writers:
        for path in _files(paths):
            if _load_record(path) is None:
                _save_record(path, _describe(path, _writers[-1].command))


def set_aside(folder: Path, paths: Iterable[Path], *, with_records: bool = False) -> Path | None:
    """Move files and folders below `folder` to a new `folder/previous/N`, under the rule.

    Returns that folder, or None if there was nothing to move. `with_records` makes it an output
    folder that the command can go on in.
    """
    if not (files := list(dict.fromkeys(_files(paths)))):
        return None
    check_replaceable(*files)
    target = new_previous_folder(folder)
    for file in files:
        moved = target / file.relative_to(folder)
        moved.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(file, moved)
        if (record := _record_path(file)).exists() and with_records:
            (target / RECORDS).mkdir(exist_ok=True)
            record.replace(target / RECORDS / record.name)
        record.unlink(missing_ok=True)
    emptied = {folder / part for file in files for part in file.relative_to(folder).parents[:-1]}
    for subfolder in sorted(emptied, reverse=True):
        clear_partial_files(subfolder)
        for empty in (subfolder / RECORDS, subfolder):
            with suppress(OSError):
                empty.rmdir()
    logger.info("The earlier results are now in %s", target)
    return target


def _files(paths: Iterable[StrPath | None]) -> Iterator[Path]:
    for path in (Path(path) for path in paths if path is not None):
        if path.is_dir() and not path.is_symlink():
            yield from _files(sorted(path.glob("[!.]*")))
        elif os.path.lexists(path):
            yield path


def _objection(path: Path, command: str) -> str | None:
    """Why the file is not the command's own, as the rest of a sentence."""
    record = _load_record(path)
    if record is None or not path.is_file():
        return f"is not on record as written by `hier-sgg {command}`"
    if (fitting := _fitting_record(path)) is None:
        return f"has changed since `hier-sgg {record.command}` wrote it"
    return None if fitting.command == command else f"was written by `hier-sgg {fitting.command}`"


def _fitting_record(path: Path) -> _Record | None:
    """The record of what the file holds now."""
    record = _load_record(path) if path.is_file() else None
    while record is not None:
        size = path.stat().st_size
        fits = size >= record.size if record.growing else size == record.size
        if fits and _digest(path, record.size) == record.sha256:
            return msgspec.structs.replace(record, replaces=None)
        record = record.replaces
    return None


def _describe(path: Path, command: str, size: int | None = None) -> _Record:
    size = path.stat().st_size if size is None else size
    return _Record(command, size, _digest(path, size))


def _digest(path: Path, size: int) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(min(size - file.tell(), 2**20)):
            digest.update(block)
    return digest.hexdigest()


def _record_path(path: Path) -> Path:
    """The name is hashed, so that no search for `*.jpg` or `*.json` meets a record."""
    path, folder = Path(os.path.abspath(path)), _writers[-1].folder if _writers else None
    folder = folder if folder and path.is_relative_to(folder) else path.parent
    name = os.fsencode(path.relative_to(folder).as_posix())
    return folder / RECORDS / hashlib.sha256(name).hexdigest()[:32]


def _load_record(path: Path) -> _Record | None:
    try:
        return msgspec.json.decode(_record_path(path).read_bytes(), type=_Record)
    except (OSError, msgspec.DecodeError):
        return None


def _save_record(path: Path, record: _Record) -> None:
    file = _record_path(path)
    file.parent.mkdir(exist_ok=True)
    draft = file.with_suffix(".new")  # A kill must not leave a file with half a record.
    draft.write_bytes(msgspec.json.encode(record))
    draft.replace(file)
