"""Seeded files of VG150's form and, at a `share` of 1, of its size."""

import io
import json
from pathlib import Path

import h5py
import numpy as np
from PIL import Image

from hier_sgg.hierarchy import Hierarchy

BOXES, RELATIONS, CLASSES = 1_145_398, 622_705, 150
# By the value in "split": its rows, and those of them that have a relation.
ROWS = {0: (75_651, 62_723), 2: (32_422, 26_446)}
SIZES = np.array([(500, 375), (500, 333), (375, 500)])


def write_vg150(root: Path, share: float = 1.0) -> None:
    """Write vg150/ and vg/ under `root`. The annotations are random, with long-tailed names."""
    rng, predicates = np.random.default_rng(0), Hierarchy.load("vg150").predicates
    rows = {code: [round(share * count) for count in counts] for code, counts in ROWS.items()}
    split = np.concatenate([np.full(total, code) for code, (total, _) in rows.items()])
    is_related = np.concatenate([rng.permutation(total) < some for total, some in rows.values()])
    shapes = rng.integers(len(SIZES), size=len(split))

    def shared_out(total: int, least: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return least + rng.multinomial(round(share * total) - least.sum(), weights / weights.sum())

    def long_tailed(names: int, count: int) -> np.ndarray:
        return 1 + (names * rng.random((count, 1)) ** 3).astype(int)

    busyness = rng.gamma(2, size=len(split))
    boxes = shared_out(BOXES, np.full(len(split), 2), busyness)
    relations = shared_out(RELATIONS, is_related.astype(int), busyness * is_related)
    extents = (1024 * SIZES / SIZES.max(1, keepdims=True))[shapes].repeat(boxes, axis=0)
    sides = extents * rng.uniform(0.05, 0.6, extents.shape)
    centres = sides / 2 + (extents - sides) * rng.random(extents.shape)
    counts = boxes.repeat(relations)
    subjects = rng.integers(counts)
    ends = np.column_stack([subjects, (subjects + rng.integers(1, counts)) % counts])
    arrays = {
        "split": split,
        "boxes_1024": np.hstack([centres, sides]),
        "labels": long_tailed(CLASSES, len(sides)),
        "relationships": ends + (boxes.cumsum() - boxes).repeat(relations)[:, None],
        "predicates": long_tailed(len(predicates), len(ends)),
    }
    for kind, lengths in ("box", boxes), ("rel", relations):
        arrays[f"img_to_first_{kind}"] = np.where(lengths, lengths.cumsum() - lengths, -1)
        arrays[f"img_to_last_{kind}"] = np.where(lengths, lengths.cumsum() - 1, -1)

    (folder := root / "vg150").mkdir(parents=True)
    with h5py.File(folder / "VG-SGG.h5", "w") as file:
        file.update({name: values.astype(np.int32) for name, values in arrays.items()})
    names = {
        "idx_to_label": {number: f"class {number}" for number in range(1, CLASSES + 1)},
        "idx_to_predicate": dict(enumerate(predicates, 1)),
    }
    (folder / "VG-SGG-dicts.json").write_text(json.dumps(names))
    listing = [
        {"image_id": number, "width": width, "height": height}
        for number, (width, height) in enumerate(SIZES[shapes].tolist(), 1)
    ]
    (folder / "image_data.json").write_text(json.dumps(listing))
    _write_photos(root / "vg" / "VG_100K", shapes, rng)


def _write_photos(folder: Path, shapes: np.ndarray, rng: np.random.Generator) -> None:
    """A JPEG file of under 4 KB for each image, in one of SIZES."""
    folder.mkdir(parents=True)
    blocks, encoded = Image.fromarray(rng.integers(256, size=(4, 4, 3), dtype=np.uint8)), []
    for size in SIZES.tolist():
        blocks.resize(size).save(file := io.BytesIO(), "JPEG", quality=10, optimize=True)
        encoded.append(file.getvalue())
    for number, shape in enumerate(shapes.tolist(), 1):
        # Without an ending of its own, each would count as a copy of a validation image.
        (folder / f"{number}.jpg").write_bytes(encoded[shape] + b"%d" % number)
