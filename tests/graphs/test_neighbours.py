import numpy as np
import pytest

from hier_sgg.graphs import neighbours
from hier_sgg.graphs.neighbours import FEW, Neighbours
from hier_sgg.graphs.repeats import merge_objects
from hier_sgg.structures import SceneGraph, Vocabulary, box_iou


def crowd(count, longest_side, classes):
    """Pairs of similar boxes of all sizes, on whole pixels so that some edges coincide."""
    rng = np.random.default_rng(0)
    starts = rng.uniform(0, 1000, (count // 2, 2))
    boxes = np.hstack([starts, starts + longest_side ** rng.random(starts.shape)]).round()
    boxes = np.vstack([boxes, boxes + rng.integers(3, size=boxes.shape) * [-1, -1, 1, 1]])
    words = Vocabulary(tuple("abcdefgh"), ("on",))
    labels, scores = rng.integers(classes, size=count), rng.random(count)
    return SceneGraph.build(words, "a.jpg", boxes, labels, scores=scores)


@pytest.mark.parametrize(("longest_side", "classes"), [(30, 1), (900, 8)])
def test_no_near_box_is_missed(longest_side, classes):
    graph = crowd(FEW + 202, longest_side, classes)
    found = Neighbours(graph.boxes, graph.labels, 0.7)
    iou = box_iou(graph.boxes[:, None], graph.boxes[None])
    is_near = (iou > 0.7) | ((iou > 0) & (graph.labels[:, None] == graph.labels))
    for row, near in enumerate(is_near):
        assert set(np.flatnonzero(near)) <= set(found[row])


def test_a_larger_crowd_of_small_boxes_gives_each_few_more_to_look_at():
    def looked_at(count):
        graph = crowd(count, 10, 1)
        found = Neighbours(graph.boxes, graph.labels, 0.7)
        return np.mean([len(found[row]) for row in range(200)])

    assert looked_at(16_000) < 2 * looked_at(2000)


def test_a_crowd_is_merged_as_if_every_pair_were_compared(monkeypatch):
    graph = crowd(FEW + 202, 900, 3)
    owners = merge_objects(graph)
    assert (owners == -1).any()
    assert ((owners >= 0) & (owners != np.arange(len(owners)))).any()
    monkeypatch.setattr(neighbours, "FEW", len(owners))
    assert np.array_equal(owners, merge_objects(graph))


@pytest.mark.parametrize(("score", "owners"), [(0.9, [0, -1]), (1.0, [0, 1])])
def test_one_detection_under_two_names_is_one_thing_unless_it_is_annotated(score, owners):
    names, boxes = Vocabulary(("tv", "monitor"), ()), [[3, 4, 50, 40]] * 2
    graph = SceneGraph.build(names, "", boxes, [0, 1], scores=[score] * 2)
    assert merge_objects(graph).tolist() == owners
