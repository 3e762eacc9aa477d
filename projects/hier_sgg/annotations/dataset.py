"""A data set: a sequence of scene graphs over one store."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise, starmap
from pathlib import Path
from typing import Any, overload

import numpy as np

from hier_sgg.files import StrPath
from hier_sgg.structures import SceneGraph, Vocabulary

from .collect import collect
from .folders import Ending, ImageFolders, shared_endings
from .others import Others, graph_fields, time_in
from .records import Annotations, Record, named
from .store import FOLLOWS, Store


class Dataset(Sequence[SceneGraph]):
    """Scene graphs whose indices are valid and whose boxes are clipped and not empty.

    Repeated relations and self-relations are as the file has them. Each graph's arrays are its
    own. A data set from `open_dataset` pickles as a path, and processes share its memory.

    Attributes:
        format: its file's key in `readers.FORMATS`.
        parents: the parent predicates that its relations name, as predictions do.
    """

    def __init__(self, store: Store, images: ImageFolders, rows: np.ndarray | None = None) -> None:
        self.store, self.images, self._subset = store, images, rows
        self.vocabulary: Vocabulary = store.header.vocabulary
        self.format, self.parents = store.header.format, tuple(store.header.parents)
        self._columns = store.columns
        self._rows: Any = range(len(store.columns["headers"])) if rows is None else rows

    @classmethod
    def from_graphs(
        cls, graphs: Iterable[SceneGraph], vocabulary: Vocabulary, images: StrPath | None = None
    ) -> "Dataset":
        """A data set in memory. Labels go by name; file names are absolute or below `images`."""
        annotations = Annotations(
            map(_to_record, graphs), named(vocabulary.objects), named(vocabulary.predicates)
        )
        store = collect(annotations, "the graphs")
        store.refuse_errors()
        store.log_problems()
        return cls(store, ImageFolders((Path(images or "").absolute(),)))

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, index: int) -> SceneGraph: ...
    @overload
    def __getitem__(self, index: slice) -> "Dataset": ...
    def __getitem__(self, index: int | slice) -> "SceneGraph | Dataset":
        if isinstance(index, slice):
            return self.subset(range(len(self))[index])
        row, columns = self._rows[index], self._columns
        start, end = columns["starts"][row : row + 2].tolist()
        objects, relations = slice(start[1], end[1]), slice(start[2], end[2])
        width, height, frame = (None if n < 0 else n for n in columns["headers"][row].tolist())
        triples = columns["relations"][relations].astype(np.int64)

        def optional(name: str, rows: slice) -> Any:
            return columns[name][rows].copy() if name in columns else None

        def scores(name: str, rows: slice) -> np.ndarray:
            values = optional(name, rows)
            return np.ones(rows.stop - rows.start, np.float32) if values is None else values

        parents = optional("parents", relations)
        others = {}
        if "others" in columns:
            first, last = columns["other_starts"][row : row + 2].tolist()
            others = graph_fields(columns["others"][first:last].data)
        return SceneGraph(
            vocabulary=self.vocabulary,
            file_name=self._name(start[0], end[0]),
            width=width,
            height=height,
            frame=frame,
            boxes=columns["boxes"][objects].copy(),
            labels=columns["labels"][objects].astype(np.int64),
            scores=scores("scores", objects),
            pairs=triples[:, :2],
            predicates=triples[:, 2],
            predicate_scores=scores("predicate_scores", relations),
            parents=None if parents is None else self._parent_names[parents],
            parent_scores=optional("parent_scores", relations),
            **others,
        )

    def __iter__(self) -> Iterator[SceneGraph]:
        return (self[index] for index in range(len(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Dataset, (self.store, self.images, self._subset)

    def __repr__(self) -> str:
        objects, relations = self.counts().sum(axis=0)
        return f"Dataset({len(self):,} images, {objects:,} objects, {relations:,} relations)"

    def subset(self, indices: Any) -> "Dataset":
        """The images that indices or a mask pick, in that order. The store is shared."""
        indices = np.asarray(indices if hasattr(indices, "__len__") else list(indices))
        rows = self._row_array()
        return Dataset(self.store, self.images, rows[indices] if indices.size else rows[:0])

    def file_name(self, index: int) -> str:
        row = self._rows[index]
        return self._name(*self._columns["starts"][row : row + 2, 0].tolist())

    def time(self, index: int) -> float | None:
        """A video frame's time in seconds, if its record gives one."""
        if "others" not in self._columns:
            return None
        row = self._rows[index]
        first, last = self._columns["other_starts"][row : row + 2].tolist()
        return time_in(self._columns["others"][first:last].data)

    def image_path(self, index: int) -> Path:
        """The image's file or, if there is none, where it should be."""
        return self.images.find(self.file_name(index), lambda: self._shared_endings)

    def index_of(self, file_name: str, frame: int | None = None) -> int | None:
        """The first image of that name and, in a video, of that frame."""
        return self._index.get((file_name, -1 if frame is None else frame))

    def was_read_from(self, path: Path) -> bool:
        """Whether `path` is the annotation file, or one that was read with it."""
        files = (file for file, stamp in self.store.header.files.items() if stamp)
        return path.exists() and any(map(path.samefile, files))

    # The whole set at once, in the order of its images: I images, N objects, R relations.

    def file_names(self) -> list[str]:
        text, starts = self._columns["names"].tobytes(), self._columns["starts"][:, 0]
        spans = zip(
            starts[self._row_array()].tolist(), starts[self._row_array() + 1].tolist(), strict=True
        )
        return [text[start:end].decode(errors="surrogateescape") for start, end in spans]

    def sizes(self) -> np.ndarray:
        """(I, 2) width and height, -1 where the annotations give none."""
        return self._columns["headers"][self._row_array(), :2]

    def frames(self) -> np.ndarray:
        """(I,) each image's frame in its video, -1 for a photo."""
        return self._columns["headers"][self._row_array(), 2]

    def coco_ids(self) -> list[str]:
        """Each image's id in a COCO file or in COCO results, and else an empty string."""
        if self.format not in ("coco", "coco_results"):
            return [""] * len(self)
        places = self.store.places()
        return [places[row].removeprefix("image id ") for row in self._rows]

    def counts(self) -> np.ndarray:
        """(I, 2) each image's number of objects and of relations."""
        return np.diff(self._columns["starts"][:, 1:], axis=0)[self._row_array()]

    def labels(self) -> np.ndarray:
        """(N,) every object's class, -1 if it has no name."""
        return self._columns["labels"][self._members(1)].astype(np.int64)

    def relations(self) -> np.ndarray:
        """(R, 3) every relation's subject and object, as indices into `labels()`, and predicate."""
        relations = self._columns["relations"][self._members(2)].astype(np.int64)
        objects, counts = self.counts().T
        relations[:, :2] += (objects.cumsum() - objects).repeat(counts)[:, None]
        return relations

    def boxes(self) -> np.ndarray:
        """(N, 4) every object's box."""
        return self._columns["boxes"][self._members(1)]

    def triplets(self) -> np.ndarray:
        """(R, 3) every relation's subject class, object class and predicate."""
        triplets = self.relations()
        triplets[:, :2] = self.labels()[triplets[:, :2]]
        return triplets

    def triplet_boxes(self) -> np.ndarray:
        """(R, 2, 4) every relation's subject box and object box."""
        return self.boxes()[self.relations()[:, :2]]

    def column(self, name: str) -> np.ndarray | None:
        """A column of `store.FOLLOWS`, such as the (N,) "scores", if the set has it."""
        has_it = name in self._columns
        return self._columns[name][self._members(FOLLOWS[name])] if has_it else None

    def _members(self, axis: int) -> np.ndarray:
        """The store's rows for our objects (axis 1) or our relations (axis 2)."""
        if self._subset is None:
            return np.arange(self._columns["starts"][-1, axis])
        rows, counts = self._row_array(), self.counts()[:, axis - 1]
        shift = self._columns["starts"][rows, axis] - (counts.cumsum() - counts)
        return np.arange(counts.sum()) + shift.repeat(counts)

    def _row_array(self) -> np.ndarray:
        return np.arange(len(self)) if self._subset is None else self._subset

    def _name(self, start: int, end: int) -> str:
        return self._columns["names"][start:end].tobytes().decode(errors="surrogateescape")

    @cached_property
    def _index(self) -> dict[tuple[str, int], int]:
        frames = self.frames().tolist()
        return {(self.file_name(i), frames[i]): i for i in reversed(range(len(self)))}

    @cached_property
    def _shared_endings(self) -> set[Ending]:
        """Of the whole store, since a photo belongs to its record in any subset."""
        return shared_endings(starmap(self._name, pairwise(self._columns["starts"][:, 0].tolist())))

    @cached_property
    def _parent_names(self) -> np.ndarray:
        return np.array([*self.parents, None], object)


def _to_record(graph: SceneGraph) -> Record:
    names = graph.vocabulary
    return Record(
        graph.file_name,
        graph.width,
        graph.height,
        graph.boxes.tolist(),
        [
            None if label == -1 else _name_of(label, names.objects)
            for label in graph.labels.tolist()
        ],
        [
            (
                *pair,
                None if p == -1 and graph.parents is not None else _name_of(p, names.predicates),
            )
            for pair, p in zip(graph.pairs.tolist(), graph.predicates.tolist(), strict=True)
        ],
        frame=graph.frame,
        predicted={
            name: values
            for name in ("scores", "predicate_scores", "parents", "parent_scores")
            if (values := getattr(graph, name)) is not None
        },
        others=Others(
            {**graph.object_columns}, graph.relation_columns, graph.extras, graph.trimmed
        ),
    )


def _name_of(index: int, names: tuple[str, ...]) -> str | int:
    """An index out of range stays a number, to be reported as a bad label."""
    return names[index] if 0 <= index < len(names) else index
