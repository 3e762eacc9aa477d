"""The `DatasetEvaluator` for scene graphs."""

import logging
import math
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
from detectron2.evaluation import DatasetEvaluator
from detectron2.utils import comm

from hier_sgg import data
from hier_sgg.annotations import Dataset
from hier_sgg.annotations.overlap import shared_images
from hier_sgg.data.relations import to_candidates
from hier_sgg.errors import InputError
from hier_sgg.files import StrPath, atomic_write
from hier_sgg.hierarchy import Hierarchy
from hier_sgg.metrics import GroundTruth, Protocol, Scorer
from hier_sgg.metrics.runs import PREDICTIONS_FILE, RESULTS_FILE
from hier_sgg.metrics.scorer import UNREADABLE
from hier_sgg.structures import JsonlWriter, SceneGraph, Vocabulary
from hier_sgg.structures.jsonl import find_fault, to_json

from .spool import Spool

logger = logging.getLogger(__name__)


class SceneGraphEvaluator(DatasetEvaluator):
    """Scores a model's outputs by several protocols in one pass, as `hier-sgg evaluate` would.

    Args:
        ground_truth: a data set, or its name or path. An input's "index" is its place there;
            without one, it is found by its "file_name".
        vocabulary: the model's, if it is not the ground truth's. Labels match by name.
        hierarchy: adds the parent-level figures, and parents to the saved relations.
        train: adds zero-shot recall, and decides which predicates are head, body and tail.
        trained_on: how many of the ground truth's images were trained on, which the results then
            say. By default, those that `train` has too.
        output_dir: where to write `predictions.jsonl`, `vocabulary.json` and `results.json`.
        distributed: combine the images of all processes. The main one gets the result.
    """

    def __init__(
        self,
        ground_truth: Dataset | str,
        vocabulary: Vocabulary | None = None,
        *,
        task: str = "sgdet",
        protocols: Iterable[str | Protocol] = ("vg150", "fnet"),
        hierarchy: Hierarchy | None = None,
        train: Dataset | None = None,
        trained_on: int | None = None,
        output_dir: StrPath | None = None,
        distributed: bool = True,
    ) -> None:
        self._dataset = (
            data.load_dataset(ground_truth) if isinstance(ground_truth, str) else ground_truth
        )
        self._truth = GroundTruth(self._dataset, train=train, hierarchy=hierarchy)
        if trained_on is None and train is not None:
            trained_on = int(shared_images(self._dataset, train).sum())
        self._trained_on = trained_on
        self._vocabulary = self._saved_vocabulary = vocabulary or self._dataset.vocabulary
        if task == "predcls":
            given = Vocabulary(self._dataset.vocabulary.objects, ())
            self._saved_vocabulary = self._vocabulary.union(given)
        self._task, self._protocols, self._hierarchy = task, tuple(protocols), hierarchy
        self.output_dir = None if output_dir is None else Path(output_dir)
        self._distributed = distributed
        if self.output_dir is not None and hierarchy is not None:
            # Parents' scores are sums over the model's columns.
            self._hierarchy = Hierarchy(hierarchy.groups, self._vocabulary.predicates)
        self.reset()

    def reset(self) -> None:
        self._scorer = Scorer(
            self._truth,
            self._protocols,
            self._task,
            box_ap=self._task == "sgdet",
            trained_on=self._trained_on,
        )
        self._spool = None if self.output_dir is None else Spool(self.output_dir)
        self._caveats: dict[str, str] = {}

    def process(self, inputs: list[dict[str, Any]], outputs: list[dict[str, Any]]) -> None:
        for record, output in zip(inputs, outputs, strict=True):
            if (image := record.get("index")) is None:
                image = self._dataset.index_of(str(record["file_name"]), record.get("frame"))
            if image is None:
                raise InputError(f"{record['file_name']} is not in the evaluator's ground truth")
            name, frame = self._truth.names[image]
            if record.get("unreadable"):
                graph = SceneGraph.build(self._saved_vocabulary, name, extras={UNREADABLE: True})
                self._scorer.add(image, graph)
            else:
                given = self._dataset[image] if self._task == "predcls" else None
                candidates = to_candidates(output, self._vocabulary, name, given)
                if fault := find_fault(candidates.objects):
                    raise InputError(f"the model's output for {name}: {fault}")
                graph = self._scorer.add(image, candidates)
                if self._task != "sgdet":  # So that pictures merge none of them.
                    graph = replace(graph, extras=graph.extras | {"given_objects": True})
                if self._spool is not None and self._hierarchy is not None:
                    graph = self._hierarchy.add_parents(graph, candidates)
            if self._spool is not None:
                self._spool.add(image, to_json(replace(graph, frame=frame)))

    def evaluate(self) -> dict[str, dict[str, float]]:
        """{protocol: {figure: percent}}, and "bbox" in SGDet. Undefined figures are left out."""
        gather = comm.gather if self._distributed else lambda own: [own]
        tallies = gather(self._scorer.tally)
        lines = () if self._spool is None else self._spool.drain(len(self._truth), gather)
        for tally in tallies[1:]:
            self._scorer.tally.merge(tally, self._truth)
        tally = self._scorer.tally
        no_photos = tally.seen.any() and tally.unreadable[tally.seen].all()
        if tallies and self.output_dir is not None and not no_photos:
            with JsonlWriter(self.output_dir / PREDICTIONS_FILE, self._saved_vocabulary) as writer:
                for line in lines:
                    writer.write_line(line)
        for _ in lines:  # Every process must hand over its lines, written or not.
            pass
        if not tallies:  # Not the main process.
            return {}
        if no_photos:
            raise InputError(
                f"there is nothing to score: none of the {tally.seen.sum():,} test photos could be "
                f"read, such as {self._dataset.image_path(int(tally.seen.argmax()))}"
            )

        results = self._scorer.results()
        self._caveats = {key: text for r in results.values() for key, text in r.caveats().items()}
        for warning in (*self._caveats.values(), *self._scorer.warnings()):
            logger.warning(warning)
        boxes = {"bbox": self._scorer.box_ap()} if self._task == "sgdet" else {}
        if self.output_dir is not None:
            summaries = {name: result.summary() for name, result in results.items()} | boxes
            with atomic_write(self.output_dir / RESULTS_FILE) as temporary:
                temporary.write_bytes(msgspec.json.format(msgspec.json.encode(summaries)) + b"\n")
        return {
            name: {key: value for key, value in result.figures().items() if not math.isnan(value)}
            for name, result in results.items()
        } | boxes

    def caveats(self) -> dict[str, str]:
        """After `evaluate`, the sentences that belong beside the figures, as in results.json."""
        return self._caveats
