"""One image's scene graph, and the scored candidates that a model emits for it.

Shape letters: N objects, R relations, P ordered pairs, K predicates (without background).
Boxes are continuous [x1, y1, x2, y2] in the original image's pixels.
"""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hier_sgg.errors import InputError

from .checks import checked_array, checked_columns, structure_fault
from .masks import resize_mask
from .vocabulary import Vocabulary

if TYPE_CHECKING:
    import networkx as nx

UNNAMED = "object"  # What sentences and pictures call an object that has no name.


def triplet_score(subject: Any, object: Any, predicate: Any) -> Any:
    """The score that triplets rank by, from float32 arrays or tensors that broadcast."""
    return subject * object * predicate


def adjust_for_prior(scores: Any, counts: Any, tau: float) -> Any:
    """Logit adjustment: divide (P, K) probabilities by (K,) float32 counts to the power τ.

    Each row keeps its sum, the probability that the pair is related. Works on arrays and tensors.
    """
    if not tau:
        return scores
    weighted = scores * counts.clip(min=1) ** -tau
    return weighted / weighted.sum(1)[:, None].clip(min=1e-37) * scores.sum(1)[:, None].clip(max=1)


def renumber_pairs(pairs: Any, keep: Any) -> tuple[Any, Any]:
    """Follow the removal of objects. Works on arrays and on tensors.

    Args:
        pairs: (R, 2) subject and object indices.
        keep: (N,) bool, the objects that stay.

    Returns:
        The (R', 2) pairs that kept both ends, renumbered, and the (R,) mask that picks them.
    """
    whole = keep[pairs[:, 0]] & keep[pairs[:, 1]]
    return (keep.cumsum(0) - 1)[pairs[whole]], whole


def _rows(values: np.ndarray | None, which: np.ndarray | slice) -> np.ndarray | None:
    return None if values is None else values[which]


