"""`hier-sgg evaluate`, and the scorer as a training run calls it."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from hier_sgg.annotations import Dataset
from hier_sgg.metrics import PROTOCOLS, GroundTruth, Scorer, rank_triplets
from hier_sgg.structures import (
    Candidates,
    SceneGraph,
    Vocabulary,
    box_areas,
    encode_mask,
    write_jsonl,
)

from .inputs import Bench
from .measure import Cost, Job, command, once, peak_mib, repeated

_DIFFERENT = 50  # Larger sets repeat these images.
_ON_BOXES = [name for name, protocol in PROTOCOLS.items() if not protocol.instances]


def evaluate(bench: Bench) -> Iterator[Job]:
    def from_files(options: Sequence[object], images: int) -> Cost:
        folder = bench.made(f"evaluate-{images}", partial(_write_files, images))
        files = "--ground-truth", folder / "truth.jsonl", "--predictions", folder / "found.jsonl"
        return command("evaluate", *files, *options, cold=True)

    variants: dict[str, list] = {f"--protocol {name}": ["--protocol", name] for name in _ON_BOXES}
    variants |= {"--box-ap": ["--box-ap"], "--report": ["--report", bench.folder / "report.html"]}
    for name, options in variants.items():
        yield Job(f"`evaluate {name}`", partial(from_files, options), bench.images(3000), "images")

    def crowded(objects: int) -> Cost:
        folder = bench.crowd(objects)
        files = "--ground-truth", folder / "truth.jsonl", "--predictions", folder / "given.jsonl"
        return command("evaluate", *files, "--task", "predcls", cold=True)

    def on_masks(images: int) -> Cost:
        folder = bench.made(f"panoptic-{images}", partial(_write_panoptic, images))
        files = "--ground-truth", folder / "psg.json:test", "--predictions", folder / "found.jsonl"
        return command("evaluate", *files, "--protocol", "psg", cold=True)

    yield Job("`evaluate --protocol psg`", on_masks, bench.images(1000), "images")
    yield Job("`evaluate --task predcls`, one image", crowded, bench.crowds, "objects")

    few = bench.images(5000)[0]
    name = "`Scorer`, vg150"
    yield Job(name, partial(_score_tables, ["vg150"]), bench.images(26_446), "images")
    sizes = (12,) if bench.smoke else (12, 120)
    yield Job(f"{name}, {few} images", partial(_score_tables, ["vg150"], few), sizes, "objects")
    for protocols in ["vg150", "fnet"], _ON_BOXES:
        name = f"`Scorer`, {' + '.join(protocols)}"
        yield Job(name, partial(_score_tables, protocols), (few,), "images")
    for name, tied in ("12 objects", False), ("one object, all tied", True):
        name = f"Triplet NMS, 200 copies of {name}"
        yield Job(name, partial(_suppress, tied), (50, 275), "predicates")


def _write_files(images: int, folder: Path) -> None:
    """Ground truth, and predictions of 100 triplets an image."""
    truths, tables = zip(*map(_synthetic_image, range(min(images, _DIFFERENT))), strict=True)
    found = [rank_triplets(table, top_k=100) for table in tables]
    for name, graphs in ("truth", truths), ("found", found):
        renamed = (replace(graphs[i % len(graphs)], file_name=f"{i}.jpg") for i in range(images))
        write_jsonl(folder / f"{name}.jsonl", renamed, truths[0].vocabulary)


def _write_panoptic(images: int, folder: Path) -> None:
    """PSG's files, and predictions with 24 masks. Each mask is what shows of its object's box."""
    truth, table = _synthetic_image(0, 24)
    found, side = rank_triplets(table, top_k=100), 720

    def painted(boxes: np.ndarray) -> np.ndarray:
        ids = np.zeros((side, side), np.uint8)
        for index in np.argsort(-box_areas(boxes)):
            x1, y1, x2, y2 = boxes[index].astype(int)
            ids[y1:y2, x1:x2] = index + 1
        return ids

    maps = map(painted, np.split(found.boxes, 2))
    masks = [encode_mask(ids == number) for ids in maps for number in range(1, 13)]
    found = replace(found, object_columns={"mask": np.array(masks)})
    graphs = (replace(found, file_name=f"{i}.jpg") for i in range(images))
    write_jsonl(folder / "found.jsonl", graphs, truth.vocabulary)
    colours = np.pad(painted(truth.boxes)[..., None], ((0, 0), (0, 0), (0, 2)))
    Image.fromarray(colours).save(folder / "masks.png")
    objects = zip(truth.boxes.tolist(), truth.labels.tolist(), strict=True)
    image = {
        "width": side,
        "height": side,
        "pan_seg_file_name": "masks.png",
        "segments_info": [{"id": number} for number in range(1, 13)],
        "annotations": [{"bbox": box, "category_id": label} for box, label in objects],
        "relations": np.column_stack([truth.pairs, truth.predicates]).tolist(),
    }
    content = {
        "data": [image | {"image_id": i, "file_name": f"{i}.jpg"} for i in range(images)],
        "test_image_ids": list(range(images)),
        "thing_classes": truth.vocabulary.objects,
        "stuff_classes": [],
        "predicate_classes": truth.vocabulary.predicates,
    }
    (folder / "psg.json").write_text(json.dumps(content))


def _score_tables(protocols: Sequence[str], images: int, boxes: int = 80) -> Cost:
    """Score every predicate of every pair of `boxes` detections."""
    examples = [_synthetic_image(seed, boxes) for seed in range(min(images, _DIFFERENT))]
    truths, tables = zip(*examples, strict=True)
    dataset, before = Dataset.from_graphs(truths, truths[0].vocabulary), peak_mib()

    def score() -> None:
        many = dataset.subset(np.arange(images) % len(dataset))
        scorer = Scorer(GroundTruth(many, train=many[:20]), protocols)
        for image in range(images):
            scorer.add(image, tables[image % len(tables)])
        for result in scorer.results().values():
            result.figures()

    cost = once(score)
    cost.facts = {"ms an image": 1000 * cost.seconds / images, "MiB added": cost.peak_mib - before}
    return cost


def _suppress(tied: bool, predicates: int) -> Cost:
    _, table = _synthetic_image(0, 200, predicates, copies=200)
    if tied:
        alike = replace(table.objects, labels=np.zeros(200, np.int64), scores=np.ones(200, "f4"))
        alike = replace(alike, boxes=alike.boxes[:1].repeat(200, axis=0))
        table = Candidates(alike, table.pairs, np.full_like(table.scores, 1 / predicates))
    return repeated(partial(rank_triplets, table, top_k=100, predicates_per_pair=10, nms=0.4))


def _synthetic_image(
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
