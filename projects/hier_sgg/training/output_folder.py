"""A run's output folder: one run at a time, and none overwrites another's files."""

import fcntl
import json
import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml

from hier_sgg.checkpoint.model_file import FINAL_MODEL
from hier_sgg.errors import InputError
from hier_sgg.files import atomic_write, new_previous_folder

from .checkpointer import BEST_MODEL, NUMBERED, POINTER

logger = logging.getLogger(__name__)

CONFIG, METRICS, _LOCK = "config.yaml", "metrics.json", ".in_use"
TEST_FILES = ("inference",)
RESULT_FILES = (*TEST_FILES, FINAL_MODEL, CONFIG)  # A resumed run writes these anew.
RUN_FILES = (
    *(POINTER, NUMBERED, "model_final.pth", BEST_MODEL),
    *(METRICS, "log.txt*", "events.out.tfevents.*", *RESULT_FILES),
)


class Claim(ExitStack):
    """Keeps other processes' runs out of `folder` until the block, or this process, ends."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self._file = folder, self.enter_context((folder / _LOCK).open("a"))
        try:
            # Unlike `flock`, this is not inherited by loader workers, which outlive a killed run.
            fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            self.close()
            raise InputError(f"another run is using {folder}; give another OUTPUT_DIR") from None
        except OSError as error:  # Some cluster file systems have no locks.
            logger.warning(f"A second run cannot be kept out of {folder}: {error}")
            return
        for pattern in (".partial-*.pth", ".partial-*.safetensors"):  # From a killed save.
            for path in folder.glob(pattern):
                path.unlink()

    def check(self) -> None:
        """A run that went on without its folder would forget its best weights."""
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(self._file.fileno()), (self.folder / _LOCK).stat()):
                return
        raise InputError(f"{self.folder} was moved or deleted; --resume where it is now")


def set_aside(folder: Path, patterns: tuple[str, ...]) -> dict[Path, Path]:
    """Move an earlier run's files into `folder/previous/N`. Returns each one's new place."""
    if not (paths := [path for pattern in patterns for path in folder.glob(pattern)]):
        return {}
    target = new_previous_folder(folder)
    moved = {folder.resolve() / path.name: path.rename(target / path.name) for path in paths}
    logger.info(f"The earlier results are now in {target}")
    return moved


def saved_settings(folder: Path) -> dict[str, Any]:
    """The SEED and the WEIGHTS that the run in `folder` started with, or {} without a run."""
    try:
        saved = yaml.safe_load((folder / CONFIG).read_bytes())
        return {"SEED": int(saved["SEED"]), "WEIGHTS": str(saved["MODEL"]["WEIGHTS"])}
    except (FileNotFoundError, KeyError):
        return {}
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise InputError(f"{folder / CONFIG} is not a config of plain values: {error}") from None


def rewind_metrics(folder: Path, iteration: int) -> None:
    """Drop the lines of `metrics.json` that are cut off, or that are about to be written again."""
    if not (path := folder / METRICS).exists():
        return
    kept = []
    for line in path.read_bytes().splitlines():
        with suppress(ValueError):
            if json.loads(line)["iteration"] < iteration:
                kept.append(line + b"\n")
    with atomic_write(path) as temporary:
        temporary.write_bytes(b"".join(kept))


@contextmanager
def log_to(folder: Path) -> Iterator[None]:
    handler = logging.FileHandler(folder / "log.txt", encoding="utf-8")
    handler.setFormatter(logging.Formatter("[%(asctime)s] %(message)s"))
    handler.handleError = lambda record: None  # type: ignore[method-assign]  # On a full disk.
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
        with suppress(OSError):
            handler.close()
