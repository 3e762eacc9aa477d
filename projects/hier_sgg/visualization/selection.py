"""Choosing the few objects and relations that a picture shows."""

from dataclasses import dataclass

import numpy as np

from hier_sgg.errors import InputError
from hier_sgg.graphs.choice import may_repeat_objects
from hier_sgg.graphs.repeats import CONFIDENT, first_of_each, merge_objects
from hier_sgg.hierarchy import Hierarchy, mirrored_predicates
from hier_sgg.structures import SceneGraph, box_areas
from hier_sgg.structures.masks import Mask
from hier_sgg.structures.scene_graph import UNNAMED

MAX_RELATIONS = 12
RELATION_LIMIT = 100  # Far more than a picture can show legibly.
SHARE_OF_BEST = 0.15  # Without `min_score`, a relation needs this share of the best one's score.
ROOM_FOR_OBJECTS = 12  # Objects without a relation are added until this many are shown.


@dataclass(frozen=True)
class Node:
    """A shown object. `number` tells it from others of its class, from left to right."""

    label: str
    number: int | None
    box: np.ndarray
    mask: Mask | None = None
    track: int | None = None


@dataclass(frozen=True)
class Edge:
    """A shown relation between two nodes. `score` is the triplet's, or None in ground truth."""

    subject: int
    object: int
    predicate: str
    parent: str
    score: float | None
    stepped_back: bool


@dataclass(frozen=True)
class Selection:
    """What to draw, best relation first, and what became of the rest.

    Attributes:
        repeats: relations that say the same as another, once duplicate objects are merged.
        left_out: other relations that are not shown.
        objects_left_out: objects that are neither shown nor duplicates.
    """

    nodes: list[Node]
    edges: list[Edge]
    repeats: int
    left_out: int
    objects_left_out: int


def select(
    graph: SceneGraph,
    hierarchy: Hierarchy | None = None,
    max_relations: int = MAX_RELATIONS,
    min_score: float | None = None,
) -> Selection:
    """Reduce a graph to what a person can read. The arguments are `draw_scene_graph`'s."""
    if not 0 <= max_relations <= RELATION_LIMIT:
        raise InputError(f"a picture shows 0 to {RELATION_LIMIT} relations, not {max_relations}")
    if min_score is not None and not 0 <= min_score <= 1:
        raise InputError(f"the lowest score to show must be from 0 to 1, not {min_score}")
    total = len(graph.pairs)
    graph = finite_part(graph)
    if not graph.trimmed:  # A short graph has its own order.
        graph = graph.select_relations(graph.rank_order())
    predicted = is_predicted(graph)
    names, scores = graph.predicate_names, graph.triplet_scores

    owners = merge_objects(graph) if may_repeat_objects(graph) else np.arange(len(graph.labels))
    pairs = owners[graph.pairs]
    # A predicted relation between two copies of one object says nothing.
    twins = predicted & (pairs[:, 0] == pairs[:, 1]) & (graph.pairs[:, 0] != graph.pairs[:, 1])
    usable = np.flatnonzero((pairs >= 0).all(1) & ~twins)
    rows = first_of_each(usable, [(*pairs[row].tolist(), names[row]) for row in usable])
    repeats = len(usable) - len(rows)

    if predicted:
        rows = first_of_each(rows, [frozenset(pair) for pair in pairs[rows].tolist()])
        if min_score is None:
            min_score = SHARE_OF_BEST * scores[rows].max(initial=0)
        rows = rows[scores[rows] >= min_score][:max_relations]
    elif len(rows) > max_relations:
        rows = rows[_varied(graph.boxes, pairs[rows], [names[r] for r in rows], max_relations)]

    distinct = np.flatnonzero(owners == np.arange(len(owners)))
    shown = _objects_to_show(graph, distinct, pairs[rows])
    parents = parent_names(graph.select_relations(rows), hierarchy)
    edges = [
        Edge(
            subject=shown.index(pairs[row, 0]),
            object=shown.index(pairs[row, 1]),
            predicate=names[row],
            parent=parent,
            score=float(scores[row]) if predicted else None,
            stepped_back=bool(graph.predicates[row] < 0),
        )
        for row, parent in zip(rows, parents, strict=True)
    ]
    left_out = total - repeats - len(edges)
    # A graph without duplicates keeps the numbers that its sentences and the viewer give.
    nodes = _nodes(graph, shown, distinct if len(distinct) == len(owners) else np.array(shown))
    return Selection(nodes, edges, repeats, left_out, len(distinct) - len(shown))


