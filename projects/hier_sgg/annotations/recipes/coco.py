"""coco_photos, vcoco and vcoco_photos: photos of COCO 2014, and V-COCO's relations on them."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import msgspec
import numpy as np

from hier_sgg.errors import InputError
from hier_sgg.structures import COCO_NAMES, COCO_NAMES_BY_ID, SceneGraph, Vocabulary

from ..dataset import Dataset
from ..records import Box, from_xywh
from ..source import Source
from ..standard import downloaded
from .parts import Part, existing, listed_ids

_COCO_SPLITS = ("train2014", "val2014")
# A predicate for each action and role, model-labelled. "point" is too rare to have one.
PREDICATES = {
    ("hold", "obj"): "hold",
    ("sit", "instr"): "sit on",
    ("ride", "instr"): "ride",
    ("look", "obj"): "look at",
    ("hit", "instr"): "hit with",
    ("hit", "obj"): "hit",
    ("eat", "obj"): "eat",
    ("eat", "instr"): "eat with",
    ("jump", "instr"): "jump with",
    ("lay", "instr"): "lie on",
    ("talk_on_phone", "instr"): "talk on",
    ("carry", "obj"): "carry",
    ("throw", "obj"): "throw",
    ("catch", "obj"): "catch",
    ("cut", "instr"): "cut with",
    ("cut", "obj"): "cut",
    ("work_on_computer", "instr"): "work on",
    ("ski", "instr"): "ski on",
    ("surf", "instr"): "surf on",
    ("skateboard", "instr"): "skate on",
    ("drink", "instr"): "drink from",
    ("kick", "obj"): "kick",
    ("read", "obj"): "read",
    ("snowboard", "instr"): "snowboard on",
}
_VOCABULARY = Vocabulary(COCO_NAMES, tuple(PREDICATES.values()))


class _Image(msgspec.Struct, gc=False):
    id: int
    file_name: str
    width: int
    height: int


class _Object(msgspec.Struct, gc=False):
    id: int
    image_id: int
    category_id: int
    bbox: Box


class _Instances(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Object]


class _Action(msgspec.Struct):
    """A row for each person. `role_object_id` holds a column for each role, end to end."""

    action_name: str
    role_name: list[str]
    label: list[int]
    role_object_id: list[int]


def photos() -> dict[str, Part]:
    paths, vocabulary = _listed_photos("coco_photos"), Vocabulary((), ())
    graphs = (SceneGraph.build(vocabulary, path.name) for path in paths)
    return {"all": Part(Dataset.from_graphs(graphs, vocabulary), existing(paths))}


def vcoco() -> dict[str, Part]:
    return {split: Part(dataset) for split, dataset in _vcoco("vcoco").items()}


def vcoco_photos() -> dict[str, Part]:
    paths = {path.name: path for path in _listed_photos("vcoco_photos")}

    def part(whole: Dataset) -> Part:
        dataset = whole.subset([name in paths for name in whole.file_names()])
        return Part(dataset, existing(paths[name] for name in dataset.file_names()))

    return {split: part(dataset) for split, dataset in _vcoco("vcoco_photos").items()}


def _listed_photos(recipe: str) -> list[Path]:
    folders = {split: downloaded(recipe, f"coco/{split}") for split in _COCO_SPLITS}
    return [
        folder / f"COCO_{split}_{number:0>12}.jpg"
        for split, folder in folders.items()
        for number in listed_ids(f"coco_{split}")
    ]


def _vcoco(recipe: str) -> dict[str, Dataset]:
    sources = {
        split: Source(downloaded(recipe, f"v-coco/data/vcoco/vcoco_{name}.json"))
        for split, name in (("train", "trainval"), ("test", "test"))
    }
    paths = [downloaded(recipe, f"coco/annotations/instances_{x}.json") for x in _COCO_SPLITS]
    files = [Source(path).decode(_Instances) for path in paths]
    images = {image.id: image for file in files for image in file.images}
    objects = {item.id: item for file in files for item in file.annotations}

    def read(source: Source) -> Dataset:
        by_image = defaultdict(list)
        for person, target, predicate in _relations(source):
            if lacking := {person, target} - objects.keys():
                raise InputError(f"{source.path}: COCO's files have no object {min(lacking)}")
            by_image[objects[person].image_id].append((person, target, predicate))
        graphs = (_graph(images[key], rows, objects) for key, rows in sorted(by_image.items()))
        return Dataset.from_graphs(graphs, _VOCABULARY)

    return {split: read(source) for split, source in sources.items()}


def _relations(source: Source) -> Iterable[tuple[int, int, int]]:
    """The ids of a person and of an object, and a predicate's index."""
    for action in source.elements(_Action):
        if len(action.role_object_id) != len(action.role_name) * len(action.label):
            raise InputError(f"{source.path}, {action.action_name}: its lists differ in length")
        ids = np.reshape(action.role_object_id, (len(action.role_name), -1))
        for row in ids.T[np.equal(action.label, 1)].tolist():
            for role, target in zip(action.role_name, row, strict=True):
                if target and (name := PREDICATES.get((action.action_name, role))):
                    yield row[0], target, _VOCABULARY.predicate_index[name]


def _graph(
    image: _Image, relations: list[tuple[int, int, int]], objects: dict[int, _Object]
) -> SceneGraph:
    positions: dict[int, int] = {}
    rows = [
        (*(positions.setdefault(end, len(positions)) for end in ends), predicate)
        for *ends, predicate in relations
    ]
    items = [objects[key] for key in positions]
    boxes = np.round([from_xywh(*item.bbox) for item in items], 1)
    labels = [_VOCABULARY.object_index[COCO_NAMES_BY_ID[item.category_id]] for item in items]
    size = {"width": image.width, "height": image.height}
    return SceneGraph.build(_VOCABULARY, image.file_name, boxes, labels, rows, **size)
