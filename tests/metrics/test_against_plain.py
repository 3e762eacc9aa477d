"""Seeded property tests: every preset, task and rule gives what the plain loops give."""

import numpy as np
import pytest
from tests.metrics import plain
from tests.metrics.cases import (
    BOX_PROTOCOLS,
    GROUPS,
    VOCABULARY,
    every_triplet,
    random_images,
    scored,
)

from hier_sgg.annotations import Dataset
from hier_sgg.hierarchy import Hierarchy
from hier_sgg.metrics import PROTOCOLS, TASKS, scorer

HIERARCHY = Hierarchy(GROUPS, VOCABULARY.predicates)
RULES = {
    "predicates_per_pair": [1, 2, 3],
    "nms": [None, 0.4, 0.5],
    "iou": [0.25, 0.5, 0.6],
    "boxes": ["both", "enclosing"],
    "ground_truth": ["all", "distinct", "last"],
    **dict.fromkeys(
        ["sgcls_object_scores", "strict_iou", "one_to_one", "pooled", "skip_empty", "skip_absent"],
        (False, True),
    ),
}


@pytest.mark.parametrize("iou", [0.1, 0.25, 0.5, 1])
def test_how_well_each_true_object_was_found(iou):
    truths, candidates = random_images(0, 40)
    result = scored(truths, candidates, PROTOCOLS["vg150"].with_rules(iou=iou), diagnose=True)
    expected = [
        max(
            (
                (plain.iou(box.tolist(), other.tolist()) >= iou) * (1 + (label == guess))
                for other, guess in zip(table.objects.boxes, table.objects.labels, strict=True)
            ),
            default=0,
        )
        for truth, table in zip(truths, candidates, strict=True)
        for box, label in zip(truth.boxes, truth.labels, strict=True)
    ]
    (found,) = result.tally.found.values()
    assert found.tolist() == expected


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("name", BOX_PROTOCOLS)
def test_figures(name, task, seed, monkeypatch):
    monkeypatch.setattr(scorer, "BATCH_IMAGES", 5)
    rng = np.random.default_rng([seed, *f"{name}{task}".encode()])
    protocol = PROTOCOLS[name].with_rules(top_k=(1, 4, 50))
    if seed:  # Seed 0 keeps the preset's rules.
        protocol = protocol.with_rules(**{r: v[rng.integers(len(v))] for r, v in RULES.items()})
    truths, candidates = random_images(rng, 16, task)
    train, _ = random_images(rng, 2)
    graphs = list(map(every_triplet, candidates))
    seen = {(t.labels, t.p) for graph in train for t in plain.triplets(graph)}
    expected = plain.figures(truths, graphs, protocol, task, seen, HIERARCHY.parent_index.tolist())
    assert any(0 < value < 100 for value in expected.values())

    context = {"train": Dataset.from_graphs(train, VOCABULARY), "hierarchy": HIERARCHY}
    shuffled = [graph.select_relations(rng.permutation(len(graph.pairs))) for graph in graphs]
    for predictions in (candidates, shuffled):
        figures = scored(truths, predictions, protocol, task, **context).figures()
        figures = {k: v for k, v in figures.items() if not k.startswith(("head", "body", "tail"))}
        assert figures == pytest.approx(expected, abs=1e-9, nan_ok=True)
