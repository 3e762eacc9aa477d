"""What the viewer is told of an image: its lists of relations, and which of them are hits."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from hier_sgg.annotations import Dataset
from hier_sgg.annotations.fit import Size
from hier_sgg.annotations.panoptic import with_masks
from hier_sgg.graphs.events import LONGEST_GAP, Event, EventFinder, in_order
from hier_sgg.graphs.repeats import CONFIDENT
from hier_sgg.hierarchy import Hierarchy
from hier_sgg.metrics import GroundTruth
from hier_sgg.metrics.ranking import Batch
from hier_sgg.structures import SceneGraph
from hier_sgg.structures.masks import Mask, mask_runs, resize_mask
from hier_sgg.words import Aliases

from .colors import Palette
from .overlay import extent_of
from .selection import finite_part, parent_names
from .viewer_hits import MATCH, judge
from .viewer_search import Names

LONE_OBJECTS = 100
MASK_SIDE = 640  # Larger masks are reduced to this.


class Records:
    """The arguments are `Viewer`'s."""

    def __init__(
        self,
        hierarchy: Hierarchy | None,
        palette: Palette,
        truth: Dataset | None,
        aliases: Aliases | None,
        predicted: bool,
    ) -> None:
        self._hierarchy, self._palette, self._dataset = hierarchy, palette, truth
        self._predicted, self._masked = predicted, truth and with_masks(truth)
        self._truth = (
            None if truth is None else GroundTruth(truth, hierarchy=hierarchy, aliases=aliases)
        )
        self._described: set[int] = set()
        self._finder = EventFinder(LONGEST_GAP if predicted else 0)  # The truth does not flicker.
        self._events: list[Event] = []
        self._parents: dict[str, str] = {}

    def describe(self, graph: SceneGraph, size: Size | None) -> dict[str, Any]:
        """A record with a `prediction`, a `truth` or both; with both, it is `compared`.

        `size` is that of the graph's photo, if there is one.
        """
        graph = self._with_common_parents(finite_part(graph))
        record: dict[str, Any] = {"name": graph.file_name, "frame": graph.frame}
        record |= {"time": graph.extras.get("time"), "size": extent_of(graph, size).tolist()}
        self._note_events(graph)
        if not self._predicted:
            return record | {"truth": self._panel(graph)}

        verdicts = []
        image = self._dataset.index_of(graph.file_name, graph.frame) if self._dataset else None
        if self._masked and self._truth and image is not None:
            self._described.add(image)
            graph = self._truth.in_true_size(image, graph)
            record["size"] = self._truth.sizes[image] or record["size"]
            verdicts = judge(self._truth, image, graph)
            record["truth"] = self._panel(self._with_common_parents(self._masked[image]))
            record |= {"compared": True, "trimmed": graph.trimmed}

        batch = Batch([graph])
        listed, _ = batch.rank(MATCH.ranking)
        shown = graph.select_relations(batch.sources[listed])
        keep = graph.scores >= CONFIDENT
        keep[np.argsort(-graph.scores, kind="stable")[LONE_OBJECTS:]] = False
        keep[shown.pairs] = True
        keep[[end for verdict in verdicts for end in verdict["ends"] if end >= 0]] = True
        shown = replace(shown, predicate_scores=batch.predicate_scores[listed])
        record["prediction"] = self._panel(shown.select_objects(keep))
        record["prediction"]["leftOut"] = len(graph.pairs) - len(listed)
        places = (keep.cumsum() - 1).tolist()
        for row, verdict in enumerate(verdicts):
            ends = [places[end] for end in verdict.pop("ends") if end >= 0]
            record["truth"]["relations"][row] |= verdict | {"nearestObjects": ends}
        return record

    def events(self) -> list[dict[str, Any]]:
        """Those of the graphs since the last call. What is still going on is ended here."""
        events, self._events = self._events + self._finder.finish(), []
        return [
            {
                "video": event.file_name,
                "start": event.start,
                "end": event.end,
                "score": _short(event.score),
                "ends": [{"name": x.name, "track": x.track} for x in (event.subject, event.object)],
                "names": [event.subject.label, event.predicate, parent, event.object.label],
                "color": self._palette[parent],
            }
            for event in in_order(events)
            for parent in [self._parents[event.predicate]]
        ]

    def _note_events(self, graph: SceneGraph) -> None:
        self._events += self._finder.add(graph)
        if "time" in graph.extras:
            parents = parent_names(graph, self._hierarchy)
            self._parents.update(zip(graph.predicate_names, parents, strict=True))

    def unpredicted(self) -> tuple[int, Counter[Names]]:
        """How many true images with relations were never described, and their relations."""
        images, relations = 0, Counter[Names]()
        for image, graph in enumerate(self._dataset or ()):
            if image not in self._described and len(graph.pairs):
                images += 1
                subjects, targets = np.array(graph.label_names, object)[graph.pairs.T]
                parents = parent_names(self._with_common_parents(graph), self._hierarchy)
                relations.update(
                    zip(subjects, graph.predicate_names, parents, targets, strict=True)
                )
        return images, relations

    def _panel(self, graph: SceneGraph) -> dict[str, Any]:
        objects = zip(graph.label_names, graph.object_names, graph.tracks, strict=True)
        relations = zip(graph.predicate_names, parent_names(graph, self._hierarchy), strict=True)
        boxes, scores = graph.boxes.astype(float).round(1), graph.triplet_scores.tolist()
        masks = graph.object_columns.get("mask", [None] * len(boxes))
        return {
            "objects": [
                {
                    "label": label,
                    "name": name,
                    "box": boxes[index].tolist(),
                    "score": _short(graph.scores[index]),
                    **({} if track is None else {"track": track}),
                    **({"mask": _runs(mask)} if (mask := masks[index]) else {}),
                }
                for index, (label, name, track) in enumerate(objects)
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
        }

    def _with_common_parents(self, graph: SceneGraph) -> SceneGraph:
        """With ground truth, both sides go by the one hierarchy that hits are counted with."""
        if self._dataset is None or graph.parents is None:
            return graph
        parents = graph.parents.copy()
        parents[graph.predicates >= 0] = None
        return replace(graph, parents=parents)


def _runs(mask: Mask) -> dict[str, list[int]]:
    """Its width and height, and the lengths of its gaps and stretches in turn, down each column."""
    scale = min(MASK_SIDE / max(mask["size"]), 1)
    height, width = (max(round(side * scale), 1) for side in mask["size"])
    runs = mask_runs(resize_mask(mask, (width, height))["counts"])
    return {"size": [width, height], "runs": runs.tolist()}


def _short(score: float) -> float:
    return float(f"{score:.4g}")
