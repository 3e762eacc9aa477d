"""One reader per format, and how to tell which one a file needs."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hier_sgg.errors import InputError

from ..records import Annotations
from ..source import Source
from . import coco, jsonl


@dataclass(frozen=True)
class Format:
    name: str
    read: Callable[..., Annotations]
    image_folders: tuple[str, ...] = ()

    def open(self, source: Source, split: str | None) -> Annotations:
        if split:
            raise InputError(f"{source.path} has no splits")
        return self.read(source)


FORMATS = {f.name: f for f in (Format("JSON Lines", jsonl.read), Format("COCO-style", coco.read))}


def detect(source: Source) -> Format:
    return FORMATS["JSON Lines" if source.path.suffix == ".jsonl" else "COCO-style"]


def annotation_file_in(folder: Path) -> Path:
    found = [*folder.glob("*.coco.json"), *folder.glob("*.jsonl")]
    if len(found) != 1:
        raise InputError(f"{folder} does not hold exactly one annotation file")
    return found[0]
