"""HICO-DET, as the hicodet package stores it and as QPIC does.

Each kind of interaction was annotated on its own, so a person who sits on and rides a horse has
two boxes, and so has the horse. They are joined here, or the graph would hold two riders.
"""

from collections.abc import Iterable, Iterator

import msgspec
import numpy as np

from hier_sgg.errors import InputError
from hier_sgg.structures import COCO_NAMES_BY_ID, box_iou

from ..records import Annotations, Box, Record, numbered
from ..source import Source

_NO_RELATION = "no_interaction"
_SAME_OBJECT = 0.5  # The IoU from which the benchmark takes a box for the annotated one.
_VERBS = (
    "adjust assemble block blow board break brush_with buy carry catch chase check clean control "
    "cook cut cut_with direct drag dribble drink_with drive dry eat eat_at exit feed fill flip "
    "flush fly greet grind groom herd hit hold hop_on hose hug hunt inspect install jump kick "
    "kiss lasso launch lick lie_on lift light load lose make milk move no_interaction open "
    "operate pack paint park pay peel pet pick pick_up point pour pull push race read release "
    "repair ride row run sail scratch serve set shear sign sip sit_at sit_on slide smell spin "
    "squeeze stab stand_on stand_under stick stir stop_at straddle swing tag talk_on teach "
    "text_on throw tie toast train turn type_on walk wash watch wave wear wield zip"
)

_End = tuple[int, Box]  # Class and box.


class _Pairs(msgspec.Struct, gc=False):
    boxes_h: list[Box]
    boxes_o: list[Box]
    object: list[int]
    verb: list[int]


class _File(msgspec.Struct):
    annotation: list[_Pairs]
    filenames: list[str]
    size: list[tuple[int, int]]
    objects: list[str]
    verbs: list[str]


def read_hicodet(source: Source) -> Annotations:
    file = source.decode(_File)
    if not len(file.annotation) == len(file.filenames) == len(file.size):
        raise InputError(f"{source.path}: annotation, filenames and size differ in length")
    if "person" not in file.objects:
        raise InputError(f"{source.path}: its objects lack 'person', the subject of every pair")
    person, verbs = file.objects.index("person"), numbered(file.verbs)

    def records() -> Iterator[Record]:
        for name, size, pairs in zip(file.filenames, file.size, file.annotation, strict=True):
            lists = msgspec.structs.astuple(pairs)
            if len(set(map(len, lists))) > 1:
                raise InputError(f"{source.path}, {name}: its boxes and labels differ in length")
            interactions = [
                ((person, _from_one(human)), (label, _from_one(target)), verb)
                for human, target, label, verb in zip(*lists, strict=True)
            ]
            yield _joined(Record(name, *size), interactions, verbs)

    return Annotations(records(), _spaced(numbered(file.objects)), _spaced(verbs))


def _from_one(box: Box) -> Box:
    return box[0] - 1, box[1] - 1, box[2], box[3]


class _Object(msgspec.Struct, gc=False):
    bbox: Box
    category_id: int


class _Interaction(msgspec.Struct, gc=False):
    subject_id: int
    object_id: int
    category_id: int


class _Image(msgspec.Struct, gc=False):
    file_name: str
    annotations: list[_Object]
    hoi_annotation: list[_Interaction]
    width: int | None = None
    height: int | None = None


def read_qpic(source: Source) -> Annotations:
    """The file names nothing: classes are COCO's by id, and verbs are HICO-DET's from 1."""
    verbs = numbered(_VERBS.split(), first=1)

    def record(image: _Image) -> Record:
        if image.file_name.startswith("COCO_"):
            raise InputError(
                f"{source.path} is QPIC's V-COCO, whose verbs are numbered otherwise than "
                "HICO-DET's; only HICO-DET is read in this form"
            )
        ends = [(item.category_id, item.bbox) for item in image.annotations]
        rows = [
            (item.subject_id, item.object_id, item.category_id) for item in image.hoi_annotation
        ]
        empty = Record(image.file_name, image.width, image.height)
        if not all(0 <= end < len(ends) for row in rows for end in row[:2]):
            # Left as it is, to be reported with every other bad index.
            empty.labels, empty.boxes = [end[0] for end in ends], [end[1] for end in ends]
            empty.relations = [row for row in rows if verbs.get(row[2]) != _NO_RELATION]
            return empty
        return _joined(empty, [(ends[s], ends[o], verb) for s, o, verb in rows], verbs, ends)

    records = map(record, source.elements(_Image))
    return Annotations(records, COCO_NAMES_BY_ID, _spaced(verbs))


def _spaced(table: dict[int, str]) -> dict[int, str]:
    return {key: name.replace("_", " ") for key, name in table.items() if name != _NO_RELATION}


def _joined(
    record: Record,
    interactions: list[tuple[_End, _End, int]],
    verbs: dict[int, str],
    listed: Iterable[_End] = (),
) -> Record:
    """Fill an empty record. Two boxes of one kind of interaction are always two objects."""
    kinds: dict[_End, set[tuple[int, int]]] = {end: set() for end in listed}
    for subject, target, verb in interactions:
        for end in subject, target:
            kinds.setdefault(end, set()).add((verb, target[0]))

    boxes = np.array([box for _, box in kinds]).reshape(-1, 4)
    overlaps = box_iou(boxes[:, None], boxes[None]).tolist()
    positions: dict[_End, int] = {}
    objects: list[tuple[int, set[tuple[int, int]]]] = []  # Its first box's row, and all its kinds.
    for row, ((label, box), own) in enumerate(kinds.items()):
        candidates = [
            (overlaps[row][first], position)
            for position, (first, taken) in enumerate(objects)
            if record.labels[position] == label and own.isdisjoint(taken)
        ]
        overlap, position = max(candidates, default=(0, 0))
        if overlap < _SAME_OBJECT:
            position = len(objects)
            record.boxes.append(box)
            record.labels.append(label)
            objects.append((row, set()))
        objects[position][1].update(own)
        positions[label, box] = position
    record.relations = [
        (positions[subject], positions[target], verb)
        for subject, target, verb in interactions
        if verbs.get(verb) != _NO_RELATION
    ]
    return record
