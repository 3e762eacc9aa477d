"""Scene-Graph-Benchmark's predictions for a folder of photos: custom_prediction.json."""

from pathlib import PurePosixPath

import msgspec

from hier_sgg.errors import InputError

from ..records import Annotations, Box, Record, numbered
from ..source import Source

_SHORTER, _LONGER = 600, 1000  # The sides of the photo that its model is given.


class _Image(msgspec.Struct, gc=False):
    bbox: list[Box]
    bbox_labels: list[int]
    bbox_scores: list[float]
    rel_pairs: list[tuple[int, int]]
    rel_labels: list[int]
    rel_scores: list[float]


class _Info(msgspec.Struct):
    idx_to_files: list[str]
    ind_to_classes: list[str]
    ind_to_predicates: list[str]


def read(source: Source) -> Annotations:
    beside = source.needs("custom_data_info.json")
    info = beside.decode(_Info)
    files = {str(number): name for number, name in enumerate(info.idx_to_files)}

    def record(key: str, image: _Image) -> Record:
        where = f"record {key!r}"
        if key not in files:
            raise InputError(f"{source.path}, {where}: {beside.path.name} lists no such photo")
        lengths = [len(values) for values in msgspec.structs.astuple(image)]
        if len(set(lengths[:3])) > 1 or len(set(lengths[3:])) > 1:
            raise InputError(f"{source.path}, {where}: its lists differ in length")
        if (size := source.image_size(files[key])) is None:
            raise InputError(
                f"{source.path}, {where}: its boxes are on a resized copy of {files[key]}, which "
                "is missing or unreadable. --images DIR says where the photos are"
            )
        x, y = (side / resized for side, resized in zip(size, _resized(*size), strict=True))
        return Record(
            PurePosixPath(files[key]).name,  # They are all in one folder.
            *size,
            [(x1 * x, y1 * y, x2 * x, y2 * y) for x1, y1, x2, y2 in image.bbox],
            image.bbox_labels,
            [(*pair, label) for pair, label in zip(image.rel_pairs, image.rel_labels, strict=True)],
            where=where,
            predicted={"scores": image.bbox_scores, "predicate_scores": image.rel_scores},
        )

    records = (record(key, image) for key, image in source.items(_Image))
    names = numbered(info.ind_to_classes), numbered(info.ind_to_predicates)
    folders = dict.fromkeys(str(PurePosixPath(name).parent) for name in files.values())
    return Annotations(records, *names, folders=list(folders))


def _resized(width: int, height: int) -> tuple[int, int]:
    short, long = sorted((width, height))
    new_short = max(min(_SHORTER, round(_LONGER * short / long)), 1)
    new_long = new_short * long // short
    return (new_short, new_long) if width < height else (new_long, new_short)
