"""Time the evaluator on synthetic predictions, and measure its memory on a full test set."""

import argparse
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from hier_sgg.annotations import Dataset, open_dataset
from hier_sgg.metrics import PROTOCOLS, GroundTruth, Scorer, rank_triplets, score_file
from hier_sgg.structures import Candidates, SceneGraph, Vocabulary, write_jsonl


def synthetic_image(
    seed: int, boxes: int = 80, predicates: int = 50, copies: int = 24
) -> tuple[SceneGraph, Candidates]:
    """12 true objects with 7 relations, and all pairs of `boxes` detections.

    The first `copies` detections are jittered true objects, and the true predicates stand out.
    """
    rng = np.random.default_rng(seed)
    names = Vocabulary(
        tuple(f"class {i}" for i in range(150)), tuple(f"predicate {i}" for i in range(predicates))
    )
    corners = rng.integers(20, 400, (12 + boxes, 2))
    drawn = np.hstack([corners, corners + rng.integers(60, 300, corners.shape)]).astype(np.float32)
    labels = rng.integers(0, 150, len(drawn))
    ends = np.argsort(rng.random((7, 12)))[:, :2]
    relations = np.column_stack([ends, (predicates * rng.random(7) ** 3).astype(int)])
    truth = SceneGraph.build(names, f"{seed}.jpg", drawn[:12], labels[:12], relations)

    source = np.where(np.arange(boxes) < copies, np.arange(boxes) % 12, 12 + np.arange(boxes))
    detected = drawn[source] + rng.uniform(-20, 20, (boxes, 4))
    confidence = rng.random(boxes) ** np.where(source < 12, 0.5, 3)
    objects = SceneGraph.build(names, f"{seed}.jpg", detected, labels[source], scores=confidence)
    pairs = np.argwhere(~np.eye(boxes, dtype=bool))
    odds = np.exp(1.5 * rng.standard_normal((len(pairs), predicates), np.float32))
    for subject, target, predicate in relations:
        odds[(source[pairs] == (subject, target)).all(axis=1), predicate] *= 50
    return truth, Candidates(objects, pairs, odds / (1.2 * odds.sum(axis=1, keepdims=True)))


def cpu_seconds(job: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def score_tables(
    dataset: Dataset, tables: Sequence[Candidates], protocols: Sequence[str] = ("vg150",)
) -> dict[str, float]:
    scorer = Scorer(GroundTruth(dataset, train=dataset[:20]), protocols)
    for image in range(len(dataset)):
        scorer.add(image, tables[image % len(tables)])
    return {name: result.figures() for name, result in scorer.results().items()}[protocols[0]]


def score_files(truth: Path, predictions: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as os.environ["HIER_SGG_CACHE"]:  # Parse the truth anew.
        scorer = Scorer(GroundTruth(open_dataset(truth)))
        score_file(predictions, scorer)
    return scorer.results()["vg150"].figures()


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, nargs="+", default=[2_645, 26_446], help="rising")
    args = parser.parse_args()

    truths, tables = zip(*map(synthetic_image, range(50)), strict=True)
    vocabulary = truths[0].vocabulary
    dataset = Dataset.from_graphs(truths, vocabulary)
    before = peak_megabytes()
    for images in args.images:
        many = dataset.subset(np.arange(images) % len(dataset))
        seconds = cpu_seconds(partial(score_tables, many, tables), repeats=1)
        added = peak_megabytes() - before
        print(f"{f'vg150, {images:,} score tables':58}{seconds:8.2f} s, {added:.0f} MB added")

    def report(name: str, job: Callable[[], object], images: int = 1) -> None:
        print(f"{name:58}{1000 * cpu_seconds(job) / images:8.2f} ms an image")

    many = dataset.subset(np.arange(500) % len(dataset))
    for protocols in (["vg150"], ["vg150", "fnet"], list(PROTOCOLS)):
        job = partial(score_tables, many, tables, protocols)
        report(f"{', '.join(protocols)}, from score tables", job, len(many))
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "truth.jsonl"), Path(folder, "predictions.jsonl")
        for path, graphs in zip(
            paths, (truths, [rank_triplets(t, top_k=100) for t in tables]), strict=True
        ):
            renamed = (replace(graphs[i % len(graphs)], file_name=f"{i}.jpg") for i in range(1000))
            write_jsonl(path, renamed, vocabulary)
        report("vg150, from files of 100 triplets", partial(score_files, *paths), 1000)

    for predicates in (50, 275):
        _, table = synthetic_image(0, 200, predicates, copies=200)
        alike = replace(table.objects, labels=np.zeros(200, np.int64))
        alike = replace(alike, boxes=alike.boxes[:1].repeat(200, axis=0), scores=np.ones(200, "f4"))
        tied = Candidates(alike, table.pairs, np.full_like(table.scores, 1 / predicates))
        for name, candidates in (("12 objects", table), ("one object, all tied", tied)):
            rank = partial(rank_triplets, candidates, top_k=100, predicates_per_pair=10, nms=0.4)
            report(f"NMS, 39,800 pairs × {predicates}, copies of {name}", rank)


if __name__ == "__main__":
    main()
