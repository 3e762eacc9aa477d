"""Masks, tracks, further keys and unnamed objects, on their way through a data set."""

import json
import pickle

import numpy as np
import pytest
from pycocotools.coco import COCO
from tests.annotations import miniatures as mini

from hier_sgg.annotations import Dataset, open_dataset
from hier_sgg.annotations.export import write_dataset
from hier_sgg.annotations.opening import open_leniently
from hier_sgg.errors import InputError
from hier_sgg.structures import encode_mask, read_jsonl

PIXELS = np.tri(10, 20, dtype=bool)


@pytest.fixture
def lines():
    rich = {
        "file_name": "b.mp4",
        "frame": 3,
        "width": 20,
        "height": 10,
        "trimmed": True,
        "time": 0.12,
        "camera": {"id": "é"},
        "objects": [
            {"label": "cup", "box": [0, 0, 5, 5], "track": 7},
            {"box": [1, 1, 9, 9], "mask": encode_mask(PIXELS), "tags": ["a", "b"]},
            {"label": "ant", "box": [2, 2, 8, 8], "track": 9},
        ],
        "relations": [
            {"subject": 0, "predicate": "on", "object": 1},
            {"subject": 2, "predicate": "on", "object": 1, "by": "me"},
        ],
    }
    return [{"file_name": "a.jpg", "objects": [], "relations": []}, rich]


def save(path, lines):
    path.write_text("\n".join(map(json.dumps, lines)))
    return path


def as_lines(graphs):
    return [json.loads(graph.to_json()) for graph in graphs]


def test_everything_survives_the_store_and_both_conversions(tmp_path, lines):
    dataset = open_dataset(path := save(tmp_path / "a.jsonl", lines))
    assert dataset.labels().tolist() == [1, -1, 0]
    assert as_lines(pickle.loads(pickle.dumps(dataset[1:]))) == lines[1:]
    assert as_lines(Dataset.from_graphs(read_jsonl(path), dataset.vocabulary)) == lines
    for name in "b.jsonl", "c.json":
        write_dataset(dataset, tmp_path / name)
        assert as_lines(open_dataset(tmp_path / name)) == lines
    coco = COCO(tmp_path / "c.json")
    assert np.array_equal(coco.annToMask(coco.anns[2]), PIXELS)


def test_columns_follow_the_objects_that_stay(tmp_path, lines):
    lines[1]["objects"][0]["box"] = [9, 9, 1, 1]
    graph = open_leniently(save(tmp_path / "a.jsonl", lines))[1]
    assert graph.object_columns["track"].tolist() == [None, 9]
    assert graph.relation_columns["by"].tolist() == ["me"]


def test_a_mask_of_another_image_is_refused(tmp_path, lines):
    lines[1]["width"] = 30
    with pytest.raises(InputError, match=r"line 2 .*object 1's mask has the size \[10, 20\]"):
        open_dataset(save(tmp_path / "a.jsonl", lines))


def test_a_plain_set_stores_nothing_more(tmp_path):
    assert (
        "others" not in open_dataset(mini.write_coco(tmp_path, mini.make_scenes(2))).store.columns
    )
