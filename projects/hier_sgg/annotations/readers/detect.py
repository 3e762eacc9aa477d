"""Telling the formats apart by their content, and finding a folder's annotation file."""

import codecs
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import msgspec

from hier_sgg.errors import InputError
from hier_sgg.structures.jsonl import is_jsonl
from hier_sgg.structures.keys import mistaken_key

from .. import tables
from ..source import Source
from ..torch_files import is_torch_file
from . import FORMATS, flickr, mot, open_images_csv, vidor, yolo

_EXPECTED = "Expected one of: " + "; ".join(kind.title for kind in FORMATS.values())
# What a folder's annotation file may be called. The first line that matches any file decides.
_FILE_NAMES = (
    "*.coco.json",
    "*.jsonl *.h5 scene_graphs.json psg*.json *_scenegraphs.json vrd-*-anno.json "
    "train*.json val*.json test*.json *_train.json *_test.json custom_prediction.json",
    "relationships.json eval_results.pytorch",
)
_START = 8192  # Bytes, by which a file's kind is told.


def detect(source: Source) -> str:
    """The file's key in `FORMATS`."""
    if flickr.is_flickr(source.path):
        return "flickr"
    if source.path.is_dir():
        return "vidor" if vidor.files_in(source.path) else "yolo"
    start = bytes(source.content[:_START]).lstrip()
    if start.startswith(b"\x89HDF"):
        return "vg150"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{source.path} is UTF-16 text; save it as UTF-8")
    if is_torch_file(start):
        return "sgb_results"
    if start.startswith((b"PK", b"\x1f\x8b")):
        raise InputError(f"{source.path} is an archive; unpack it first")
    if is_jsonl(source.path):
        return "jsonl"
    name = None
    if start[:1] in (b"{", b"["):
        top = source.top
        name = _of_object(source, top) if isinstance(top, dict) else _of_array(source)
    else:
        name = _of_table(source.path)
    if name is None:
        raise InputError(f"{source.path} is in no known annotation format. {_EXPECTED}.")
    return name


def is_sgb_results(path: Path) -> bool:
    return path.is_file() and is_torch_file(bytes(Source(path).content[:_START]))


def _of_table(path: Path) -> str | None:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = file.read(_START).splitlines()
    for line in lines:
        cells = tables.split(line)
        if open_images_csv.is_header(cells):
            return "open_images_csv"
        if yolo.is_line(line):
            raise InputError(f"{path} has one photo's YOLO labels; name its folder, {path.parent}")
        if mot.is_mot(cells):
            return "mot"
    return None


def _of_object(source: Source, top: dict[str, msgspec.Raw]) -> str | None:
    if "rel_annotations" in top or {"images", "annotations"} <= top.keys():
        return "coco"
    if "predicate_classes" in top:
        return "psg"
    if {"annotation", "filenames"} <= top.keys():
        return "hicodet"
    if vidor.KEY in top:
        return "vidor"
    if "filenames_all" in top:
        return "gqa200"
    for _, value in source.items(object):
        if "bbox_labels" in _keys(value):
            return "sgb_predictions"
        if "objects" in _keys(value):
            return "gqa"
        if value != []:
            return "vrd" if {"subject", "object"} <= _keys(_first(value)) else None
    return "vrd" if top else None


def _of_array(source: Source) -> str | None:
    """Goes on past images that are too empty to tell by."""
    guess = None
    for record in source.elements(object):
        if not isinstance(record, dict):
            break
        objects, edges = (_keys(_first(record.get(key))) for key in ("objects", "relationships"))
        if "data" in record and record.keys() & {"annotations", "completions"}:
            return "label_studio"
        if {"annotation_id", "annotator"} <= record.keys():
            raise InputError(
                f"{source.path} is Label Studio's JSON-MIN; export the project as JSON"
            )
        if {"image_id", "category_id"} <= record.keys():
            return "coco_results"
        if "hoi_annotation" in record:
            return "qpic"
        if {"file_name", "objects"} <= record.keys() and "image_id" not in record:
            raise InputError(
                f"{source.path} is one JSON array; write each record on a line instead"
            )
        if "img_fn" in record:
            return "open_images"
        if "path" in record and objects:
            return "vg_msdn" if "box" in objects else "fnet"
        if "phrase" in edges:
            return "svg"
        if "image_id" in record and "relationships" in record:
            return "vg_scene_graphs" if "objects" in record else "vg_relationships"
        if "relationships" not in record:
            if "image_id" in record and (cause := mistaken_key(record, "relationships")):
                raise InputError(f"{source.path}: {cause}")
            break
        guess = "vg_msdn" if "path" in record else None
    return guess


def _keys(value: Any) -> set[str]:
    return set(value) if isinstance(value, dict) else set()


def _first(value: Any) -> Any:
    return value[0] if isinstance(value, list) and value else None


def annotation_file_in(folder: Path) -> Path:
    """The one annotation file of a folder. If it has several splits, the message lists them."""
    if (folder / flickr.CAPTIONS).is_dir():
        return folder / flickr.CAPTIONS
    files = sorted(
        path
        for place in (folder, folder / "annotations")
        for path in place.glob("[!.]*.*")
        if not path.name.endswith(("_metadata.json", "vocabulary.json"))
        and not (path.name == "events.jsonl" and (place / "predictions.jsonl").exists())
    )
    for patterns in map(str.split, _FILE_NAMES):
        if found := [f for f in files if any(fnmatch(f.name.lower(), p) for p in patterns)]:
            break
    else:
        if vidor.files_in(folder):
            return folder
        if labels := yolo.labels_in(folder):
            return labels
        texts = [
            f for f in (*files, *folder.glob("gt/gt.txt")) if f.suffix.lower() in (".csv", ".txt")
        ]
        found = (
            [file for file in files if file.suffix.lower() == ".json"]
            or [file for file in texts if _of_table(file)]
            or sorted(folder.glob("*/*.coco.json"))
        )
    if len(found) == 1:
        return found[0]
    if found:
        names = ", ".join(str(path.relative_to(folder)) for path in found[:10])
        raise InputError(f"{folder} holds several annotation files; name one of: {names}")
    raise InputError(f"{folder} holds no annotation file. {_EXPECTED}.")
