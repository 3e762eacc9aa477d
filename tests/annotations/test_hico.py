import pytest
from tests.annotations.miniatures import dump

from hier_sgg.annotations import open_dataset
from hier_sgg.errors import InputError

RIDER, AGAIN, BEHIND = [11, 6, 90, 95], [13, 8, 92, 95], [21, 6, 100, 95]
HORSE, CUP = [1, 51, 150, 100], [161, 41, 190, 70]


def test_hicodet_joins_the_boxes_of_one_object_and_keeps_two_riders_apart(tmp_path):
    pairs = {
        "boxes_h": [RIDER, BEHIND, AGAIN, AGAIN],
        "boxes_o": [HORSE, HORSE, [2, 52, 149, 99], CUP],
        "object": [0, 0, 0, 2],
        "verb": [1, 1, 2, 0],
    }
    content = {
        "annotation": [pairs],
        "filenames": ["a.jpg"],
        "size": [[200, 100]],
        "objects": ["horse", "person", "wine_glass"],
        "verbs": ["no_interaction", "ride", "sit_on"],
    }
    (graph,) = open_dataset(dump(tmp_path / "instances.json", content))
    assert graph.vocabulary.predicates == ("ride", "sit on")
    assert graph.label_names == ["person", "horse", "person", "wine glass"]
    assert graph.boxes[:2].tolist() == [[10, 5, 90, 95], [0, 50, 150, 100]]
    assert graph.pairs.tolist() == [[0, 1], [2, 1], [0, 1]]
    assert graph.predicate_names == ["ride", "ride", "sit on"]


def test_qpic_numbers_classes_as_coco_and_verbs_from_one(tmp_path):
    image = {
        "file_name": "a.jpg",
        "annotations": [{"bbox": RIDER, "category_id": 1}, {"bbox": CUP, "category_id": 47}],
        "hoi_annotation": [
            {"subject_id": 0, "object_id": 1, "category_id": verb} for verb in (37, 58, 21)
        ],
    }
    (graph,) = open_dataset(dump(tmp_path / "a.json", [image]))
    assert graph.to_sentences() == ["person hold cup", "person drink with cup"]
    with pytest.raises(InputError, match="V-COCO"):
        open_dataset(dump(tmp_path / "a.json", [{**image, "file_name": "COCO_val2014_1.jpg"}]))
    image["hoi_annotation"][0]["object_id"] = -1
    with pytest.raises(InputError, match="relation 0 has object -1"):
        open_dataset(dump(tmp_path / "a.json", [image]))