@dataclass(frozen=True, eq=False, kw_only=True)
class SceneGraph:
    """The objects of one image and the relations between them: ground truth or a prediction.

    Attributes:
        boxes: (N, 4) float32.
        labels: (N,) indices into `vocabulary.objects`, or -1 for an object without a name.
        scores: (N,) float32, 1 for ground truth.
        pairs: (R, 2) subject and object indices. A pair may repeat.
        predicates: (R,) indices into `vocabulary.predicates`, or -1 for a relation that stepped
            back to its parent.
        predicate_scores: (R,) float32, the predicate's probability; 1 for ground truth.
        parents: (R,) str objects, each predicate's parent; None where it is not known.
        parent_scores: (R,) float32, the parent's probability; NaN where it is not known.
        object_features: (N, D) float32, from a predictor that was asked for features.
        relation_features: (R, D') float32, likewise.
        object_columns: further values by name, each an array of N rows with None where an object
            has none. "mask" holds COCO's compressed RLE, and "track" whole numbers.
        relation_columns: likewise, of R rows.
        extras: further values of the whole image. "time" is a video frame's, in seconds.
        trimmed: whether this is less than the full ranked list, which the protocols score.
        image: the (H, W, 3) uint8 RGB photo, for display in a notebook. It may be smaller than
            `size`, and is never serialised.
    """

    vocabulary: Vocabulary
    file_name: str
    width: int | None = None
    height: int | None = None
    frame: int | None = None
    boxes: np.ndarray
    labels: np.ndarray
    scores: np.ndarray
    pairs: np.ndarray
    predicates: np.ndarray
    predicate_scores: np.ndarray
    parents: np.ndarray | None = None
    parent_scores: np.ndarray | None = None
    object_features: np.ndarray | None = None
    relation_features: np.ndarray | None = None
    object_columns: dict[str, np.ndarray] = field(default_factory=dict)
    relation_columns: dict[str, np.ndarray] = field(default_factory=dict)
    extras: dict[str, Any] = field(default_factory=dict)
    trimmed: bool = False
    image: np.ndarray | None = None

    @classmethod
    def build(
        cls,
        vocabulary: Vocabulary,
        file_name: str,
        boxes: Any = (),
        labels: Any = None,
        relations: Any = (),
        *,
        scores: Any = None,
        predicate_scores: Any = None,
        **fields: Any,
    ) -> "SceneGraph":
        """Make a graph from lists or arrays, and check that they fit each other.

        Args:
            labels: (N,) indices into `vocabulary.objects`. Without them, no object has a name.
            relations: (R, 3) subject, object and predicate indices.
            fields: any other attributes.
        """
        try:
            boxes = checked_array("boxes", boxes, np.float32, ("N", 4))
            rows = checked_array("relations", relations, np.int64, ("R", 3))
            n, r = len(boxes), len(rows)
            fields["labels"] = np.full(n, -1) if labels is None else labels
            fields["scores"] = np.ones(n) if scores is None else scores
            fields["predicate_scores"] = (
                np.ones(r) if predicate_scores is None else predicate_scores
            )
            for name, dtype, shape in (
                ("labels", np.int64, (n,)),
                ("scores", np.float32, (n,)),
                ("predicate_scores", np.float32, (r,)),
                ("parents", object, (r,)),
                ("parent_scores", np.float32, (r,)),
                ("object_features", np.float32, (n, "D")),
                ("relation_features", np.float32, (r, "D")),
            ):
                if fields.get(name) is not None:
                    fields[name] = checked_array(name, fields[name], dtype, shape)
            for kind, count in ("object", n), ("relation", r):
                columns = fields.get(f"{kind}_columns") or {}
                fields[f"{kind}_columns"] = checked_columns(kind, columns, count)
            graph = cls(
                vocabulary=vocabulary,
                file_name=file_name,
                boxes=boxes,
                pairs=rows[:, :2],
                predicates=rows[:, 2],
                **fields,
            )
            if fault := structure_fault(graph):
                raise InputError(fault)
        except InputError as error:
            raise InputError(f"{file_name}: {error}" if file_name else str(error)) from None
        return graph

    @property
    def size(self) -> tuple[int, int] | None:
        """Width and height, if they are known."""
        return (self.width, self.height) if self.width and self.height else None

    @property
    def label_names(self) -> list[str]:
        """Each object's class; "" for an object without a name."""
        names = self.vocabulary.objects
        return [names[label] if label >= 0 else "" for label in self.labels.tolist()]

    @property
    def tracks(self) -> list[int | None]:
        """Each object's track in a video, or None."""
        column = self.object_columns.get("track", [None] * len(self.labels))
        return [None if track is None else int(track) for track in column]

    @property
    def object_numbers(self) -> list[int | None]:
        """Each object's place in its class, from 1 at the left; None for a class's only one.

        Objects without a name are always numbered, along with any class that is called "object".
        An object with a track keeps one number through its video: that of its "name" column, if
        this is its class with or without a number, and else the track itself.
        """
        labels = [name or UNNAMED for name in self.label_names]
        totals, seen = Counter(labels), Counter[str]()
        numbers: list[int | None] = [None] * len(labels)
        for index in np.argsort(self.boxes[:, 0] + self.boxes[:, 2], kind="stable"):
            if totals[label := labels[index]] > 1 or self.labels[index] < 0:
                numbers[index] = seen[label] = seen[label] + 1
        names = self.object_columns.get("name", [None] * len(labels))
        for index, track in enumerate(self.tracks):
            if track is not None:
                own = re.fullmatch(
                    rf"{re.escape(labels[index])}(?: (\d{{1,18}}))?", str(names[index])
                )
                numbers[index] = track if not own else int(own[1]) if own[1] else None
        return numbers

    @property
    def object_names(self) -> list[str]:
        """Labels that tell objects apart, such as "person 2", or "object 1" without a name."""
        pairs = zip(self.label_names, self.object_numbers, strict=True)
        return [label if n is None else f"{label or UNNAMED} {n}" for label, n in pairs]

    @property
    def predicate_names(self) -> list[str]:
        """Each relation's name, which is its parent's if it stepped back."""
        parents = [""] * len(self.predicates) if self.parents is None else self.parents
        return [
            self.vocabulary.predicates[predicate] if predicate >= 0 else parent
            for predicate, parent in zip(self.predicates, parents, strict=True)
        ]

    @property
    def triplet_scores(self) -> np.ndarray:
        """(R,) float32."""
        subjects, objects = self.scores[self.pairs.T]
        return triplet_score(subjects, objects, self.predicate_scores)

    def rank_order(self) -> np.ndarray:
        """(R,) relation indices, best first. Ties go by subject, object, then predicate index."""
        keys = (self.predicates, self.pairs[:, 1], self.pairs[:, 0], -self.triplet_scores)
        return np.lexsort(keys)

    def select_relations(self, which: np.ndarray | slice) -> "SceneGraph":
        """Keep the relations that a mask, an index array or a slice picks."""
        return replace(
            self,
            pairs=self.pairs[which],
            predicates=self.predicates[which],
            predicate_scores=self.predicate_scores[which],
            parents=_rows(self.parents, which),
            parent_scores=_rows(self.parent_scores, which),
            relation_features=_rows(self.relation_features, which),
            relation_columns={name: rows[which] for name, rows in self.relation_columns.items()},
        )

    def select_objects(self, keep: np.ndarray) -> "SceneGraph":
        """Keep the objects of an (N,) mask, and the relations between them."""
        pairs, whole = renumber_pairs(self.pairs, keep)
        return replace(
            self.select_relations(whole),
            boxes=self.boxes[keep],
            labels=self.labels[keep],
            scores=self.scores[keep],
            object_features=_rows(self.object_features, keep),
            object_columns={name: rows[keep] for name, rows in self.object_columns.items()},
            pairs=pairs,
        )

    def resized(self, source: tuple[int, int], target: tuple[int, int]) -> "SceneGraph":
        """Follow the resizing of the image from one (width, height) to another, masks too."""
        boxes = (self.boxes * np.tile(target, 2) / np.tile(source, 2)).astype(np.float32)
        columns = self.object_columns
        if "mask" in columns:
            masks = (mask and resize_mask(mask, target) for mask in columns["mask"])
            columns = columns | {"mask": np.fromiter(masks, object)}
        return replace(self, boxes=boxes, width=target[0], height=target[1], object_columns=columns)

    # The modules that the conversions need are built on this one, so they are imported late.

    def to_json(self) -> str:
        """The graph as one line of JSON Lines, without its features or its image."""
        from .jsonl import to_json

        return to_json(self).decode()

    def to_sentences(self) -> list[str]:
        """One for each relation, in the graph's order, such as "person 2 ride horse"."""
        names, rows = self.object_names, zip(self.pairs, self.predicate_names, strict=True)
        return [f"{names[a]} {predicate} {names[b]}" for (a, b), predicate in rows]

    def to_networkx(self) -> "nx.MultiDiGraph":
        """Nodes are object indices, and an edge's key is its relation's index."""
        from .convert import to_networkx

        return to_networkx(self)

    def to_dot(self) -> str:
        """Source for Graphviz, in which names are always plain text."""
        from .convert import to_dot

        return to_dot(self)

    def _repr_html_(self) -> str:
        """What a notebook shows. This is the one import against the order of the folders."""
        from hier_sgg.visualization import picture_html

        return picture_html(self)

    def __repr__(self) -> str:
        return (
            f"SceneGraph({self.file_name!r}, {len(self.labels)} objects, "
            f"{len(self.predicates)} relations)"
        )


@dataclass(frozen=True, eq=False)
class Candidates:
    """All that a model scored in one image. A protocol ranks and cuts it into a `SceneGraph`.

    Attributes:
        objects: a graph without relations.
        pairs: (P, 2) distinct ordered pairs of those objects.
        scores: (P, K) float32 predicate probabilities. What a row lacks of 1 is the probability
            that the pair is not related.
    """

    objects: SceneGraph
    pairs: np.ndarray
    scores: np.ndarray
