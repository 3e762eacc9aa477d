import codecs
import json
import re
from dataclasses import replace

import h5py
import numpy as np
import pytest
from PIL import Image
from tests.annotations import miniatures as mini
from tests.annotations.miniatures import CLASSES, PREDICATES, Scene, dump, make_scenes

from hier_sgg.annotations import STANDARD_NAMES, open_dataset
from hier_sgg.errors import InputError

WRITERS = [
    mini.write_jsonl,
    mini.write_coco,
    mini.write_reltr,
    mini.write_scene_graphs,
    mini.write_relationships,
    mini.write_vg150,
    mini.write_msdn,
    mini.write_fnet,
    mini.write_svg,
    mini.write_vrd,
    mini.write_gqa,
    mini.write_gqa200,
    mini.write_psg,
    mini.write_open_images,
]
WITHOUT_SIZES = [mini.write_fnet, mini.write_svg, mini.write_vrd]
WITHOUT_VOCABULARY = [
    mini.write_scene_graphs,
    mini.write_relationships,
    mini.write_svg,
    mini.write_gqa,
]


def assert_holds(dataset, scenes, tolerance=0):
    assert [graph.file_name for graph in dataset] == [scene.name for scene in scenes]
    for graph, scene in zip(dataset, scenes, strict=True):
        np.testing.assert_allclose(graph.boxes, np.reshape(scene.boxes, (-1, 4)), atol=tolerance)
        assert graph.label_names == [CLASSES[label] for label in scene.labels]
        assert graph.pairs.tolist() == [[s, o] for s, o, _ in scene.relations]
        assert graph.predicate_names == [PREDICATES[p] for *_, p in scene.relations]


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize("windows", [False, True])
def test_every_format_reads_as_the_same_scenes(write, windows, tmp_path):
    scenes = [Scene(7, 50, 40, [], [], []), *make_scenes(6)]
    path = write(tmp_path, scenes)
    mini.write_images(tmp_path / "images", scenes)
    for file in tmp_path.rglob("*.json*") if windows else ():
        text = file.read_text()
        text = text if file.suffix == ".jsonl" else json.dumps(json.loads(text), indent=1)
        file.write_bytes(codecs.BOM_UTF8 + f"\n{text}\n".replace("\n", "\r\n\r\n").encode())

    dataset = open_dataset(tmp_path)
    assert dataset.store.header.origin == str(path)
    # VG150 stores boxes a pixel off, on a grid of its own.
    assert_holds(dataset, scenes, tolerance=1.2 if write is mini.write_vg150 else 0)
    assert dataset.image_path(1) == tmp_path / "images" / scenes[1].name
    assert (dataset[1].width, dataset[1].height) == (
        (None, None) if write in WITHOUT_SIZES else (96, 128)
    )
    order = sorted if write in WITHOUT_VOCABULARY else list
    assert list(dataset.vocabulary.objects) == order(CLASSES)
    assert not dataset.store.problems()


@pytest.mark.parametrize(
    "content",
    [b"", b"a,b\n1,2\n", b"[]", b"{}", b'["cat"]', b'{"a": 1}', b'[{"a": 1}]', b"\xff\xd8\xff"],
)
def test_an_unknown_format_says_what_was_expected(content, tmp_path):
    (tmp_path / "x.json").write_bytes(content)
    with pytest.raises(InputError, match=r"x\.json is in no known.*JSON Lines.*VG150"):
        open_dataset(tmp_path / "x.json")


def test_messages_name_the_file_the_record_and_the_cause(tmp_path):
    path = mini.write_msdn(tmp_path, make_scenes(3))
    images = json.loads(path.read_text())
    images[2]["objects"][1]["box"].pop()
    with pytest.raises(InputError, match=r"train\.json, record 3: .*length 4.*objects\[1\]\.box"):
        open_dataset(dump(path, images))
    path.write_text(json.dumps(images)[:-40])
    with pytest.raises(InputError, match=r"train\.json: .*truncated"):
        open_dataset(path)
    with pytest.raises(InputError, match=r'malformed.*near .*"width": NaN'):
        open_dataset(dump(path, [{**images[0], "width": float("nan")}]))
    path.write_text(json.dumps(images), encoding="utf-16")
    with pytest.raises(InputError, match="save it as UTF-8"):
        open_dataset(path)
    path = mini.write_vrd(tmp_path, make_scenes(3))
    with pytest.raises(InputError, match=r"name one of: annotations_test\.json, train\.json"):
        open_dataset(tmp_path)
    (tmp_path / "predicates.json").unlink()
    with pytest.raises(InputError, match=r"needs predicates\.json"):
        open_dataset(path)


