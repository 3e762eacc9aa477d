"""Files that could be misread: ids that repeat, keys that nearly match, forms that vary."""

import json
from dataclasses import replace

import h5py
import pytest
from tests.annotations import miniatures as mini
from tests.annotations.miniatures import Scene, dump, make_scenes
from tests.annotations.test_readers import assert_holds

from hier_sgg.annotations import open_dataset
from hier_sgg.annotations.opening import open_leniently
from hier_sgg.errors import InputError
from hier_sgg.structures import read_jsonl

CUP = {"object_id": 0, "x": 20, "y": 10, "w": 40, "h": 40, "name": "cup"}
TABLE = {"object_id": 1, "x": 10, "y": 50, "w": 180, "h": 40, "name": "table"}
LAMP = {"object_id": 0, "x": 120, "y": 5, "w": 30, "h": 45, "name": "lamp"}


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    return dump(path, content)


@pytest.mark.parametrize("where", ["beside", "within", "nowhere"])
def test_an_end_that_is_written_out_means_that_object_whoever_shares_its_id(tmp_path, where):
    edges = [{"subject": end, "predicate": "on", "object": TABLE} for end in (CUP, LAMP, CUP)]
    listing = {"image_id": 7, "objects": [CUP, TABLE, LAMP]}
    if where == "beside":
        dump(tmp_path / "objects.json", [listing])
    image = {"image_id": 7, "relationships": edges} | (listing if where == "within" else {})
    (graph,) = open_dataset(dump(tmp_path / "relationships.json", [image]))
    assert graph.to_sentences() == ["cup on table", "lamp on table", "cup on table"]


def test_a_relation_to_a_repeated_id_is_given_to_neither_object(tmp_path):
    edge = {"subject_id": 0, "predicate": "on", "object_id": 1}
    image = {"image_id": 7, "objects": [CUP, TABLE, LAMP], "relationships": [edge]}
    dataset = open_leniently(dump(tmp_path / "a.json", [image]))
    assert dataset[0].to_sentences() == []
    assert "have the id 0" in dataset.store.problems()[0].cause


@pytest.mark.parametrize("key", ["categories", "rel_categories"])
def test_a_repeated_category_id_is_refused(tmp_path, key):
    path = mini.write_coco(tmp_path, make_scenes(2))
    edit(path, lambda content: content[key].append({"id": 3, "name": "dog"}))
    with pytest.raises(InputError, match=f"in {key}, both .* and 'dog' have the id 3"):
        open_dataset(path)


@pytest.mark.parametrize(
    ("write", "key", "mistake"),
    [
        (mini.write_jsonl, "relations", "relationships"),
        (mini.write_jsonl, "relations", "Relation"),
        (mini.write_jsonl, "objects", "annotations"),
        (mini.write_coco, "rel_annotations", "relationships"),
        (mini.write_coco, "rel_categories", "predicates"),
        (mini.write_scene_graphs, "relationships", "relations"),
        (mini.write_scene_graphs, "objects", "boxes"),
        (mini.write_gqa, "relations", "relationships"),
    ],
)
def test_a_list_under_the_wrong_key_does_not_vanish(tmp_path, write, key, mistake):
    path = write(tmp_path, make_scenes(3))
    path.write_text(path.read_text().replace(f'"{key}"', f'"{mistake}"'))
    for read in open_leniently, *[read_jsonl] * (path.suffix == ".jsonl"):
        with pytest.raises(InputError, match=f"`{mistake}` where `{key}` is expected"):
            list(read(path))


def test_relations_of_an_unlisted_image_do_not_vanish_from_rel_json(tmp_path):
    path = mini.write_reltr(tmp_path, make_scenes(2))
    edit(tmp_path / "rel.json", lambda content: content["val"].update({"5": [[0, 1, 1]]}))
    with pytest.raises(InputError, match="no image has the id '5'"):
        open_dataset(path)


@pytest.mark.parametrize("write", [mini.write_vg150, mini.write_scene_graphs])
@pytest.mark.parametrize("key", ["file_name", "image_name"])
def test_a_listings_own_file_names_count(tmp_path, write, key):
    path = write(tmp_path, make_scenes(2))
    edit(
        tmp_path / "image_data.json",
        lambda rows: [row.update({key: f"{row['image_id'] + 1}.png"}) for row in rows],
    )
    assert [graph.file_name for graph in open_dataset(path)] == ["101.png", "102.png"]


def test_an_hdf5_file_of_ones_own(tmp_path):
    scenes = [replace(scene, id=1591 + row) for row, scene in enumerate(make_scenes(3))]
    path = mini.write_vg150(tmp_path, scenes)
    listing = [{"image_id": str(s.id), "width": s.width, "height": s.height} for s in scenes]
    dump(tmp_path / "image_data.json", listing)
    names = {"label_to_idx": mini.CLASSES, "predicate_to_idx": mini.PREDICATES}
    tables = {k: {n: i for i, n in enumerate(["__background__", *v])} for k, v in names.items()}
    dump(tmp_path / "VG-SGG-dicts.json", tables)
    assert_holds(open_dataset(path), scenes, tolerance=1.2)


def test_only_whole_numbers_in_an_hdf5_file_are_truncated(tmp_path):
    path = mini.write_vg150(
        tmp_path, [Scene(1, 1024, 1024, [[1, 1, 9, 9]] * 2, [0, 1], [(0, 1, 0)])]
    )
    with h5py.File(path, "r+") as file:
        del file["boxes_1024"]
        file["boxes_1024"] = [[102.75, 202.75, 4, 4]] * 2
    assert open_dataset(path)[0].boxes[0].tolist() == [100.75, 200.75, 105.75, 205.75]


@pytest.mark.parametrize("listed", [False, True])
def test_names_that_look_the_same_are_one(tmp_path, listed):
    if listed:
        dump(tmp_path / "vocabulary.json", {"objects": ["ant", "café au lait"], "predicates": []})
    names = ["cafe\u0301 au lait", "ant", " café au\xa0lait ", "café au lait"]
    line = {"file_name": "a.jpg", "objects": [{"label": n, "box": [0, 0, 5, 5]} for n in names]}
    dataset = open_dataset(dump(tmp_path / "a.jsonl", line))
    assert dataset.vocabulary.objects == ("ant", "café au lait")
    assert dataset.labels().tolist() == [1, 0, 1, 1]


@pytest.mark.parametrize("write", [mini.write_vrd, mini.write_gqa, mini.write_coco])
def test_a_key_that_is_there_twice_is_refused_unless_it_says_the_same(tmp_path, write):
    path = write(tmp_path, make_scenes(2))
    size, text = len(open_dataset(path)), json.dumps(content := json.loads(path.read_text()))
    (key, value), (_, other), *_ = content.items()
    path.write_text(f'{text[:-1]}, "{key}": {json.dumps(value)}}}')
    assert len(open_dataset(path)) == size
    path.write_text(f'{text[:-1]}, "{key}": {json.dumps(other)}}}')
    with pytest.raises(InputError, match=f"the key '{key}' is there twice"):
        open_dataset(path)


def test_two_of_gqas_objects_with_one_id_are_refused(tmp_path):
    objects = {"5": CUP | {"relations": []}, "6": LAMP | {"relations": []}}
    text = json.dumps({"7": {"width": 200, "height": 100, "objects": objects}})
    (tmp_path / "a.json").write_text(text.replace('"6"', '"5"'))
    with pytest.raises(InputError, match="record '7': the key '5' is there twice"):
        open_dataset(tmp_path / "a.json")
