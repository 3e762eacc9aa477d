"""Writing a data set as JSON Lines or COCO-style."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from hier_sgg.errors import InputError
from hier_sgg.files import StrPath, atomic_write
from hier_sgg.structures import SceneGraph, write_jsonl
from hier_sgg.structures.jsonl import VOCABULARY_FILE, ImageRecord, to_json

from .dataset import Dataset
from .fit import graph_misfit
from .images import UnreadableImage, image_size
from .readers import coco


def write_dataset(dataset: Dataset, path: StrPath) -> None:
    """Write JSON Lines to a `.jsonl` path, or COCO-style to a `.json` path."""
    path = Path(path)
    if path.suffix.lower() not in (".jsonl", ".json"):
        raise InputError(f"{path}: name it .jsonl for JSON Lines, or .json for COCO-style")
    if path.name.lower().endswith(VOCABULARY_FILE):
        raise InputError(f"{path}: that name is kept for lists of classes; choose another")
    if dataset.was_read_from(path):
        raise InputError(f"{path} is one of the files being read; write somewhere else")
    if path.suffix.lower() == ".json":
        _write_coco(dataset, path)
    else:
        write_jsonl(path, dataset, dataset.vocabulary)


def _write_coco(dataset: Dataset, path: Path) -> None:
    """Every id counts from 1, because other programs take 0 for the background."""
    sections: dict[str, Iterable[Any]] = {
        "images": _images(dataset),
        "annotations": _objects(dataset),
        "categories": map(coco.Category, count(1), dataset.vocabulary.objects),
        "rel_annotations": _relations(dataset),
        "rel_categories": map(coco.Category, count(1), dataset.vocabulary.predicates),
    }
    with atomic_write(path) as temporary, temporary.open("wb") as file:
        file.write(b'{"info": {}')  # pycocotools copies it into its results.
        for name, items in sections.items():
            file.write(f',\n"{name}": ['.encode())
            for position, item in enumerate(items):
                file.write((b",\n" if position else b"\n") + _ascii(msgspec.json.encode(item)))
            file.write(b"\n]")
        file.write(b"}\n")


def _ascii(text: bytes) -> bytes:
    """pycocotools opens files in the locale's encoding, so other characters are escaped."""
    return text if text.isascii() else json.dumps(json.loads(text)).encode()


def _images(dataset: Dataset) -> Iterator[coco.Image]:
    """COCO has sizes, so those that the annotations lack come from the image files."""
    for index, graph in enumerate(dataset):
        size = graph.width, graph.height
        if None in size:
            with suppress(UnreadableImage):
                true = image_size(dataset.image_path(index))
                size = size if graph_misfit(graph, true) else true
        yield coco.Image(
            index + 1, graph.file_name, *size, graph.frame, graph.trimmed, graph.extras
        )


def _records(dataset: Dataset) -> Iterator[tuple[int, SceneGraph, ImageRecord]]:
    """Each image's id and graph, and its numbers as JSON Lines has them: short, yet exact."""
    for image, graph in enumerate(dataset, 1):
        yield image, graph, msgspec.json.decode(to_json(graph), type=ImageRecord)


def _row(columns: dict[str, np.ndarray], row: int) -> dict[str, Any]:
    return {name: column[row] for name, column in columns.items() if column[row] is not None}


def _objects(dataset: Dataset) -> Iterator[dict[str, Any]]:
    ids, classes = count(1), dataset.vocabulary.object_index
    for image, graph, record in _records(dataset):
        for row, item in enumerate(record.objects):
            x1, y1, x2, y2 = item.box
            width, height = float(f"{x2 - x1:.12g}"), float(f"{y2 - y1:.12g}")
            annotation = {
                "id": next(ids),
                "image_id": image,
                "category_id": classes[item.label] + 1 if item.label else None,
                "bbox": (x1, y1, width, height),
                "area": float(f"{width * height:.7g}"),
                "iscrowd": 0,
            }
            if item.score != 1:
                annotation["score"] = item.score
            if graph.object_columns:
                columns = _row(graph.object_columns, row)
                further = {"segmentation": columns.pop("mask", None), "columns": columns}
                annotation |= {key: value for key, value in further.items() if value}
            yield annotation


def _relations(dataset: Dataset) -> Iterator[coco.Relation]:
    ids, first, predicates = count(1), 1, dataset.vocabulary.predicate_index
    for image, graph, record in _records(dataset):
        for row, item in enumerate(record.relations):
            yield coco.Relation(
                id=next(ids),
                image_id=image,
                subject_id=first + item.subject,
                object_id=first + item.object,
                predicate_id=None if item.level else predicates[item.predicate] + 1,
                score=item.score,
                parent=item.parent,
                parent_score=item.parent_score,
                columns=_row(graph.relation_columns, row) or None,
            )
        first += len(record.objects)
