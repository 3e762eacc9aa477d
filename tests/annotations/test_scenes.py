from collections import Counter

import numpy as np

from hier_sgg.annotations.scenes import VOCABULARY, Shape, make_scene, predicate_of


def test_predicates_follow_from_the_shapes():
    table, ring = Shape("table", 0, 50, 60, 86), Shape("ring", 70, 0, 120, 50)
    assert predicate_of(Shape("ball", 10, 30, 30, 50), table) == "sitting on"
    assert predicate_of(Shape("star", 10, 30, 30, 50), table) == "on"
    assert predicate_of(Shape("star", 10, 20, 30, 40), table) == "above"
    assert predicate_of(Shape("cone", 20, 66, 40, 86), table) == "under"
    assert predicate_of(Shape("cone", 85, 15, 105, 35), ring) == "in"
    assert predicate_of(Shape("cone", 80, 60, 100, 80), table) == "right of"
    assert predicate_of(Shape("cone", 100, 100, 120, 120), table) is None


def test_scenes_repeat_use_every_predicate_and_have_boxes_on_their_shapes():
    seen = Counter()
    for index in range(60):
        graph, image = make_scene("a", index)
        seen.update(graph.predicate_names)
        pixels = np.asarray(image).astype(int)
        painted = np.abs(pixels - pixels[0, 0]).max(2) > 40
        for x1, y1, x2, y2 in graph.boxes.astype(int):
            assert painted[y1:y2, x1:x2].mean() > 0.2
        for x1, y1, x2, y2 in graph.boxes.astype(int):
            painted[y1 : y2 + 1, x1 : x2 + 1] = False
        assert not painted.any()
    assert set(seen) == set(VOCABULARY.predicates)
    assert make_scene("a", 59)[1].tobytes() == image.tobytes() != make_scene("b", 59)[1].tobytes()
