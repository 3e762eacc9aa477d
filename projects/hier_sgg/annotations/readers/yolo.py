"""YOLO's folder of labels: a text file for each photo, and in it a line for each object."""

from pathlib import Path

from hier_sgg.errors import InputError, some_of
from hier_sgg.structures import COCO_NAMES

from .. import tables
from ..problems import Problem
from ..records import Annotations, Record, numbered
from ..source import Source
from .class_names import NAME_FILES, class_names, names_assumed
from .fractions import LARGEST, in_pixels

# From the folder above the labels. "{name}" is the labels' own folder.
IMAGE_FOLDERS = ("{name}", "../images/{name}")
_LINE = "a class, a centre's x and y, a width and a height, and perhaps a confidence"


def labels_in(folder: Path, split: str | None = None) -> Path | None:
    """The folder of label files, from itself, its folder of photos or the data set's root."""
    if split is None:
        mirrored = folder.parent.parent / "labels" / folder.name
        places = [folder / "labels", folder, folder / "obj_train_data"]
        places += [folder.with_name("labels")] if folder.name == "images" else []
        places += [mirrored] if folder.parent.name == "images" else []
    else:
        names = ("val", "valid") if split == "val" else (split,)
        places = [folder / part for name in names for part in (f"labels/{name}", f"{name}/labels")]
    if labels := next(filter(_holds_labels, places), None):
        return labels
    splits = sorted(filter(_holds_labels, (*folder.glob("labels/*"), *folder.glob("*/labels"))))
    if len(splits) == 1 and split is None:
        return splits[0]
    if splits:
        choices = some_of([str(path) for path in splits])
        raise InputError(f"{folder} holds several folders of labels; name one of: {choices}")
    return None


def _label_files(folder: Path) -> list[Path]:
    files = folder.glob("[!.]*.[tT][xX][tT]")
    return sorted(
        file for file in files if file.name not in NAME_FILES and "README" not in file.name
    )


def _holds_labels(folder: Path) -> bool:
    """Goes by the first file that has a line, unless the folder's name says so."""
    files = _label_files(folder)
    if "labels" in (folder.name, folder.parent.name):
        return bool(files)
    for file in files:
        with file.open(encoding="utf-8-sig", errors="replace") as lines:
            if (line := lines.readline(1000)).strip():
                return is_line(line)
    return False


def is_line(line: str) -> bool:
    """Whether it is a number followed by fractions, with spaces between."""
    cells = line.split()
    if len(cells) < 5 or not all(map(tables.is_number, cells)):
        return False
    return all(float(cell.replace(",", ".")) <= LARGEST for cell in cells[1:5])


def read(source: Source) -> Annotations:
    folder = source.path.name
    above = ("..",) if "labels" in (folder, source.path.parent.name) else ()
    names = class_names(source, folder, ".", *above)
    remarks = [] if names else [names_assumed(source, "classes are COCO's, by position")]
    records = (
        _record(source, source.needs(f"{folder}/{file.name}"), remarks)
        for file in _label_files(source.path)
    )
    return Annotations(records, names or numbered(COCO_NAMES), {}, remarks=remarks)


def _record(source: Source, file: Source, remarks: list[Problem]) -> Record:
    photo = source.images.find(f"{file.path.stem}.jpg")
    record, scores = Record(photo.name, where=file.path.name), []
    for line, text in enumerate(file.lines(), 1):
        if not (cells := text.partition("#")[0].split()):
            continue
        if len(cells) not in (5, 6):
            raise InputError(
                f"{file.path}, line {line}: expected {_LINE}, but found {len(cells)} values. "
                "Polygons, key points and turned boxes are not read"
            )
        label, x, y, width, height, *score = tables.numbers(file, line, cells)
        if max(x, y, width, height, *score) > LARGEST or min(score, default=0) < 0:
            raise InputError(
                f"{file.path}, line {line}: expected {_LINE}, as fractions from 0 to 1"
            )
        record.labels.append(tables.whole(file, line, label, "class"))
        record.boxes.append((x - width / 2, y - height / 2, x + width / 2, y + height / 2))
        scores += score or [1.0]
    if scores.count(1.0) < len(scores):
        record.predicted = {"scores": scores}
    return in_pixels(record, source, remarks)
