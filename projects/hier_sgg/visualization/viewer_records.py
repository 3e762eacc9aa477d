"""What the viewer is told of an image: its lists of relations, and which of them are hits."""

from dataclasses import replace
from typing import Any

import numpy as np

from hier_sgg.annotations import Dataset
from hier_sgg.annotations.images import Photo
from hier_sgg.graphs.repeats import CONFIDENT, first_of_each
from hier_sgg.hierarchy import Hierarchy
from hier_sgg.metrics import PROTOCOLS, GroundTruth
from hier_sgg.metrics.matching import Matcher
from hier_sgg.metrics.protocols import Match
from hier_sgg.metrics.ranking import Batch
from hier_sgg.structures import SceneGraph

from .colors import Palette
from .overlay import extent_of
from .selection import finite_part, parent_names

MATCH = PROTOCOLS["vg150"].match("sgdet")  # Hits are those of R@100.
TRUE_RELATIONS = 2000  # The most that are listed.
LONE_OBJECTS = 100


class Records:
    """The arguments are `Viewer`'s."""

    def __init__(
        self, hierarchy: Hierarchy | None, palette: Palette, truth: Dataset | None, predicted: bool
    ) -> None:
        self._hierarchy, self._palette, self._dataset = hierarchy, palette, truth
        self._predicted = predicted
        self._truth = None if truth is None else GroundTruth(truth, hierarchy=hierarchy)

    def describe(self, graph: SceneGraph, photo: Photo | None) -> dict[str, Any]:
        """A record with a `prediction`, a `truth` or both."""
        graph = self._with_common_parents(finite_part(graph))
        record: dict[str, Any] = {"name": graph.file_name, "frame": graph.frame}
        record["size"] = extent_of(graph, photo).tolist()
        if not self._predicted:
            return record | {"truth": self._panel(graph, slice(TRUE_RELATIONS))}

        order = graph.rank_order()
        best = first_of_each(np.arange(len(order)), list(map(tuple, graph.pairs[order].tolist())))
        listed = order[best[: MATCH.ranking.top_k]]
        record["prediction"] = self._panel(graph, listed)
        if self._dataset is None:
            return record
        if (image := self._dataset.index_of(graph.file_name, graph.frame)) is not None:
            truth = self._with_common_parents(self._dataset[image])
            record["truth"] = self._panel(truth, slice(TRUE_RELATIONS))
            record["hits"] = self._hits(graph.select_relations(listed), image)
        return record

    def _panel(self, whole: SceneGraph, listed: np.ndarray | slice) -> dict[str, Any]:
        graph = whole.select_relations(listed)
        keep = graph.scores >= CONFIDENT
        keep[np.argsort(-graph.scores, kind="stable")[LONE_OBJECTS:]] = False
        keep[graph.pairs] = True
        graph = graph.select_objects(keep)
        objects = zip(graph.label_names, graph.object_names, strict=True)
        relations = zip(graph.predicate_names, parent_names(graph, self._hierarchy), strict=True)
        boxes, scores = graph.boxes.astype(float).round(1), graph.triplet_scores.tolist()
        return {
            "objects": [
                {
                    "label": label,
                    "name": name,
                    "box": boxes[index].tolist(),
                    "score": _short(graph.scores[index]),
                }
                for index, (label, name) in enumerate(objects)
            ],
            "relations": [
                {
                    "pair": graph.pairs[row].tolist(),
                    "fine": name if graph.predicates[row] >= 0 else None,
                    "parent": parent,
                    "color": self._palette[parent],
                    "score": _short(scores[row]),
                }
                for row, (name, parent) in enumerate(relations)
            ],
            "leftOut": len(whole.pairs) - len(graph.pairs),
        }

    def _hits(self, graph: SceneGraph, image: int) -> dict[str, list[tuple[int, int]]]:
        fine = self._links(graph, image, MATCH)
        if self._hierarchy is None:
            return {"fine": fine, "parent": fine}
        # Stepped back, a predicate has its parent even if the ground truth never uses it.
        parents = np.array(parent_names(graph, self._hierarchy), object)
        graph = replace(graph, predicates=np.full(len(parents), -1), parents=parents)
        return {"fine": fine, "parent": self._links(graph, image, MATCH.at("parent"))}

    def _links(self, graph: SceneGraph, image: int, match: Match) -> list[tuple[int, int]]:
        """For each true relation that is hit: (the first relation that hits it, the true one)."""
        assert self._truth is not None
        matcher = Matcher(self._truth, batch := Batch([graph]), np.array([image]))
        links = matcher.hits(match)
        found = matcher.ranked(match.ranking)[0][links.triplets]
        row_of = {tuple(pair): row for row, pair in enumerate(graph.pairs.tolist())}
        pairs = zip(batch.subjects[found], batch.objects[found], strict=True)
        rows = zip(pairs, (links.rows - self._truth.row_offsets[image]).tolist(), strict=True)
        return [(row_of[pair], row) for pair, row in rows if row < TRUE_RELATIONS]

    def _with_common_parents(self, graph: SceneGraph) -> SceneGraph:
        """With ground truth, both sides go by the one hierarchy that hits are counted with."""
        if self._dataset is None or graph.parents is None:
            return graph
        parents = graph.parents.copy()
        parents[graph.predicates >= 0] = None
        return replace(graph, parents=parents)


def _short(score: float) -> float:
    return float(f"{score:.4g}")
