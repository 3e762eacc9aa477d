"""Flickr30k Entities: boxes in Annotations/ID.xml, tied to the phrases of Sentences/ID.txt.

The data set has no relations. They are read from its captions, by the rule in docs/data_flickr.md.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from hier_sgg.errors import InputError

from ...records import Annotations, Box, Record
from ...source import Source
from .captions import Phrase, Statement, parse_caption
from .names import box_name
from .pairing import pair_boxes

CAPTIONS, BOXES = "Sentences", "Annotations"
IMAGE_FOLDERS = ("flickr30k-images", "../flickr30k-images", "flickr30k_images")


def is_flickr(path: Path) -> bool:
    """Whether this is the folder of captions, or a list of photos beside it."""
    return (path.is_dir() or path.suffix.lower() == ".txt") and (path.parent / CAPTIONS).is_dir()


def read(source: Source) -> Annotations:
    return Annotations(_record(source, photo, where) for photo, where in _photos(source))


def _photos(source: Source) -> Iterator[tuple[str, str]]:
    """Each photo's id, and its place for messages."""
    if source.path.is_dir():
        for path in sorted(source.path.glob("[!.]*.txt")):
            yield path.stem, path.name
        return
    for number, line in enumerate(_text(source).splitlines(), 1):
        if photo := re.sub(r"(?i)\.jpg$", "", line.strip()):
            yield photo, f"line {number}"


def _text(source: Source) -> str:
    try:
        text = source.path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{source.path} is not UTF-8 text; save it as UTF-8") from None
    if not text.strip():
        raise InputError(f"{source.path} is empty")
    return text


def _record(source: Source, photo: str, where: str) -> Record:
    record = Record(f"{photo}.jpg", where=where)
    boxes_of = _read_boxes(_file(source, where, f"{BOXES}/{photo}.xml").path, record)
    mentions: list[list[Phrase]] = [[] for _ in record.boxes]
    statements: dict[tuple[str, str, str], None] = {}  # A set that keeps its order.
    for phrases, said in _read_captions(_file(source, where, f"{CAPTIONS}/{photo}.txt")):
        for phrase in phrases:
            for box in boxes_of[phrase.entity]:
                mentions[box].append(phrase)
        statements |= {(s.entity, predicate, o.entity): None for s, predicate, o in said}
    record.labels = [
        box_name((phrase.noun, phrase.kind, len(boxes_of[phrase.entity])) for phrase in phrases)
        for phrases in mentions
    ]
    relations = (
        (*pair, predicate)
        for subject, predicate, target in statements
        if boxes_of[subject] and boxes_of[target]
        for pair in pair_boxes(record.boxes, boxes_of[subject], predicate, boxes_of[target])
    )
    record.relations = list(dict.fromkeys(relations))
    return record


def _file(source: Source, where: str, name: str) -> Source:
    if file := source.beside(name):
        return file
    raise InputError(f"{source.path}, {where}: expected a photo's id, but there is no {name}")


def _read_captions(source: Source) -> Iterator[tuple[list[Phrase], list[Statement]]]:
    for number, caption in enumerate(_text(source).splitlines(), 1):
        try:
            yield parse_caption(caption)
        except ValueError as error:
            raise InputError(f"{source.path}, line {number}: {error}") from None


def _read_boxes(path: Path, record: Record) -> dict[str, list[int]]:
    """Give `record` its size and its boxes, in the file's order. Returns each entity's boxes."""
    boxes_of = defaultdict(list)
    try:
        root = ElementTree.parse(path).getroot()
        record.width, record.height = (_number(root.find("size"), s) for s in ("width", "height"))
        for item in root.findall("object"):
            if (corners := item.find("bndbox")) is not None:
                for entity in item.findall("name"):
                    boxes_of[(entity.text or "").strip()].append(len(record.boxes))
                record.boxes.append(_box(corners))
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"{path}: {error}") from None
    return boxes_of


def _box(corners: ElementTree.Element) -> Box:
    x1, y1, x2, y2 = (_number(corners, tag) for tag in ("xmin", "ymin", "xmax", "ymax"))
    return x1 - 1, y1 - 1, x2, y2  # The file's are inclusive, from 1.


def _number(parent: ElementTree.Element | None, tag: str) -> int:
    text = None if parent is None else parent.findtext(tag)
    if not text or not text.strip().removeprefix("-").isdecimal():
        raise ValueError(f"expected a whole number in <{tag}>, found {text or 'nothing'}")
    return int(text)
