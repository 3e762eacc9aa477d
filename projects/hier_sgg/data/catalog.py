"""Between our data sets and Detectron2's `DatasetCatalog`, in both directions.

A catalog record is Detectron2's standard dict, with "relations": a list of [subject position,
object position, predicate index]. The metadata has `thing_classes` and `predicate_classes`.
Our own records also carry the names, so that a model with another class order reads them rightly.
"""

import os
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.structures import BoxMode

from hier_sgg.annotations import STANDARD_NAMES, Dataset, open_dataset
from hier_sgg.annotations.scenes import SCENE_SETS
from hier_sgg.errors import InputError, did_you_mean
from hier_sgg.files import StrPath
from hier_sgg.structures import SceneGraph, Vocabulary


class Records(Sequence[dict[str, Any]]):
    """A data set as catalog records, each made when it is asked for."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: Any) -> Any:
        index = range(len(self))[index]
        if isinstance(index, range):
            return [self[i] for i in index]
        graph = self.dataset[index]
        objects = zip(graph.boxes.tolist(), graph.labels.tolist(), graph.label_names, strict=True)
        size = {"width": graph.width, "height": graph.height} if graph.width else {}
        return {
            "file_name": str(self.dataset.image_path(index)),
            "image_id": index,
            "index": index,
            **size,
            "annotations": [
                {"bbox": box, "bbox_mode": BoxMode.XYXY_ABS, "category_id": label, "name": name}
                for box, label, name in objects
            ],
            "relations": np.column_stack([graph.pairs, graph.predicates]).tolist(),
            "predicate_names": graph.predicate_names,
        }


def record_to_graph(record: dict[str, Any], vocabulary: Vocabulary) -> SceneGraph:
    """A catalog record's graph without its crowd boxes. Its indices are checked.

    Args:
        vocabulary: what the indices mean, unless the record has names.
    """
    objects = record.get("annotations", [])
    labels = [item["category_id"] for item in objects]
    rows = np.array(record.get("relations", []), np.int64).reshape(-1, 3)
    if "predicate_names" in record:
        names = [item["name"] for item in objects], record["predicate_names"]
        vocabulary = Vocabulary(*(tuple(dict.fromkeys(kind)) for kind in names))
        labels = [vocabulary.object_index[name] for name in names[0]]
        rows[:, 2] = [vocabulary.predicate_index[name] for name in names[1]]
    checks: list[tuple[str, Any, int]] = [
        ("category_id", labels, len(vocabulary.objects)),
        ("relation end", rows[:, :2].ravel(), len(objects)),
        ("predicate index", rows[:, 2], len(vocabulary.predicates)),
    ]
    for what, indices, count in checks:
        if bad := [int(index) for index in indices if not 0 <= index < count]:
            raise InputError(f"{record['file_name']}: {what} {bad[0]} is not in 0 to {count - 1}")
    boxes = [BoxMode.convert(x["bbox"], x["bbox_mode"], BoxMode.XYXY_ABS) for x in objects]
    size = {key: record.get(key) for key in ("width", "height")}
    graph = SceneGraph.build(vocabulary, str(record["file_name"]), boxes, labels, rows, **size)
    return graph.select_objects(np.array([not item.get("iscrowd") for item in objects], bool))


def register_dataset(name: str, source: StrPath, images: StrPath | None = None) -> None:
    """Give a name in the catalogs to whatever `open_dataset` reads. Nothing is read yet."""
    DatasetCatalog.register(name, partial(_open_records, name, source, images))
    MetadataCatalog.get(name).set(evaluator_type="scene_graph")


def _open_records(name: str, source: StrPath, images: StrPath | None) -> Records:
    dataset = open_dataset(source, images)
    names = dataset.vocabulary
    # Past `Metadata.set`, which refuses a new value: the files may have changed since.
    vars(MetadataCatalog.get(name)).update(
        thing_classes=list(names.objects), predicate_classes=list(names.predicates)
    )
    return Records(dataset)


def register_standard_datasets() -> None:
    for name in (*STANDARD_NAMES, *SCENE_SETS):
        if name not in DatasetCatalog:
            register_dataset(name, name)


def load_dataset(name: str) -> Dataset:
    """Open a registered name, or a path, which is then registered as its own name."""
    if name not in DatasetCatalog:
        try:
            open_dataset(name)  # So that a mistyped name is refused before it is registered.
        except InputError as error:
            own = [x for x in DatasetCatalog if x not in (*STANDARD_NAMES, *SCENE_SETS)]
            if os.path.exists(name) or "Did you mean" in str(error):
                raise
            raise InputError(f"{error}{did_you_mean(name, own)}") from None
        register_dataset(name, name)
    records = DatasetCatalog.get(name)
    if isinstance(records, Records):
        return records.dataset
    metadata = MetadataCatalog.get(name)
    objects, predicates = metadata.get("thing_classes"), metadata.get("predicate_classes")
    if objects is None or predicates is None:
        raise InputError(f"the metadata of {name} needs thing_classes and predicate_classes")
    vocabulary = Vocabulary(objects, predicates)
    return Dataset.from_graphs((record_to_graph(x, vocabulary) for x in records), vocabulary)
