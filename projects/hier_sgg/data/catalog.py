"""Between our data sets and Detectron2's `DatasetCatalog`, in both directions.

A catalog record is Detectron2's standard dict, with "relations": a list of [subject position,
object position, predicate index]. The metadata has `thing_classes` and `predicate_classes`.
Our own records also carry the names, so that a model with another class order reads them rightly,
and under "vocabulary" all the names that their own data set could have used.
A record of a video has the number of its "frame".
"""

import os
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.structures import BoxMode

from hier_sgg.annotations import STANDARD_NAMES, Dataset, open_dataset
from hier_sgg.annotations.scenes import SCENE_SETS
from hier_sgg.errors import InputError, did_you_mean
from hier_sgg.files import StrPath
from hier_sgg.structures import SceneGraph, Vocabulary


class Records(Sequence[dict[str, Any]], torch.utils.data.Dataset):
    """A data set as catalog records, each made when it is asked for.

    Detectron2's loaders read a torch data set in place, where they would copy a list.
    """

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: Any) -> Any:
        index = range(len(self))[index]
        return [self[i] for i in index] if isinstance(index, range) else self._record(index)

    def _record(self, index: int) -> dict[str, Any]:
        graph = self.dataset[index]
        objects = zip(graph.boxes.tolist(), graph.labels.tolist(), graph.label_names, strict=True)
        annotations = [
            {"bbox": box, "bbox_mode": BoxMode.XYXY_ABS, "category_id": label, "name": name}
            for box, label, name in objects
        ]
        for item, mask in zip(annotations, graph.object_columns.get("mask", ()), strict=False):
            if mask is not None:
                item["segmentation"] = mask
        size = {"width": graph.width, "height": graph.height} if graph.width else {}
        return {
            "file_name": str(self.dataset.image_path(index)),
            "image_id": index,
            "index": index,
            **size,
            **({} if graph.frame is None else {"frame": graph.frame}),
            "annotations": annotations,
            "relations": np.column_stack([graph.pairs, graph.predicates]).tolist(),
            "predicate_names": graph.predicate_names,
            "vocabulary": graph.vocabulary,
        }


class Selection(Records):
    """Some of the records of registered sets, with all their keys, numbered by one vocabulary.

    Args:
        dataset: the selected images, in that vocabulary.
        sources: each set's records, and its own vocabulary.
        places: (len(dataset), 2) each image's source, and its row there.
    """

    def __init__(
        self,
        dataset: Dataset,
        sources: Sequence[tuple[Sequence[dict[str, Any]], Vocabulary]],
        places: np.ndarray,
    ) -> None:
        super().__init__(dataset)
        self._sources, self._places = sources, places

    def _record(self, index: int) -> dict[str, Any]:
        source, row = self._places[index].tolist()
        records, own = self._sources[source]
        record = {"vocabulary": own, **records[row], "index": index}
        if own != (joint := self.dataset.vocabulary):
            to_class = partial(_renumbered, own.objects, joint.object_index)
            to_predicate = partial(_renumbered, own.predicates, joint.predicate_index)
            record["annotations"] = [
                item | {"category_id": to_class(item["category_id"])}
                for item in record.get("annotations", [])
            ]
            record["relations"] = [
                [*ends, to_predicate(predicate)] for *ends, predicate in record.get("relations", [])
            ]
        return record


def _renumbered(names: Sequence[str], new_index: dict[str, int], index: int) -> int:
    return index if index < 0 else new_index[names[index]]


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
        classes = tuple(filter(None, dict.fromkeys(names[0])))  # An object may have no name.
        vocabulary = Vocabulary(classes, tuple(dict.fromkeys(names[1])))
        labels = [vocabulary.object_index.get(name, -1) for name in names[0]]
        rows[:, 2] = [vocabulary.predicate_index[name] for name in names[1]]
    checks: list[tuple[str, Any, int]] = [
        ("category_id", () if "predicate_names" in record else labels, len(vocabulary.objects)),
        ("relation end", rows[:, :2].ravel(), len(objects)),
        ("predicate index", rows[:, 2], len(vocabulary.predicates)),
    ]
    for what, indices, count in checks:
        if bad := [int(index) for index in indices if not 0 <= index < count]:
            raise InputError(f"{record['file_name']}: {what} {bad[0]} is not in 0 to {count - 1}")
    boxes = [BoxMode.convert(x["bbox"], x["bbox_mode"], BoxMode.XYXY_ABS) for x in objects]
    header = {key: record.get(key) for key in ("width", "height", "frame")}
    graph = SceneGraph.build(vocabulary, str(record["file_name"]), boxes, labels, rows, **header)
    return graph.select_objects(np.array([not item.get("iscrowd") for item in objects], bool))


def register_dataset(name: str, source: StrPath, images: StrPath | None = None) -> None:
    """Give a name in the catalogs to whatever `open_dataset` reads. Nothing is read yet."""
    if name in STANDARD_NAMES:  # The user's own set takes its place.
        DatasetCatalog.pop(name, None)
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


def register_selection(name: str, records: Selection, like: str) -> None:
    """Give `name`, which may be taken, to the records, with the metadata of the set `like`."""
    DatasetCatalog[name] = lambda: records
    names = records.dataset.vocabulary
    classes = {"thing_classes": list(names.objects), "predicate_classes": list(names.predicates)}
    metadata = MetadataCatalog.get(like).as_dict() | classes | {"name": name}
    metadata.pop("json_file", None)  # It has other images too.
    vars(MetadataCatalog.get(name)).update(metadata)


def load_dataset(name: str) -> Dataset:
    """Open a registered name, or a path, which is then registered as its own name."""
    return load_records(name)[1]


def load_records(name: str) -> tuple[Sequence[dict[str, Any]], Dataset]:
    """As `load_dataset`, with the catalog's own record for each image."""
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
        return records, records.dataset
    metadata = MetadataCatalog.get(name)
    objects, predicates = metadata.get("thing_classes"), metadata.get("predicate_classes")
    if objects is None or predicates is None:
        raise InputError(f"the metadata of {name} needs thing_classes and predicate_classes")
    vocabulary = Vocabulary(objects, predicates)
    graphs = (record_to_graph(record, vocabulary) for record in records)
    return records, Dataset.from_graphs(graphs, vocabulary)
