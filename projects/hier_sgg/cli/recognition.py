"""Knowing a command's results by their content, where they have no record.

Version 0.1.0 kept no records, and a copy may have lost the hidden folder that holds them. Each
function is a `recognise` for `writing_as`, or makes one.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from hier_sgg.errors import InputError
from hier_sgg.metrics.runs import PREDICTIONS_FILE, RESULTS_FILE
from hier_sgg.structures.jsonl import VOCABULARY_FILE, read_records, vocabulary_of

_REPORT_HEADINGS = (b"<h2>Where misses come from", b"<h2>Rules</h2>")


def predict_results(folder: Path) -> Callable[[Path], bool]:
    """The files beside predictions that name parents, unless a training run's test saved those."""
    from hier_sgg.visualization import viewer_pages
    from hier_sgg.visualization.picture import PICTURE_SUFFIX

    from .predict_journal import JOURNAL
    from .predict_outputs import FEATURES_SUFFIX

    own_names = (
        JOURNAL,
        PREDICTIONS_FILE,
        f"{PREDICTIONS_FILE}.{VOCABULARY_FILE}",
        PICTURE_SUFFIX,
        FEATURES_SUFFIX,
    )

    @cache
    def has_predictions() -> bool:
        with suppress(InputError, OSError):
            if vocabulary_of(folder / PREDICTIONS_FILE) and not (folder / RESULTS_FILE).exists():
                records = read_records(folder / PREDICTIONS_FILE)
                return any(x.parent and x.score != 1 for _, r in records for x in r.relations)
        return False

    pages = cache(lambda: set(viewer_pages(folder)))

    def recognise(path: Path) -> bool:
        return (path.name.endswith(own_names) or path in pages()) and has_predictions()

    return recognise


def visualize_results(folder: Path) -> Callable[[Path], bool]:
    """A viewer and its pictures. That of `predict` keeps its pictures in a folder of their own."""
    from hier_sgg.visualization import viewer_pages
    from hier_sgg.visualization.picture import PICTURE_SUFFIX, PICTURES

    pages = [] if (folder / PICTURES).is_dir() else viewer_pages(folder)
    return lambda path: path in pages or (bool(pages) and path.name.endswith(PICTURE_SUFFIX))


def is_report(path: Path) -> bool:
    page = path.read_bytes()
    return all(heading in page for heading in _REPORT_HEADINGS)


def is_exported_model(path: Path) -> bool:
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load_from_string(path.read_bytes())
    except DecodeError:
        return False
    keys = {entry.key for entry in model.metadata_props}
    return model.producer_name == "pytorch" and keys == {"objects", "predicates", "parents"}
