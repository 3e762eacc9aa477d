"""Scene-Graph-Benchmark's eval_results.pytorch: a test set, and every score that a model gave.

It holds two lists of `BoxList`s, with inclusive boxes, and with 0 for the background among classes
and predicates. Its images are named in the visual_info.json that is written with it.
"""

from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import Any, TypeVar

import msgspec
import numpy as np

from hier_sgg.errors import InputError
from hier_sgg.structures import Candidates, SceneGraph, Vocabulary, triplet_score
from hier_sgg.structures.jsonl import vocabulary_files
from hier_sgg.words import read_words

from ..records import Annotations, Record, numbered
from ..source import Source
from ..torch_files import TorchFile

T = TypeVar("T")

SPLITS = ("predictions", "truth")
LISTED = 100  # The largest K of the benchmark's figures.
_ADVICE = 'Put a vocabulary.json beside it: {"objects": […], "predicates": […]}, without background'


class _Image(msgspec.Struct, gc=False):
    img_file: str


class _NamedBoxes(msgspec.Struct):
    groundtruth: list[tuple[float, float, float, float, str]]


class Results:
    """The file's images, each read when it is asked for.

    Attributes:
        folders: where the photos were when the file was written.
    """

    def __init__(self, source: Source) -> None:
        self._path, self._file = source.path, TorchFile(source, ("BoxList",))
        match self._file.content:
            case {"groundtruths": list(a), "predictions": list(b)} if len(a) == len(b):
                self._truths, self._predictions = a, b
            case _:
                raise InputError(
                    f"{source.path} is not Scene-Graph-Benchmark's eval_results.pytorch, which "
                    "has as many `groundtruths` as `predictions`"
                )
        if beside := source.beside(*(file.name for file in vocabulary_files(source.path))):
            self.vocabulary = Vocabulary.load(beside.path)
        else:
            self.vocabulary = Vocabulary(
                read_words("vg150", "objects"), read_words("vg150", "predicates")
            )
        info = source.beside("visual_info.json")
        listed = [image.img_file for image in info.elements(_Image)] if info else range(len(self))
        photos = [PurePosixPath(str(photo)) for photo in listed]
        if len(photos) != len(self):
            raise InputError(
                f"{source.path} has {len(self):,} images, and the visual_info.json beside it "
                f"has {len(photos):,}"
            )
        self._names = [photo.name for photo in photos]
        self.folders = list(dict.fromkeys(str(photo.parent) for photo in photos))
        if info and photos:
            self._check_names(next(info.elements(_NamedBoxes)))

    def __len__(self) -> int:
        return len(self._truths)

    def truth(self, image: int) -> SceneGraph:
        def read(boxes: Any) -> SceneGraph:
            rows = self._field(boxes, "relation_tuple").reshape(-1, 3) - [0, 0, 1]
            return self._graph(image, boxes, "labels", relations=rows)

        return self._checked(read, self._truths, image)

    def candidates(self, image: int) -> Candidates:
        def read(boxes: Any) -> Candidates:
            scores = self._field(boxes, "pred_scores")
            objects = self._graph(image, boxes, "pred_labels", scores=scores)
            pairs = self._field(boxes, "rel_pair_idxs").astype(np.int64).reshape(-1, 2)
            table, width = self._field(boxes, "pred_rel_scores"), len(self.vocabulary.predicates)
            if table.shape != (len(pairs), 1 + width):
                raise ValueError(
                    f"its scores have the shape {table.shape}, for {len(pairs):,} pairs and "
                    f"{width} predicates. {_ADVICE}"
                )
            if len(pairs) and not 0 <= pairs.min() <= pairs.max() < len(scores):
                raise ValueError(f"a pair is out of range for {len(scores)} objects")
            if not table.min(initial=0) >= 0:
                raise ValueError("a predicate's score is negative or NaN")
            return Candidates(objects, pairs, table[:, 1:])

        return self._checked(read, self._predictions, image)

    def _checked(self, read: Callable[[Any], T], box_lists: list[Any], image: int) -> T:
        try:
            return read(box_lists[image])
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            cause = f"it has no field {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{self._path}, record {image + 1}: {cause}") from None

    def _field(self, boxes: Any, name: str) -> np.ndarray:
        return self._file.array(boxes.extra_fields[name])

    def _graph(self, image: int, boxes: Any, label_field: str, **fields: Any) -> SceneGraph:
        if boxes.mode != "xyxy":
            raise ValueError(f"its boxes are {boxes.mode}, and not xyxy")
        labels, classes = self._field(boxes, label_field), len(self.vocabulary.objects)
        if labels.max(initial=0) > classes:
            raise ValueError(f"it has class {labels.max()}, of only {classes}. {_ADVICE}")
        corners = np.add(self._file.array(boxes.bbox), (0, 0, 1, 1))
        fields["width"], fields["height"] = map(int, boxes.size)
        return SceneGraph.build(self.vocabulary, self._names[image], corners, labels - 1, **fields)

    def _check_names(self, first: _NamedBoxes) -> None:
        for (*_, name), own in zip(first.groundtruth, self.truth(0).label_names, strict=False):
            if name != own:
                raise InputError(
                    f"{self._path}: visual_info.json has {name!r} for the class that would be read "
                    f"as {own!r}. {_ADVICE}"
                )


def read(source: Source, split: str | None) -> Annotations:
    results = Results(source)

    def records() -> Iterator[Record]:
        for image in range(len(results)):
            graph = results.truth(image)
            relations, predicted = np.column_stack([graph.pairs, graph.predicates]), None
            if split != "truth":
                candidates = results.candidates(image)
                rows, predicates = _listed(candidates, graph)
                graph = candidates.objects
                relations = np.column_stack([candidates.pairs[rows], predicates])
                scores = candidates.scores[rows, predicates].tolist()
                predicted = {"scores": graph.scores.tolist(), "predicate_scores": scores}
            yield Record(
                graph.file_name,
                graph.width,
                graph.height,
                graph.boxes.tolist(),
                [None if label < 0 else label for label in graph.labels.tolist()],
                relations.tolist(),
                predicted=predicted,
            )

    names = results.vocabulary
    return Annotations(
        records(), numbered(names.objects), numbered(names.predicates), folders=results.folders
    )


def _listed(candidates: Candidates, truth: SceneGraph) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of the scores that the benchmark's own figures read.

    Those are the best triplets with and without the graph constraint and, where the boxes may be
    the given ones, the best of each annotated pair.
    """
    table, count = candidates.scores, len(candidates.objects.labels)
    subjects, objects = candidates.objects.scores[candidates.pairs.T]
    best = table.argmax(axis=1)
    scores = triplet_score(subjects, objects, table[np.arange(len(best)), best])
    rows = np.argsort(-scores, kind="stable")[:LISTED]
    # The best triplets without the constraint are among those of these pairs.
    scores = triplet_score(subjects[rows, None], objects[rows, None], table[rows]).ravel()
    places, predicates = np.divmod(np.argsort(-scores, kind="stable")[:LISTED], table.shape[1])
    cells = [np.column_stack([rows[places], predicates])]
    if count == len(truth.labels):
        annotated = np.isin(candidates.pairs @ [count, 1], truth.pairs @ [count, 1])
        rows = np.concatenate([rows, np.flatnonzero(annotated)])
    cells.append(np.column_stack([rows, best[rows]]))
    rows, predicates = np.unique(np.concatenate(cells), axis=0).T
    return rows, predicates
