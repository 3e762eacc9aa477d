"""The standard data sets by name, and where each lies under $DETECTRON2_DATASETS."""

import os
from pathlib import Path
from typing import NamedTuple

from hier_sgg.errors import InputError


class _Standard(NamedTuple):
    """`folders` and each split's files are alternatives, of which messages name the first."""

    folders: tuple[str, ...]
    files: dict[str, tuple[str, ...]]
    advice: str
    filtered: bool = False  # The reader picks the split out of the file.


def _each(splits: str, *patterns: str) -> dict[str, tuple[str, ...]]:
    return {
        split: tuple(pattern.format(split=split, Split=split.title()) for pattern in patterns)
        for split in splits.split()
    }


def _built(name: str, splits: str, advice: str) -> dict[str, _Standard]:
    advice = f"{advice}, then run `hier-sgg data build {name}`"
    return {name: _Standard((name,), _each(splits, "{split}.jsonl"), advice)}


_COCO_PHOTOS = "COCO's train2014/ and val2014/ in coco/"
_VCOCO = (
    "Put a clone of V-COCO in v-coco/, and COCO's instances_train2014.json and "
    "instances_val2014.json in coco/annotations/"
)
_SETS = {
    "vg150": _Standard(
        ("vg150", "vg"),
        _each("train val test train_overlap", "VG-SGG.h5", "VG-SGG-with-attri.h5"),
        "Put VG-SGG.h5, VG-SGG-dicts.json and image_data.json there, and the images in vg/",
        filtered=True,
    ),
    "vg_h": _Standard(
        ("vg_h",),
        _each("train test", "{split}.jsonl"),
        "Put Visual Genome's scene_graphs.json, image_data.json and images in vg/, "
        "then run `hier-sgg data build-vg-h`",
    ),
    "vg_msdn": _Standard(
        ("vg_msdn", "visual_genome"),
        _each("train test train_small test_small train_fat", "{split}.json"),
        "Put FactorizableNet's train.json, test.json and categories.json there, "
        "and the images in vg/",
    ),
    "vg_drnet": _Standard(
        ("vg_drnet", "svg"),
        _each("train test", "{split}_normal.json", "svg_{split}.json"),
        "Put FactorizableNet's train_normal.json, test_normal.json, objects.json and "
        "predicates.json there, and the images in vg/",
    ),
    "vrd": _Standard(
        ("vrd", "VRD"),
        _each("train test", "annotations_{split}.json", "{split}.json"),
        "Unpack json_dataset.zip and sg_dataset.zip there",
    ),
    "gqa": _Standard(
        ("gqa",),
        _each("train val", "{split}_sceneGraphs.json"),
        "Unpack sceneGraphs.zip and images.zip there",
    ),
    "gqa200": _Standard(
        ("gqa",),
        _each("train test", "GQA_200_{Split}.json"),
        "Put GQA_200_Train.json, GQA_200_Test.json, GQA_200_ID_Info.json and images/ there",
        filtered=True,
    ),
    "psg": _Standard(
        ("psg",),
        _each("train val test", "psg.json"),
        "Put psg.json there, and COCO's train2017/ and val2017/ in coco/",
        filtered=True,
    ),
    "oiv6": _Standard(
        ("open_image_v6",),
        _each("train val test", "annotations/vrd-{split}-anno.json"),
        "Put PySGG's annotations/ and images/ there",
    ),
    "hico_det": _Standard(
        ("hico_det", "hicodet"),
        _each("train test", "instances_{split}2015.json"),
        "Put hicodet's instances_train2015.json and instances_test2015.json there",
    ),
    **_built("vrd_photos", "train val test", "Unpack json_dataset.zip and sg_dataset.zip in vrd/"),
    **_built("vg_layouts", "train val test", "Put Visual Genome's scene_graphs.json in vg/"),
    **_built(
        "flickr",
        "train val test rest",
        "Put Annotations/, Sentences/ and flickr30k-images/ in flickr30k_entities/",
    ),
    **_built("coco_photos", "all", f"Put {_COCO_PHOTOS}"),
    **_built("vcoco", "train test", _VCOCO),
    **_built("vcoco_photos", "train test", f"{_VCOCO}, and {_COCO_PHOTOS}"),
    **_built("gqa_photos", "all", "Unpack sceneGraphs.zip and images.zip in gqa/"),
}
_NAMES = {
    f"{name}_{split}".removesuffix("_all"): (name, split)
    for name in _SETS
    for split in _SETS[name].files
}

STANDARD_NAMES = tuple(_NAMES)


def datasets_root() -> Path:
    return Path(os.environ.get("DETECTRON2_DATASETS") or "datasets").expanduser().absolute()


def locate_standard(name: str) -> tuple[Path, str | None]:
    """A standard name's annotation file, and the split to pick out of it."""
    family, split = _NAMES[name]
    standard, root = _SETS[family], datasets_root()
    paths = [root / folder / file for folder in standard.folders for file in standard.files[split]]
    for path in paths:
        if path.is_file():
            return path, split if standard.filtered else None
    raise _missing(name, paths[0], standard)


def downloaded(family: str, name: str) -> Path:
    """A file or folder under the root, from which the set `family` is built."""
    if not (path := datasets_root() / name).exists():
        raise _missing(family, path, _SETS[family])
    return path


def _missing(name: str, path: Path, standard: _Standard) -> InputError:
    return InputError(
        f"{name} needs {path}. {standard.advice}. The folders are under $DETECTRON2_DATASETS "
        f"(now {datasets_root()}); datasets/README.md says where the files come from."
    )


def locate_visual_genome(folder: Path) -> Path:
    """The raw annotations in a folder, which may hold VG150's files too."""
    for name in "scene_graphs.json", "relationships.json":
        if (folder / name).is_file():
            return folder / name
    raise InputError(
        f"{folder} has no raw Visual Genome. Put image_data.json there, and either "
        "scene_graphs.json or both relationships.json and objects.json."
    )
