"""VG150's HDF5 file, with the ground truth of Neural Motifs and Scene-Graph-Benchmark."""

from collections.abc import Iterator

import msgspec
import numpy as np

from hier_sgg.errors import InputError

from ..records import Annotations, Record, validation_size
from ..source import Source
from .coco import Category, Id, category_names
from .visual_genome import CORRUPT_IMAGES, ImageData

SPLITS = ("train", "val", "test", "train_overlap")
_SCALE = 1024
_PER_IMAGE = ("split", "img_to_first_box", "img_to_last_box", "img_to_first_rel", "img_to_last_rel")
_ARRAYS = (*_PER_IMAGE, "labels", "boxes_1024", "relationships", "predicates")


class _Dictionary(msgspec.Struct):
    idx_to_label: dict[int, str] = {}
    idx_to_predicate: dict[int, str] = {}
    label_to_idx: dict[str, int] = {}
    predicate_to_idx: dict[str, int] = {}


def read(source: Source, split: str | None) -> Annotations:
    arrays = _load(source)
    names = ["VG-SGG-dicts.json", "VG-SGG-dicts-with-attri.json"]
    dictionary = source.needs(*dict.fromkeys([*names, f"{source.path.stem}-dicts.json"]))
    objects, predicates = (_names(dictionary, kind) for kind in ("label", "predicate"))

    # The file holds no image ids: its rows go with these, in order.
    listing = source.needs("image_data.json")
    images = list(listing.elements(ImageData))
    if len(images) != len(arrays["split"]):
        corrupt = set(map(str, CORRUPT_IMAGES))
        images = [item for item in images if str(item.image_id) not in corrupt]
    if len(images) != len(arrays["split"]):
        raise InputError(
            f"{source.path} has {len(arrays['split']):,} images, but {listing.path} lists "
            f"{len(images):,} besides the corrupt ones; they must go together row by row"
        )

    def records() -> Iterator[Record]:
        for row in _rows(arrays, split):
            record = _record(source, arrays, row, images[row], split == "train_overlap")
            if record.relations or split is None:
                yield record

    return Annotations(records(), objects, predicates)


def _names(dictionary: Source, kind: str) -> dict[Id, str]:
    """The dictionary may map either way, or both."""
    tables = dictionary.decode(_Dictionary)
    by_index, by_name = getattr(tables, f"idx_to_{kind}"), getattr(tables, f"{kind}_to_idx")
    if not by_index and not by_name:
        raise InputError(f"{dictionary.path} has neither idx_to_{kind} nor {kind}_to_idx")
    pairs = by_index.items() or [(index, name) for name, index in by_name.items()]
    return category_names(dictionary, [Category(*pair) for pair in pairs], f"{kind}_to_idx")


def _load(source: Source) -> dict[str, np.ndarray]:
    import h5py

    try:
        with h5py.File(source.path, "r", locking=False) as file:
            if missing := [name for name in _ARRAYS if name not in file]:
                raise InputError(f"{source.path} is not in VG150's form: it has no {missing[0]!r}")
            arrays = {name: file[name][()] for name in (*_ARRAYS, "split_rel") if name in file}
    except OSError as error:
        raise InputError(f"{source.path}: {error}") from None
    for group in _PER_IMAGE, ("labels", "boxes_1024"), ("relationships", "predicates"):
        if len({len(arrays[name]) for name in group}) > 1:
            raise InputError(f"{source.path}: {', '.join(group)} differ in length")
    for name, table in ("img_to_last_box", "labels"), ("img_to_last_rel", "predicates"):
        if len(beyond := np.flatnonzero(arrays[name] >= len(arrays[table]))):
            raise InputError(f"{source.path}, row {beyond[0]}: {name} is past the end of {table}")
    return arrays


def _rows(arrays: dict[str, np.ndarray], split: str | None) -> np.ndarray:
    if split is None:
        return np.arange(len(arrays["split"]))
    usable = (arrays["img_to_first_box"] >= 0) & (arrays["img_to_first_rel"] >= 0)
    code = {"val": 1, "test": 2}.get(split, 0)
    if "split_rel" in arrays:
        return np.flatnonzero(usable & (arrays["split_rel"] == code))
    if split == "test":
        return np.flatnonzero(usable & (arrays["split"] == code))
    rows = np.flatnonzero(usable & (arrays["split"] == 0))
    boundary = validation_size(5000, len(rows))
    return rows[:boundary] if split == "val" else rows[boundary:]


def _record(
    source: Source, arrays: dict[str, np.ndarray], row: int, image: ImageData, overlap: bool
) -> Record:
    def span(kind: str) -> slice:
        first = arrays[f"img_to_first_{kind}"][row]
        return slice(first, arrays[f"img_to_last_{kind}"][row] + 1) if first >= 0 else slice(0, 0)

    objects, relations = span("box"), span("rel")
    centres, sides = np.hsplit(arrays["boxes_1024"][objects].astype(np.float64), 2)
    low = centres - sides / 2
    if arrays["boxes_1024"].dtype.kind != "f":
        low = np.trunc(low)  # Not the exact inverse, but everyone's ground truth.
    high = low + sides
    ends = arrays["relationships"][relations] - objects.start
    triples = np.column_stack([ends, arrays["predicates"][relations]])
    if overlap and len(low):
        a, b = ends.clip(0, len(low) - 1).T
        triples = triples[(np.maximum(low[a], low[b]) <= np.minimum(high[a], high[b])).all(axis=1)]

    # Every box scales with the size, and image_data.json has some sizes wrong.
    name, recorded = image.name, (image.width, image.height)
    width, height = source.image_size(name, recorded) or recorded
    inclusive = np.hstack([low, high]) / _SCALE * max(width, height)
    boxes = np.add(inclusive.clip(0, [width - 1, height - 1] * 2), [0, 0, 1, 1])
    labels = arrays["labels"][objects].ravel().tolist()
    return Record(name, width, height, boxes.tolist(), labels, triples.tolist(), where=f"row {row}")
