"""A run's output folder: which files are a run's, and how none overwrites another's."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml
from detectron2.config import CfgNode

from hier_sgg.checkpoint.model_file import FINAL_MODEL, locate
from hier_sgg.config import flatten
from hier_sgg.errors import InputError
from hier_sgg.files import adopt, atomic_write, record_growing, set_aside
from hier_sgg.metrics.runs import PREDICTIONS_FILE, RESULTS_FILE
from hier_sgg.visualization.picture import PICTURES

from .checkpointer import BEST_MODEL, NUMBERED, POINTER

CONFIG, METRICS, LOG, INFERENCE = "config.yaml", "metrics.json", "log.txt", "inference"
WRITER_FILES = (METRICS, "events.out.tfevents.*")
# A resumed run goes on with the working files, and writes the results anew.
WORKING_FILES = (POINTER, NUMBERED, "model_final.pth", BEST_MODEL, *WRITER_FILES)
TEST_FILES = tuple(
    f"{INFERENCE}/{subfolder}{name}"
    for subfolder in ("", "[0-9]*_*/")
    for name in (RESULTS_FILE, PREDICTIONS_FILE, "*vocabulary.json", PICTURES)
)
RESULT_FILES = (*TEST_FILES, FINAL_MODEL)
RUN_FILES = (*WORKING_FILES, LOG, *RESULT_FILES, CONFIG)


def files_in(folder: Path, patterns: Sequence[str]) -> list[Path]:
    return [path for pattern in patterns for path in sorted(folder.glob(pattern))]


def saved_settings(folder: Path) -> dict[str, Any]:
    """What the run in `folder` started with, under dotted keys. Empty if no run wrote a config."""
    try:
        saved = yaml.safe_load((folder / CONFIG).read_bytes())
    except FileNotFoundError:
        return {}
    except yaml.YAMLError as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{folder / CONFIG} is not a config of plain values: {cause}") from None
    settings = flatten(saved) if isinstance(saved, dict) else {}
    return settings if settings.get("MODEL.DATA.OBJECTS") and "VERSION" in settings else {}


def is_a_runs_config(path: Path) -> bool:
    return path.name == CONFIG and any(path.with_name(x).exists() for x in (POINTER, FINAL_MODEL))


def adopt_run(folder: Path, resuming: bool = False) -> None:
    """Put on record the files of a run that has none, as when it was trained from Python.

    A run is known by the config that it wrote, beside another of its files. One that goes on also
    takes its working files as they are, since a kill or a full disk may have damaged them.
    """
    if len(paths := files_in(folder, RUN_FILES)) > 1 and saved_settings(folder):
        adopt(*paths)
        if resuming:
            record_growing(*files_in(folder, (*WORKING_FILES, LOG)))


def start_run(cfg: CfgNode, start_iter: int, also: Sequence[str] = ()) -> None:
    """Move what an earlier run left to `previous/N`, and write `cfg` as this run's config.

    A config.yaml that no run wrote stays, unless it is among the patterns in `also`.
    """
    cfg, folder = cfg.clone(), Path(cfg.OUTPUT_DIR)
    folder.mkdir(parents=True, exist_ok=True)
    patterns = [*(() if start_iter else WORKING_FILES), *RESULT_FILES, *also]
    paths = files_in(folder, [*patterns, CONFIG] if saved_settings(folder) else patterns)
    weights = Path(locate(cfg.MODEL.WEIGHTS)) if cfg.MODEL.WEIGHTS else None
    is_moved = weights is not None and weights.exists() and any(map(weights.samefile, paths))
    if (target := set_aside(folder, paths)) and weights and is_moved and not start_iter:
        cfg.defrost()
        cfg.MODEL.WEIGHTS = str(target / weights.name)
    if not (folder / CONFIG).exists():
        with atomic_write(folder / CONFIG) as temporary:
            temporary.write_text(cfg.dump(), encoding="utf-8")
    rewind_metrics(folder, start_iter)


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
    handler = logging.FileHandler(folder / LOG, encoding="utf-8")
    record_growing(folder / LOG)
    handler.setFormatter(logging.Formatter("[%(asctime)s] %(message)s"))
    handler.handleError = lambda record: None  # type: ignore[method-assign]  # On a full disk.
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
        with suppress(OSError):
            handler.close()
