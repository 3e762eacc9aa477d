"""Scoring a stream of predictions by several protocols at once."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from hier_sgg.errors import InputError
from hier_sgg.structures import Candidates, SceneGraph

from .decoding import shortlist
from .detection import DETECTION, box_average_precision
from .instances import check_masks, check_true_masks
from .matching import Matcher
from .protocols import TASKS, Protocol, get_protocol, saved_rankings
from .ranking import Batch
from .result import Result
from .tally import RETRIEVED, Tally
from .truth import NO_NAME, OTHER_CLASS, GroundTruth

# Images wait until there are this many, or this many objects and relations, to share NumPy calls.
BATCH_IMAGES, BATCH_ITEMS = 128, 20_000

UNREADABLE = "unreadable"  # Among a prediction's extras: true if its photo could not be read.

ODDITIES = {
    "class": "{count} predicted objects have a class that the ground truth lacks ({names}). "
    "Their relations keep their rank, and match nothing that needs the class.",
    "predicate": "{count} predicted relations have a predicate that the ground truth lacks "
    "({names}). They keep their rank and match nothing.",
    "unnamed": "{count} predicted objects have no name. Their relations keep their rank, and match "
    "nothing that needs the class.",
    "moved": "{count} objects are not among the boxes that this task gives ({names}).",
}


class Scorer:
    """Give it each image's prediction with `add`, in any order, then ask for `results`.

    Args:
        diagnose: also note why relations are missed, which a report needs.
        box_ap: also keep the detections, which `box_ap` needs.
        trained_on: how many of the images the model was trained on, if that is known.
    """

    def __init__(
        self,
        truth: GroundTruth,
        protocols: Iterable[str | Protocol] = ("vg150",),
        task: str = "sgdet",
        *,
        diagnose: bool = False,
        box_ap: bool = False,
        trained_on: int | None = None,
    ) -> None:
        if task not in TASKS:
            raise InputError(f"there is no task {task!r}; choose from {', '.join(TASKS)}")
        self.truth, self.task, self._box_ap = truth, task, box_ap
        self._trained_on = trained_on
        self.protocols = list(map(get_protocol, protocols))
        self._needs_masks = any(protocol.instances == "masks" for protocol in self.protocols)
        if self._needs_masks:
            check_true_masks(truth)
        self._rankings = saved_rankings(self.protocols, task)
        matches, diagnoses = [], []
        for protocol in self.protocols:
            main = protocol.match(task)
            matches += [recall.match for recall in protocol.recalls(task)]
            if truth.parents:
                matches += [main.at("parent"), *map(main.loosely, ("fine", "parent", "any"))]
            if diagnose:
                diagnoses.append(main.loosely("any"))
        precisions = [match for p in self.protocols for match in p.precisions(task).values()]
        self._tally = Tally(truth, matches + diagnoses, diagnoses, precisions)
        self._images: list[int] = []
        self._graphs: list[SceneGraph] = []
        self._annotated: list[np.ndarray] = []
        self._items = 0

    def add(self, image: int, prediction: SceneGraph | Candidates) -> SceneGraph:
        """Score the prediction for the ground truth's `image`-th image. Labels match by name.

        Returns:
            The graph that was scored: for candidates, the few triplets that the protocols read.
        """
        truth, tally = self.truth, self._tally
        graph = prediction.objects if isinstance(prediction, Candidates) else prediction
        if tally.seen[image]:
            raise InputError(f"the image {graph.file_name!r} is predicted a second time")
        graph = truth.in_true_size(image, graph)
        if self._needs_masks:
            check_masks(truth, image, graph)
        given = None if self.task == "sgdet" else truth.given_objects(image, graph)
        if given is not None and (moved := np.count_nonzero(given < 0)):
            tally.oddities["moved", graph.file_name] += int(moved)
        if isinstance(prediction, Candidates):
            annotated = None if given is None else truth.annotated(image, given, prediction.pairs)
            graph = shortlist(replace(prediction, objects=graph), self._rankings, annotated)
        elif given is not None:
            graph = _merge_copies(graph, given)

        last = self._graphs[-1].vocabulary if self._graphs else graph.vocabulary
        if graph.vocabulary is not last and graph.vocabulary != last:
            self._flush()
        tally.seen[image], tally.answered[image] = True, len(graph.predicates) > 0
        tally.trimmed[image] = graph.trimmed
        tally.unreadable[image] = graph.extras.get(UNREADABLE) is True
        self._images.append(image)
        self._graphs.append(graph)
        if given is not None:
            self._annotated.append(truth.annotated(image, given, graph.pairs))
        self._items += len(graph.labels) + len(graph.predicates)
        if len(self._graphs) >= BATCH_IMAGES or self._items >= BATCH_ITEMS:
            self._flush()
        return graph

    @property
    def tally(self) -> Tally:
        """All that is kept of the images so far. It is what travels between processes."""
        self._flush()
        return self._tally

    def results(self) -> dict[str, Result]:
        """Each protocol's result, under its title: for a preset, its name."""
        context = self.task, self.truth, self.tally, self._trained_on
        return {protocol.title: Result(protocol, *context) for protocol in self.protocols}

    def box_ap(self) -> dict[str, float]:
        """COCO's AP, AP50 and AP75 of the predicted objects, in percent."""
        if not self._box_ap:
            raise ValueError("detections are kept only by Scorer(..., box_ap=True)")
        return box_average_precision(self.truth, np.concatenate(self.tally.detections))

    def warnings(self) -> list[str]:
        """Sentences about anything in the input that may have cost recall."""
        tally, messages = self.tally, []
        for kind, sentence in ODDITIES.items():
            if counts := Counter({name: n for (k, name), n in tally.oddities.items() if k == kind}):
                names = sorted(counts, key=lambda name: (-counts[name], name))
                listed = ", ".join(map(repr, names[:5])) + (", …" if len(names) > 5 else "")
                messages.append(sentence.format(count=counts.total(), names=listed))
        related = np.diff(self.truth.row_offsets) > 0
        fate = "are skipped" if all(p.skip_empty for p in self.protocols) else "score 0"
        silent = tally.seen & ~tally.answered & ~tally.unreadable
        lacking = {"predictions": ~tally.seen, "predicted relations": silent}
        for what, mask in lacking.items():
            if len(images := np.flatnonzero(mask & related)):
                messages.append(
                    f"{len(images)} of the {related.sum()} images to score have no {what}, "
                    f"such as {self.truth.names[images[0]][0]!r}. They {fate}."
                )
        return messages

    def _flush(self) -> None:
        if not self._graphs:
            return
        batch, images = Batch(self._graphs, self._annotated or None), np.array(self._images)
        self._images, self._graphs, self._annotated, self._items = [], [], [], 0
        matcher, tally = Matcher(self.truth, batch, images), self._tally

        for match, places in tally.places.items():
            listed, place = matcher.ranked(match.ranking)
            triplets, rows = matcher.hits(match)
            places[rows] = place[triplets]
            if match in tally.said:
                tally.said[match][rows] = matcher.predicates[listed[triplets]]
                objects, found = matcher.found_objects(match)
                tally.found[match][objects] = found
        for match, parts in tally.retrieved.items():
            listed, _ = matcher.ranked(match.ranking)
            owners, scores = images[batch.images], batch.ranking_scores(match.ranking)
            columns = [column[listed] for column in (owners, matcher.predicates, scores)]
            parts.append(_records(RETRIEVED, *columns, matcher.true_positives(match)))
        if self._box_ap:
            columns = [images[batch.owners], matcher.labels, batch.scores, batch.boxes]
            tally.detections.append(_records(DETECTION, *columns))

        for kind, names, unknown in (
            ("class", batch.vocabulary.objects, batch.labels[matcher.labels == OTHER_CLASS]),
            ("predicate", batch.vocabulary.predicates, batch.predicates[matcher.predicates < 0]),
        ):
            tally.oddities.update((kind, names[i]) for i in unknown[unknown < len(names)].tolist())
        if (unnamed := np.count_nonzero(batch.labels < 0)) and NO_NAME not in self.truth.labels:
            tally.oddities["unnamed", ""] += int(unnamed)


def _merge_copies(graph: SceneGraph, given: np.ndarray) -> SceneGraph:
    """Point relations at the best of the objects that are the same given box with the same class.

    Otherwise each copy of a box could offer another predicate, and evade the graph constraint.
    """
    if np.bincount(given[given >= 0]).max(initial=0) < 2:
        return graph
    own = np.arange(len(given))
    classes = len(graph.vocabulary.objects) + 1  # One more for objects without a name.
    keys = np.where(given < 0, -1 - own, given * classes + graph.labels + 1)
    order = np.argsort(-graph.scores, kind="stable")
    _, first, group = np.unique(keys[order], return_index=True, return_inverse=True)
    own[order] = order[first[group]]
    return replace(graph, pairs=own[graph.pairs])


def _records(dtype: np.dtype, *columns: np.ndarray) -> np.ndarray:
    records = np.empty(len(columns[0]), dtype)
    for name, column in zip(dtype.names or (), columns, strict=True):
        records[name] = column
    return records