def test_json_lines_are_known_under_another_suffix(tmp_path):
    path = mini.write_jsonl(tmp_path, scenes := make_scenes(3))
    assert_holds(open_dataset(path.rename(path.with_suffix(".json"))), scenes)


def test_labels_match_however_their_text_is_stored(tmp_path):
    path = mini.write_fnet(tmp_path, scenes := make_scenes(2))
    path.write_text(re.sub(r'"predicate": (\d)', r'"predicate": "\1"', path.read_text()))
    assert_holds(open_dataset(path), scenes)
    dump(tmp_path / "vocabulary.json", {"objects": ["caf\u00e9"], "predicates": []})
    line = {"file_name": "a.jpg", "objects": [{"label": "cafe\u0301", "box": [0, 0, 1, 1]}]}
    assert open_dataset(dump(tmp_path / "a.jsonl", line))[0].label_names == ["caf\u00e9"]


def test_coco_background_goes_by_name_and_strays_are_refused(tmp_path):
    path = mini.write_coco(tmp_path, scenes := make_scenes(2))
    content = json.loads(path.read_text())
    content["categories"].append({"id": 1, "name": "__background__"})
    dataset = open_dataset(dump(path, content))
    assert list(dataset.vocabulary.objects) == CLASSES
    assert_holds(dataset, scenes)
    content["rel_annotations"][1]["image_id"] = 5
    with pytest.raises(InputError, match=r"rel_annotations\[1\]: no image has the id 5"):
        open_dataset(dump(path, content))


def test_visual_genome_1_4_takes_boxes_from_objects_then_from_the_first_mention(tmp_path):
    def end(object_id, x, **name):
        return {"object_id": object_id, "x": x, "y": 0, "w": 5, "h": 5, **name}

    listed = end(1, 10, names=["Man", "guy"], merged_object_ids=[9])
    edges = [
        {"subject": end(1, 11, name="person"), "object": end(2, 20, names=[]), "predicate": "ON"},
        {"subject": end(9, 12, name="man"), "object": end(2, 21, name="hat"), "predicate": ""},
    ]
    dump(tmp_path / "objects.json", [{"image_id": 3, "objects": [listed]}])
    dump(tmp_path / "relationships.json", [{"image_id": 3, "relationships": edges}])
    (graph,) = open_dataset(tmp_path)
    assert graph.boxes[:, 0].tolist() == [10, 20]
    assert graph.label_names == ["man", "(unnamed)"]
    assert graph.pairs.tolist() == [[0, 1], [0, 1]]
    assert graph.predicate_names == ["on", "(unnamed)"]


def test_visual_genomes_loose_ends_are_left_out_and_named(tmp_path, caplog):
    (scene,) = make_scenes(1)
    mini.write_scene_graphs(tmp_path, [replace(scene, relations=[(0, 9, 0), *scene.relations])])
    assert_holds(open_dataset(tmp_path), [scene])
    assert "record 1 (100.jpg): relation 0 has object 1009" in caplog.text


def test_vg150_boxes_are_those_of_the_reference_at_the_images_true_size(tmp_path):
    path = mini.write_vg150(tmp_path, [Scene(1, 512, 256, [[1, 1, 9, 9]] * 2, [0, 1], [(0, 1, 0)])])
    with h5py.File(path, "r+") as file:
        file["boxes_1024"][:] = [[102, 50, 5, 20], [512, 500, 1024, 100]]
    # Left is trunc(102 - 2.5) = 99, where the exact inverse has 100.
    assert open_dataset(path)[0].boxes.tolist() == [[49.5, 20, 53, 31], [0, 225, 512, 256]]
    Image.new("RGB", (1024, 600)).save(tmp_path / "1.jpg")
    assert open_dataset(path)[0].boxes.tolist() == [[99, 40, 105, 61], [0, 450, 1024, 551]]


def test_vg150_standard_splits(tmp_path):
    apart = [[1, 1, 11, 11], [11, 1, 21, 11], [40, 40, 50, 50]]  # The first two touch.
    scenes = [Scene(10_000 + i, 64, 64, apart, [0, 1, 2], [(0, 2, 0)]) for i in range(7150)]
    scenes[0].relations = scenes[-1].relations = []
    scenes[5002].relations = [(0, 2, 0), (0, 1, 1), (0, 1, 1)]
    path = mini.write_vg150(tmp_path, scenes)

    def ids(split):
        return [int(graph.file_name[:-4]) - 10_000 for graph in open_dataset(f"{path}:{split}")]

    assert ids("val") == list(range(1, 5001))
    assert ids("train") == list(range(5001, 5005))
    assert ids("test") == list(range(5005, 7149))
    (graph,) = open_dataset(f"{path}:train_overlap")
    assert graph.pairs.tolist() == [[0, 1], [0, 1]]
    with pytest.raises(InputError, match="its splits are train, val, test"):
        ids("dev")


