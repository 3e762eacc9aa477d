import json

import numpy as np
import pytest

from hier_sgg.errors import InputError
from hier_sgg.structures import SceneGraph, Vocabulary, decode_mask, encode_mask

NAMES = Vocabulary(("man", "horse"), ("on", "ride"))
BOXES = [[0, 0, 4, 4], [2, 2, 8, 6]]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"labels": [0]}, r"labels must have the shape \(2,\), not \(1,\)"),
        ({"labels": [0, 2]}, "object 1's label 2 is out of range: the vocabulary has 2 labels"),
        ({"labels": [-2, 0]}, "object 0's label -2 is out of range"),
        ({"labels": ["man", "horse"]}, "labels must be whole numbers, not .'man'"),
        ({"labels": [0.9, 0.8]}, "labels must be whole numbers"),
        ({"boxes": np.zeros((4, 2))}, r"boxes must have the shape \(N, 4\), not \(4, 2\)"),
        ({"boxes": [[0, 0, 1, 1], [0, 0, 1]]}, "boxes must .* rows differ in length"),
        ({"relations": [(0, 7, 0)]}, "relation 0's object index 7 is out of range"),
        ({"relations": [(0, 1)] * 3}, r"relations must have the shape \(R, 3\), not \(3, 2\)"),
        ({"relations": [(0, 1, 2)]}, "relation 0's predicate 2 is out of range"),
        ({"relations": [(0, 1, -1)]}, "relation 0's predicate -1 is out of range"),
        ({"relations": [(0, 1, -1)], "parents": [None]}, "relation 0's predicate -1"),
        ({"scores": []}, r"scores must have the shape \(2,\), not \(0,\)"),
        ({"predicate_scores": 0.5}, r"predicate_scores must have the shape \(1,\), not \(\)"),
        ({"object_features": np.ones((3, 8))}, r"object_features .*\(2, D\), not \(3, 8\)"),
        ({"object_columns": {"id": [1]}}, r"the object column 'id' must have 2 rows, not \(1,\)"),
        ({"object_columns": {"track": [1, "a"]}}, "object 1's track is 'a'"),
        ({"object_columns": {"mask": np.ones((2, 6, 8))}}, "object 0's mask is not COCO's"),
        ({"relation_columns": {"score": [1]}}, "relation_columns cannot hold 'score'"),
        ({"extras": {"time": "noon"}}, "the time is 'noon'"),
    ],
)
def test_parts_that_do_not_fit_are_refused(change, cause):
    parts = {"boxes": BOXES, "labels": [0, 1], "relations": [(0, 1, 1)]}
    with pytest.raises(InputError, match=rf"^a\.jpg: {cause}"):
        SceneGraph.build(NAMES, "a.jpg", **parts | change)


def test_an_object_without_a_name_is_not_the_last_class():
    graph = SceneGraph.build(NAMES, "a.jpg", BOXES, [-1, 1], [(0, 1, 1)])
    assert graph.label_names == ["", "horse"]
    assert graph.to_sentences() == ["object 1 ride horse"]
    assert json.loads(graph.to_json())["objects"][0] == {"box": BOXES[0]}
    assert SceneGraph.build(Vocabulary((), ()), "", BOXES).object_names == ["object 1", "object 2"]
    mixed = SceneGraph.build(Vocabulary(("object",), ()), "", BOXES, [0, -1])
    assert mixed.object_names == ["object 1", "object 2"]


def test_columns_follow_their_rows():
    pixels = np.zeros((6, 8), bool)
    pixels[2:, 2:] = True
    graph = SceneGraph.build(
        NAMES,
        "a.jpg",
        [[0, 0, 1, 1], *BOXES],
        [0, 0, 1],
        [(0, 1, 0), (1, 2, 1), (2, 1, 0)],
        object_columns={"id": np.arange(3), "mask": [None, None, encode_mask(pixels)]},
        relation_columns={"votes": [[1, 2], [3, 4], [5, 6]]},
        extras={"time": np.float32(0.5)},
    )
    part = graph.select_objects(np.array([False, True, True])).select_relations(np.array([1, 0]))
    line = json.loads(part.resized((8, 6), (16, 12)).to_json())
    assert [item["id"] for item in line["objects"]] == [1, 2]
    assert [item["votes"] for item in line["relations"]] == [[5, 6], [3, 4]]
    assert line["time"] == 0.5
    assert "mask" not in line["objects"][0]
    assert np.array_equal(decode_mask(line["objects"][1]["mask"]), pixels.repeat(2, 0).repeat(2, 1))


@pytest.mark.parametrize("seed", range(30))
def test_a_mask_is_decoded_at_any_size(seed):
    rng = np.random.default_rng(seed)
    height, width, new_height, new_width = rng.integers(1, 300, 4).tolist()
    pixels = rng.random((height, width)) < rng.choice([0, 0.001, 0.5, 0.999, 1])
    mask = encode_mask(pixels)
    assert np.array_equal(decode_mask(mask), pixels)
    rows = [int((y + 0.5) * height / new_height) for y in range(new_height)]
    columns = [int((x + 0.5) * width / new_width) for x in range(new_width)]
    assert np.array_equal(decode_mask(mask, (new_width, new_height)), pixels[rows][:, columns])