def finite_part(graph: SceneGraph) -> SceneGraph:
    graph = graph.select_objects(np.isfinite(graph.boxes).all(1) & np.isfinite(graph.scores))
    return graph.select_relations(np.isfinite(graph.predicate_scores))


def is_predicted(graph: SceneGraph) -> bool:
    """A graph whose scores are all 1 is taken as ground truth."""
    return bool((graph.scores != 1).any() or (graph.predicate_scores != 1).any())


def _varied(boxes: np.ndarray, pairs: np.ndarray, names: list[str], count: int) -> list[int]:
    """Pick up to `count` of R equally true relations: rare predicates, large objects, new pairs.

    Left and right, which the photo shows by itself, take at most a third of the places.
    """
    predicates, kinds, frequencies = np.unique(names, return_inverse=True, return_counts=True)
    sided = (mirrored_predicates(predicates.tolist()) != np.arange(len(predicates)))[kinds]
    ends = np.sort(pairs, axis=1)
    worth = (1 + box_areas(boxes)[pairs].min(1)) ** 0.25 / frequencies[kinds] ** 0.75
    worth[sided] *= 0.3
    degrees = np.zeros(len(boxes), np.int64)
    chosen: list[int] = []
    while len(chosen) < count and worth.any():
        # A relation that joins what is shown costs no new box, but a hub soon gets crowded.
        joining = np.where(degrees > 0, 1.5 * 0.85**degrees, 1)[pairs].prod(1)
        best = int(np.argmax(worth * joining))
        chosen.append(best)
        degrees[pairs[best]] += 1
        worth[kinds == kinds[best]] *= 0.7
        worth[(ends == ends[best]).all(1)] *= 0.01
        worth[best] = 0
        if sided[chosen].sum() >= count / 3:
            worth[sided] = 0
    return chosen


def _objects_to_show(graph: SceneGraph, distinct: np.ndarray, pairs: np.ndarray) -> list[int]:
    """The ends of `pairs` and, where there is room, confident objects; from left to right."""
    related = np.unique(pairs)
    lone = np.setdiff1d(distinct[graph.scores[distinct] >= CONFIDENT], related)
    lone = lone[np.lexsort((-box_areas(graph.boxes[lone]), -graph.scores[lone]))]
    shown = np.concatenate([related, lone[: max(ROOM_FOR_OBJECTS - len(related), 0)]])
    return shown[np.argsort(graph.boxes[shown][:, [0, 2]].sum(1), kind="stable")].tolist()


def _nodes(graph: SceneGraph, shown: list[int], counted: np.ndarray) -> list[Node]:
    """The `shown` objects, numbered among the `counted` ones."""
    keep = np.isin(np.arange(len(graph.labels)), counted)
    numbers = dict(
        zip(sorted(counted.tolist()), graph.select_objects(keep).object_numbers, strict=True)
    )
    labels, masks = graph.label_names, graph.object_columns.get("mask", [None] * len(keep))
    tracks = graph.tracks
    return [
        Node(labels[i] or UNNAMED, numbers[i], graph.boxes[i], masks[i], tracks[i]) for i in shown
    ]


def parent_names(graph: SceneGraph, hierarchy: Hierarchy | None) -> list[str]:
    """Each relation's parent: the graph's own, else the hierarchy's, else its predicate."""
    own = [None] * len(graph.pairs) if graph.parents is None else graph.parents
    return [
        parent or (hierarchy and hierarchy.parent_of(name)) or name
        for parent, name in zip(own, graph.predicate_names, strict=True)
    ]