def test_vg150_split_rel_and_misaligned_image_data(tmp_path):
    path = mini.write_vg150(tmp_path, scenes := make_scenes(4))
    with h5py.File(path, "r+") as file:
        file["split_rel"] = [2, 0, 1, 0]
    assert_holds(open_dataset(f"{path}:train"), scenes[1::2], tolerance=1.2)
    dump(tmp_path / "image_data.json", [{"image_id": 1, "width": 9, "height": 9}])
    with pytest.raises(InputError, match=r"has 4 images, but .* lists 1"):
        open_dataset(path)


def test_psg_and_gqa200_filters(tmp_path, monkeypatch):
    monkeypatch.setenv("DETECTRON2_DATASETS", str(tmp_path))
    (first,) = make_scenes(1)
    scenes = [replace(first, id=index) for index in range(5590)]
    scenes[1] = replace(scenes[1], relations=[])
    mini.write_gqa200(tmp_path / "gqa", scenes)
    assert_holds(
        open_dataset("gqa200_test")[5576:5580], [scenes[i] for i in (5577, 5578, 5580, 5581)]
    )

    scenes = scenes[:1005]
    twice = [replace(scene, relations=scene.relations * 2) for scene in scenes]
    mini.write_psg(tmp_path / "psg", twice)
    assert len(open_dataset("psg_val")) == 1000
    assert_holds(open_dataset("psg_train"), twice[1001:1003])
    assert_holds(open_dataset("psg_test"), scenes[1003:])


def test_standard_names_follow_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("DETECTRON2_DATASETS", str(tmp_path))
    for name in STANDARD_NAMES:
        with pytest.raises(InputError, match=f"{name} needs {tmp_path}.*(Put|Unpack)"):
            open_dataset(name)
    with pytest.raises(InputError, match="Did you mean 'vg150_train'"):
        open_dataset("vg150-train")

    mini.write_miniature_datasets(tmp_path)
    sizes = {"vg150_train": 12, "vg150_val": 2, "vg150_test": 6}
    for family in "vg_msdn", "vg_drnet", "vg_h":
        sizes |= {f"{family}_train": 14, f"{family}_test": 6}
    for name, size in sizes.items():
        dataset = open_dataset(name)
        assert len(dataset) == size
        assert all(dataset.image_path(index).is_file() for index in range(size))


@pytest.mark.parametrize(
    ("path", "counts"),
    [
        ("vrd_photos/train", (600, 4043, 4471)),
        ("vrd_photos/val", (50, 361, 376)),
        ("vrd_photos/test", (200, 1324, 1496)),
        ("vrd/annotations_train.json", (4000, 26430, 30355)),
        ("vrd/annotations_test.json", (1000, 6735, 7638)),
        ("gqa", (60, 1056, 3508)),
        ("vg_layouts/train.jsonl", (3000, None, 27762)),
        ("vg_layouts/val.jsonl", (200, None, 1840)),
        ("vg_layouts/test.jsonl", (600, None, 5841)),
        ("vcoco_layouts/train.jsonl", (4969, None, None)),
        ("vcoco_layouts/test.jsonl", (4532, None, None)),
        ("samples/vg_raw", (49, None, None)),
        ("samples/psg", (1, None, None)),
        ("samples/vg_msdn", (1, None, None)),
    ],
)
def test_real_files_open_with_nothing_lost(real_data, path, counts):
    dataset = open_dataset(real_data / path)
    found = (len(dataset), *dataset.counts().sum(axis=0))
    assert found == tuple(dataset.store.header.counts.values())
    assert all(count in (None, actual) for count, actual in zip(counts, found, strict=True))


def test_vg150s_real_dictionary(real_data, tmp_path):
    path = mini.write_vg150(tmp_path, make_scenes(2))
    (tmp_path / "VG-SGG-dicts.json").unlink()
    name = "VG-SGG-dicts-with-attri.json"
    (tmp_path / name).symlink_to(real_data / "samples" / "vg150" / name)
    vocabulary = open_dataset(path).vocabulary
    assert (len(vocabulary.objects), len(vocabulary.predicates)) == (150, 50)
    assert vocabulary.objects[:2] == ("airplane", "animal")
    assert vocabulary.predicates[-1] == "with"
