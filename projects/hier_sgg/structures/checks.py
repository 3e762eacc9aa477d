"""What a scene graph must be, and the words for one that is not."""

from typing import TYPE_CHECKING, Any

import numpy as np

from hier_sgg.errors import InputError

from .masks import mask_fault
from .records import ImageRecord, ObjectRecord, RelationRecord

if TYPE_CHECKING:
    from .scene_graph import SceneGraph


def checked_array(name: str, values: Any, dtype: type, shape: tuple[int | str, ...]) -> np.ndarray:
    """`values` as an array of this type and shape, in which a letter stands for any length."""
    expected = f"{name} must have the shape {shape}".replace("'", "")
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{expected}, but its rows differ in length") from None
    if array.shape[:1] == (0,) and not array.size:
        array = array.reshape(0, *(n if isinstance(n, int) else 0 for n in shape[1:]))
    if array.ndim != len(shape) or any(
        isinstance(n, int) and n != length for n, length in zip(shape, array.shape, strict=True)
    ):
        raise InputError(f"{expected}, not {array.shape}")
    if array.dtype == dtype or dtype is object:
        return array.astype(dtype, copy=False)
    try:
        with np.errstate(invalid="ignore"):
            converted: np.ndarray = array.astype(dtype)
        if converted.dtype.kind == "f" or (converted == array).all():
            return converted
    except (TypeError, ValueError, OverflowError):
        pass
    kind = "whole numbers" if dtype is np.int64 else "numbers"
    raise InputError(f"{name} must be {kind}, not {array.ravel()[:4].tolist()}")


def checked_columns(kind: str, columns: dict[str, Any], count: int) -> dict[str, np.ndarray]:
    """Each column as an array of `count` rows. A list's items stay the objects that they are."""
    arrays = {
        name: rows if isinstance(rows, np.ndarray) else np.fromiter(rows, object)
        for name, rows in columns.items()
    }
    for name, array in arrays.items():
        if array.shape[:1] != (count,):
            raise InputError(
                f"the {kind} column {name!r} must have {count} rows, not {array.shape}"
            )
    return arrays


def structure_fault(graph: "SceneGraph") -> str | None:
    """An index that points at nothing, or a column that is not what its name says; or None."""
    names = graph.vocabulary
    nameless = graph.predicates < 0
    if graph.parents is not None:
        nameless &= np.equal(graph.parents, np.array(None))
    for kind, what, indices, count, wrong in (
        ("object", "label", graph.labels, len(names.objects), False),
        ("relation", "predicate", graph.predicates, len(names.predicates), nameless),
    ):
        if (wrong := wrong | (indices < -1) | (indices >= count)).any():
            row = int(wrong.argmax())
            return (
                f"{kind} {row}'s {what} {indices[row]} is out of range: "
                f"the vocabulary has {count} {what}s, numbered from 0"
            )
    return _pair_fault(graph) or column_fault(graph)


def find_fault(graph: "SceneGraph") -> str | None:
    """What makes the graph's values unusable, in words, or None."""
    boxes = graph.boxes
    # Each test is false for a NaN.
    upright, finite = boxes[:, 2:] >= boxes[:, :2], np.isfinite(boxes)
    if not (_all(upright) and _all(finite)):
        index = int((upright.all(1) & finite.all(1)).argmin())
        kind = "inverted" if finite[index].all() else "NaN or infinite"
        box = ", ".join(f"{value:g}" for value in boxes[index])
        return f"object {index}'s box [{box}] is {kind}; boxes are [x1, y1, x2, y2]"
    for kind, scores in (("object", graph.scores), ("relation", graph.predicate_scores)):
        if not _all(fine := (scores >= 0) & (scores < np.inf)):
            index = int(fine.argmin())
            return f"{kind} {index}'s score is {scores[index]:g}; scores are probabilities"
    return _pair_fault(graph) or column_fault(graph)


def _all(tests: np.ndarray) -> bool:
    """`tests.all()`, but quicker on short arrays. Every line of a file is checked."""
    return bool(np.count_nonzero(tests) == tests.size)


def _pair_fault(graph: "SceneGraph") -> str | None:
    count = len(graph.labels)
    if _all(fine := (graph.pairs >= 0) & (graph.pairs < count)):
        return None
    index, end = np.argwhere(~fine)[0]
    return (
        f"relation {index}'s {('subject', 'object')[end]} index {graph.pairs[index, end]} is "
        f"out of range: the image has {count} objects, numbered from 0"
    )


def column_fault(graph: "SceneGraph") -> str | None:
    if not (graph.object_columns or graph.relation_columns or graph.extras):
        return None
    for where, names, record in (
        ("object_columns", graph.object_columns, ObjectRecord),
        ("relation_columns", graph.relation_columns, RelationRecord),
        ("extras", graph.extras, ImageRecord),
    ):
        if taken := names.keys() & record.__struct_fields__:
            return f"{where} cannot hold {min(taken)!r}, which is one of the format's own keys"
    for index, mask in enumerate(graph.object_columns.get("mask", ())):
        if mask is not None and (fault := mask_fault(mask, graph.size)):
            return f"object {index}'s mask {fault}"
    for index, track in enumerate(graph.object_columns.get("track", ())):
        if not isinstance(track, int | np.integer | None):
            return f"object {index}'s track is {track!r}, and not a whole number"
    time = graph.extras.get("time", 0)
    if not (isinstance(time, int | float | np.number) and np.isfinite(time)):
        return f"the time is {time!r}, and not a number of seconds"
    return None
