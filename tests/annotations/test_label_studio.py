import base64

import numpy as np
import pytest
from PIL import Image
from tests.annotations.miniatures import dump

from hier_sgg.annotations import open_dataset
from hier_sgg.annotations.opening import open_leniently
from hier_sgg.errors import InputError


def region(key, kind="rectanglelabels", **value):
    size = {"original_width": 200, "original_height": 100}
    return {"id": key, "type": kind, "to_name": "image", **size, "value": value}


def relation(direction="right", labels=("on",)):
    ends = {"from_id": "A", "to_id": "B"}
    return {"type": "relation", **ends, "direction": direction, "labels": labels}


CUP = region("A", x=10, y=10, width=20, height=40, rectanglelabels=["cup"])
TABLE = region("B", x=95, y=90, width=-90, height=-40, rectanglelabels=["table"])


def task(*result, image="/data/upload/1/0a1b2c3d-a.jpg"):
    return {"id": 4, "data": {"image": image}, "annotations": [{"result": result}]}


def test_regions_are_in_percent_and_relations_have_a_direction(tmp_path):
    relations = relation(), relation("left", ["under", "holds"]), relation("bi", ["near"])
    (graph,) = open_dataset(dump(tmp_path / "a.json", [task(*relations, CUP, TABLE)]))
    assert (graph.size, graph.boxes.tolist()) == ((200, 100), [[20, 10, 60, 50], [10, 50, 190, 90]])
    assert graph.to_sentences() == [
        *("cup on table", "table under cup", "table holds cup"),
        *("cup near table", "table near cup"),
    ]


def test_other_shapes_give_the_box_around_them(tmp_path):
    shapes = (
        region("A", x=50, y=10, width=20, height=30, rotation=90, rectanglelabels=["turned"]),
        region("B", "polygonlabels", points=[[10, 20], [30, 5], [20, 50]], polygonlabels=["p"]),
        region("C", "ellipse", x=50, y=50, radiusX=10, radiusY=5, rotation=90),
        region("C", "labels", x=50, y=50, radiusX=10, radiusY=5, rotation=90, labels=["e"]),
        region("D", "rectangle", x=0, y=0, width=5, height=5),
        region("E", "keypointlabels", x=1, y=1, width=0.3, keypointlabels=["k"]),
    )
    (graph,) = open_dataset(dump(tmp_path / "a.json", [task(*shapes)]))
    expected = [[70, 10, 100, 50], [20, 5, 60, 50], [95, 30, 105, 70], [0, 0, 10, 5]]
    np.testing.assert_allclose(graph.boxes, expected, atol=1e-4)
    assert graph.label_names == ["turned", "p", "e", ""]


@pytest.mark.parametrize(
    ("address", "file"),
    [
        ("/data/upload/1/0a1b2c3d-my_dog.jpg", "my dog.jpg"),
        ("/data/upload/1/0a1b2c3d-a.jpg", "upload/1/0a1b2c3d-a.jpg"),
        ("/data/local-files/?d=home/me/day%201/a+b.jpg", "day 1/a+b.jpg"),
        ("https://example.com/set/caf%C3%A9.jpg?token=1", "café.jpg"),
        (f"/tasks/4/resolve/?fileuri={base64.b64encode(b's3://b/c/a.jpg').decode()}", "a.jpg"),
    ],
)
def test_photos_are_found_from_their_address(tmp_path, address, file):
    (path := tmp_path / "photos" / file).parent.mkdir(parents=True)
    Image.new("RGB", (200, 100)).save(path)
    export = dump(tmp_path / "a.json", [task(CUP, image=address)])
    assert open_dataset(export, tmp_path / "photos").image_path(0) == path
    assert open_dataset(export).image_path(0) == path


def test_the_newest_annotation_counts_and_a_skipped_task_is_no_empty_photo(tmp_path):
    twice, skipped = task(), task(image="b.jpg")
    twice["annotations"] = [
        {"result": [TABLE], "updated_at": "2024-02-01T00:00:00Z"},
        {"result": [CUP], "updated_at": "2024-01-01T00:00:00Z"},
    ]
    skipped["annotations"][0]["was_cancelled"] = True
    dataset = open_dataset(dump(tmp_path / "a.json", [twice, skipped]))
    assert [graph.label_names for graph in dataset] == [["table"]]
    assert [problem.file_name for problem in dataset.store.problems()] == ["b.jpg"]


def test_a_relation_without_a_label_is_refused(tmp_path):
    path = dump(tmp_path / "a.json", [task(CUP, TABLE, relation(labels=[]), relation())])
    with pytest.raises(InputError, match=r"task 4 .*from 'A' to 'B' was given no label"):
        open_dataset(path)
    assert open_leniently(path)[0].to_sentences() == ["cup on table"]
