"""The panoptic protocol, on generated masks."""

from dataclasses import replace

import numpy as np
import pytest
from tests.metrics.cases import VOCABULARY, row_of_boxes, scored

from hier_sgg.errors import InputError
from hier_sgg.metrics import PROTOCOLS
from hier_sgg.metrics.misses import count_outcomes
from hier_sgg.structures import SceneGraph, encode_mask

NAMES = ["R@20", "R@50", "R@100", "mR@20", "mR@50", "mR@100"]
# What lorjul/sgbench at 26f39c8 returns for `panoptic_image` with the seeds 0 to 29.
SGBENCH = {
    "masks": [7.065657, 18.621212, 30.813131, 5.815776, 17.172824, 30.733959],
    "boxes": [10.308081, 26.161616, 39.818182, 8.84707, 25.398952, 41.015505],
}


def panoptic_image(seed, size=(64, 48), count=9):
    """The truth and a prediction, each with its (N, H, W) masks.

    True masks are the cells around random points, and predicted ones those around moved points.
    """
    rng = np.random.default_rng(seed)
    points, labels = rng.random((count, 2)) * size, rng.integers(3, size=count)
    pairs = rng.permutation(np.argwhere(~np.eye(count, dtype=bool)))
    predicates = rng.integers(5, size=len(pairs))
    chosen = rng.integers(len(pairs), size=12)  # Some are chosen twice.

    def graph(points, labels, relations, **fields):
        pixels = np.stack(np.meshgrid(*map(np.arange, size)), axis=-1)
        cells = ((pixels - points[:, None, None]) ** 2).sum(axis=-1).argmin(axis=0)
        masks = cells == np.arange(count)[:, None, None]
        spots = [np.argwhere(mask.T) if mask.any() else np.zeros((1, 2)) for mask in masks]
        boxes = [[*own.min(axis=0), *own.max(axis=0) + 1] for own in spots]
        fields["object_columns"] = {"mask": list(map(encode_mask, masks))}
        return SceneGraph.build(VOCABULARY, str(seed), boxes, labels, relations, **fields), masks

    def some_wrong(values, limit):
        return np.where(
            rng.random(len(values)) < 0.8, values, rng.integers(limit, size=len(values))
        )

    return graph(points, labels, np.column_stack([pairs, predicates])[chosen]), graph(
        points + rng.normal(0, size[0] / 20, points.shape),
        some_wrong(labels, 3),
        np.column_stack([pairs, some_wrong(predicates, 5)]),
        predicate_scores=rng.random(len(pairs)),
    )


@pytest.mark.parametrize("shape", SGBENCH)
def test_the_figures_are_those_of_sgbench(shape):
    images = [panoptic_image(seed) for seed in range(30)]
    truths, graphs = ([image[side][0] for image in images] for side in (0, 1))
    figures = scored(truths, graphs, PROTOCOLS["psg"].with_rules(instances=shape)).figures()
    # sgbench has no graph constraint. It matters where two predicted boxes go to one true box.
    prefix = "ng-" if shape == "boxes" else ""
    assert [figures[prefix + name] for name in NAMES] == pytest.approx(SGBENCH[shape], abs=1e-6)


def with_masks(graph, rows):
    """Each object's mask is one row of pixels."""
    masks = [encode_mask(np.repeat(np.arange(10)[:, None] == row, 100, axis=1)) for row in rows]
    return replace(graph, object_columns={"mask": np.array(masks)})


TRUTH = with_masks(row_of_boxes(["man", "horse"], [(0, "on", 1), (0, "ride", 1)]), [0, 1])


def test_masks_decide_and_not_boxes():
    assert scored([TRUTH], [replace(TRUTH, boxes=TRUTH.boxes + 30)], "psg").figures()["R@20"] == 50
    result = scored([TRUTH], [with_masks(TRUTH, [0, 5])], "psg", diagnose=True)
    assert (result.figures()["R@20"], count_outcomes(result, 20)["box"]) == (0, 2)
    result = scored([TRUTH], [with_masks(TRUTH, [1, 0])], "psg", diagnose=True)
    assert (result.figures()["R@20"], count_outcomes(result, 20)["class"]) == (0, 2)


@pytest.mark.parametrize(("best", "recall"), [("on", 50), ("near", 0)])
def test_copies_of_a_mask_do_not_raise_the_score(best, recall):
    relations = [(0, best, 1), (2, "ride", 1), (3, "on", 1)]
    copies = row_of_boxes(["man", "horse", "man", "man"], relations, [0.9, 0.8, 0.7])
    figures = scored([TRUTH], [with_masks(copies, [0, 1, 0, 0])], "psg").figures()
    assert (figures["R@20"], figures["ng-R@20"]) == (recall, 100)


def test_a_missing_mask_or_one_of_another_size_is_refused():
    bare = replace(TRUTH, object_columns={})
    with pytest.raises(InputError, match=r"ground truth of 'a.jpg' .*instances=boxes"):
        scored([bare], [TRUTH], "psg")
    with pytest.raises(InputError, match=r"object 0 of 'a.jpg' has no mask"):
        scored([TRUTH], [bare], "psg")
    small = replace(TRUTH, object_columns={"mask": np.array([encode_mask(np.ones((5, 5)))] * 2)})
    with pytest.raises(InputError, match=r"size \[5, 5\], and the true masks have \[10, 100\]"):
        scored([TRUTH], [small], "psg")
