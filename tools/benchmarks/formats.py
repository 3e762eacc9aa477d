"""The same seeded graphs in other tools' formats, with a photo for each."""

import json
from collections.abc import Callable, Iterator
from itertools import pairwise, starmap
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

WIDTH, HEIGHT, OBJECTS = 640, 480, 10  # Each object is related to the next.

Boxes = list[list[int]]  # [x, y, width, height] in pixels.


class Form(NamedTuple):
    title: str
    file: str
    fill: Callable[[Iterator[tuple[int, Boxes]], Path], object]

    def write(self, images: int, path: Path) -> None:
        (folder := path.parent / "images").mkdir()
        rng, photo = np.random.default_rng(0), folder / "1.jpg"
        Image.new("RGB", (WIDTH, HEIGHT)).save(photo)
        for number in range(2, images + 1):
            (folder / f"{number}.jpg").write_bytes(photo.read_bytes())
        boxes = rng.integers(1, [WIDTH // 2, HEIGHT // 2] * 2, (images, OBJECTS, 4))
        self.fill(enumerate(boxes.tolist(), 1), path)


def _corners(box: list[int]) -> list[int]:
    return [*box[:2], box[0] + box[2], box[1] + box[3]]


def _fractions(box: list[int]) -> list[float]:
    return np.divide(box, [WIDTH, HEIGHT] * 2).round(6).tolist()


def _lines(*rows: Any, separator: str = ",") -> str:
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def _coco_results(images: Iterator[tuple[int, Boxes]], path: Path) -> None:
    rows = [
        {"image_id": image, "category_id": 1, "bbox": box, "score": 0.5}
        for image, boxes in images
        for box in boxes
    ]
    path.write_text(json.dumps(rows))


def _yolo(images: Iterator[tuple[int, Boxes]], path: Path) -> None:
    path.mkdir()
    for image, boxes in images:
        rows = [(0, x + w / 2, y + h / 2, w, h) for x, y, w, h in map(_fractions, boxes)]
        (path / f"{image}.txt").write_text(_lines(*rows, separator=" "))


def _mot(images: Iterator[tuple[int, Boxes]], path: Path) -> None:
    rows = [(frame, i, *box, 0.5) for frame, boxes in images for i, box in enumerate(boxes)]
    path.write_text(_lines(*rows))


def _open_images(images: Iterator[tuple[int, Boxes]], path: Path) -> None:
    sides = [f"{axis}{side}{end}" for end in "12" for axis in "XY" for side in ("Min", "Max")]
    rows: list[Any] = [["ImageID", "LabelName1", "LabelName2", *sides, "RelationshipLabel"]]
    for image, boxes in images:
        ends = [[x1, x2, y1, y2] for x1, y1, x2, y2 in map(_fractions, map(_corners, boxes))]
        rows += [[image, "/m/1", "/m/1", *a, *b, "on"] for a, b in pairwise(ends)]
    path.write_text(_lines(*rows))
    path.with_name("classes.csv").write_text("/m/1,Box\n")


def _label_studio(images: Iterator[tuple[int, Boxes]], path: Path) -> None:
    def region(key: int, box: list[int]) -> dict[str, Any]:
        percent = [100 * value for value in _fractions(box)]
        value = dict(zip(("x", "y", "width", "height"), percent, strict=True))
        size = {"original_width": WIDTH, "original_height": HEIGHT}
        return {"id": key, "type": "labels", **size, "value": value | {"labels": ["box"]}}

    relations = [
        {"type": "relation", "from_id": a, "to_id": b, "labels": ["on"]}
        for a, b in pairwise(range(OBJECTS))
    ]
    tasks = [
        {
            "data": {"image": f"/data/upload/1/0a1b2c3d-{image}.jpg"},
            "annotations": [{"result": [*starmap(region, enumerate(boxes)), *relations]}],
        }
        for image, boxes in images
    ]
    path.write_text(json.dumps(tasks))


def _qpic(images: Iterator[tuple[int, Boxes]], path: Path) -> None:
    pairs = [
        {"subject_id": a, "object_id": b, "category_id": a + 1} for a, b in pairwise(range(OBJECTS))
    ]
    records = [
        {
            "file_name": f"{image}.jpg",
            "annotations": [{"bbox": _corners(box), "category_id": 1} for box in boxes],
            "hoi_annotation": pairs,
        }
        for image, boxes in images
    ]
    path.write_text(json.dumps(records))


def _sgb(images: Iterator[tuple[int, Boxes]], path: Path) -> None:
    pairs, files, records = list(pairwise(range(OBJECTS))), [], {}
    for image, boxes in images:
        files.append(f"{image}.jpg")
        records[image - 1] = {
            "bbox": list(map(_corners, boxes)),
            "bbox_labels": [0] * OBJECTS,
            "bbox_scores": [0.5] * OBJECTS,
            "rel_pairs": pairs,
            "rel_labels": [0] * len(pairs),
            "rel_scores": [0.5] * len(pairs),
        }
    path.write_text(json.dumps(records))
    info = {"idx_to_files": files, "ind_to_classes": ["box"], "ind_to_predicates": ["on"]}
    path.with_name("custom_data_info.json").write_text(json.dumps(info))


FORMS = {
    "label_studio": Form("Label Studio's export", "export.json", _label_studio),
    "open_images": Form("Open Images' CSV", "vrd.csv", _open_images),
    "qpic": Form("HICO-DET", "trainval.json", _qpic),
    "sgb": Form("Scene-Graph-Benchmark's predictions", "custom_prediction.json", _sgb),
    "coco_results": Form("COCO results", "results.json", _coco_results),
    "yolo": Form("YOLO labels", "labels", _yolo),
    "mot": Form("MOT text", "tracks.txt", _mot),
}
