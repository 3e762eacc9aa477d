"""`data build`, on generated files in the form of each official download."""

import hashlib
import json
import shutil

import numpy as np
import pytest
from PIL import Image
from tests.annotations import miniatures as mini
from tests.annotations.miniatures import Scene, dump

from hier_sgg.annotations import open_dataset
from hier_sgg.annotations.recipes import coco, flickr, gqa, visual_genome, vrd
from hier_sgg.annotations.recipes.parts import listed_ids
from hier_sgg.cli import main


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("DETECTRON2_DATASETS", str(tmp_path / "datasets"))
    return tmp_path / "datasets"


def shorten_lists(monkeypatch, module, **lists):
    monkeypatch.setattr(module, "listed_ids", lambda name: list(map(str, lists[name])))


def build(name, *options):
    assert main(["data", "build", name, *options]) == 0


def save_photo(path, size=(64, 48)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, "teal").save(path)


def test_the_shipped_lists_have_the_documented_sizes_and_share_no_image():
    for sizes in (
        {"vg_layouts_train": 3000, "vg_layouts_val": 200, "vg_layouts_test": 600},
        {"flickr_train": 7091, "flickr_val": 200, "flickr_test": 400},
        {"coco_train2014": 3177, "coco_val2014": 823},
        {"gqa_photos": 109},
    ):
        assert {name: len(listed_ids(name)) for name in sizes} == sizes
        assert len({key for name in sizes for key in listed_ids(name)}) == sum(sizes.values())


def test_vrd_photos_go_by_their_digests_and_are_reduced(root, monkeypatch):
    monkeypatch.setattr(vrd, "SPLITS", {"train": slice(3), "val": slice(3, 4), "test": slice(4, 6)})
    boxes, relations = [[99, 199, 500, 600], [9, 19, 40, 60]], [(0, 1, 1), (0, 1, 0), (0, 1, 1)]
    scenes = [Scene(key, 0, 0, boxes, [0, 1], relations) for key in range(1000)]
    mini.write_vrd(root / "vrd", scenes)
    names = sorted((s.name for s in scenes), key=lambda x: hashlib.sha1(x.encode()).hexdigest())
    photos = root / "vrd/sg_dataset/sg_test_images"
    for name in names[:5]:
        save_photo(photos / name, (1280, 962))
    with pytest.raises(SystemExit, match=f"1 of the 2 photos are missing, such as .*{names[5]}"):
        build("vrd_photos")
    assert not (root / "vrd_photos").exists()

    save_photo(photos / names[5].replace("jpg", "gif"), (600, 620))  # As one of VRD's is.
    build("vrd_photos")
    assert open_dataset("vrd_photos_train").file_names() == names[:3]
    large, small = test = open_dataset("vrd_photos_test")
    assert (large.size, small.size) == ((640, 481), (600, 620))
    assert large.boxes.tolist() == [[50, 100, 250, 300], [5, 10, 20, 30]]
    assert large.predicates.tolist() == [1, 0]
    with Image.open(test.image_path(0)) as photo:
        assert photo.size == (640, 481)
    build("vrd_photos")  # It replaces its own files.


def test_vg_layouts_keep_the_relations_in_their_words(root, monkeypatch):
    names = ["sofa", "White Clouds", "sky", "women", "glasses", "woman", "tennis ball", "tree"]
    objects = [
        {"object_id": key, "names": [name], "x": 0, "y": 0, "w": 10, "h": 10 + (key == 1)}
        for key, name in enumerate(names)
    ]
    edges = [(3, "WEARING", 4), (1, "are in", 2), (5, "wears a", 4), (3, "on", 0), (3, "has", 6)]
    edges += [(7, "grows towards", 2), (3, "wears", 4)]
    keys = ("subject_id", "predicate", "object_id")
    image = {"objects": objects, "relationships": [dict(zip(keys, x, strict=True)) for x in edges]}
    dump(root / "vg/scene_graphs.json", [image | {"image_id": key} for key in range(1, 6)])
    lists = {"vg_layouts_train": [4, 2], "vg_layouts_val": [1], "vg_layouts_test": [9]}
    shorten_lists(monkeypatch, visual_genome, **lists)
    with pytest.raises(SystemExit, match="lacks 1 of the 1 images that are needed, such as 9"):
        build("vg_layouts")

    lists["vg_layouts_test"][:] = [5]
    build("vg_layouts")
    train = open_dataset("vg_layouts_train")
    assert train.file_names() == ["4.jpg", "2.jpg"]
    assert (len(train.vocabulary.objects), len(train.vocabulary.predicates)) == (150, 50)
    assert train[0].label_names == ["woman", "glass", "cloud", "sky"]
    sentences = ["woman wear glass", "cloud be in sky", "woman wear a glass", "woman wear glass"]
    assert train[0].to_sentences() == sentences


def test_flickr_splits_have_their_own_words_and_links_that_survive_a_move(root, monkeypatch):
    folder = root / "flickr30k_entities"
    corners = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>30</xmax><ymax>40</ymax></bndbox>"
    boxes = "".join(f"<object><name>{key}</name>{corners}</object>" for key in (1, 2))
    for key, noun in enumerate(["cup", "ball", "book", "rope", "drum"]):
        save_photo(folder / f"flickr30k-images/{key}.jpg")
        for name, text in {
            f"Sentences/{key}.txt": f"[/EN#1/people A man] holds [/EN#2/other a {noun}] .",
            f"Annotations/{key}.xml": "<annotation><size><width>64</width><height>48</height>"
            f"</size>{boxes}</annotation>",
        }.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
    shorten_lists(monkeypatch, flickr, flickr_train=[3, 0], flickr_val=[1], flickr_test=[4])
    build("flickr")
    monkeypatch.setenv("DETECTRON2_DATASETS", str(root.rename(root.with_name("moved"))))
    train = open_dataset("flickr_train")
    assert [graph.to_sentences() for graph in train] == [["man holding rope"], ["man holding cup"]]
    assert train.vocabulary.objects == ("cup", "man", "rope")
    assert train.image_path(0).is_file()
    assert open_dataset("flickr_rest").file_names() == ["2.jpg"]


def test_gqa_photos_lose_left_and_right(root, monkeypatch):
    scenes = mini.make_scenes(3)
    path = mini.write_gqa(root / "gqa", scenes)
    mini.write_images(root / "gqa/images", scenes)
    images = json.loads(path.read_text())
    images["102"]["objects"]["70"]["relations"].append({"name": "to the left of", "object": "71"})
    dump(path, images)
    shorten_lists(monkeypatch, gqa, gqa_photos=[102, 100])
    build("gqa_photos")
    dataset = open_dataset("gqa_photos")
    assert dataset.file_names() == ["102.jpg", "100.jpg"]
    assert dataset.image_path(1).is_file()
    assert dataset[0].predicate_names == [mini.PREDICATES[p] for *_, p in scenes[2].relations]
    assert "to the left of" not in dataset.vocabulary.predicates


def test_vcoco_joins_its_roles_to_cocos_boxes(root, monkeypatch):
    def action(name, roles, labels, *columns):
        ids = [key for column in columns for key in column]
        return {"action_name": name, "role_name": roles, "label": labels, "role_object_id": ids}

    for split, name, keys in ("train2014", "trainval", (1, 2)), ("val2014", "test", (3, 4)):
        names = [f"COCO_{split}_{key:012}.jpg" for key in keys]
        images = [
            {"id": key, "file_name": name, "width": 64, "height": 48}
            for key, name in zip(keys, names, strict=True)
        ]
        annotations = [
            {"id": 10 * key + i, "image_id": key, "category_id": label, "bbox": [i, 2.26, 20, 30]}
            for key in keys
            for i, label in enumerate([1, 49, 61])  # Person, knife, cake.
        ]
        instances = {"images": images, "annotations": annotations}
        dump(root / f"coco/annotations/instances_{split}.json", instances)
        save_photo(root / "coco" / split / names[1])
        a, b = people = [10 * key for key in keys]
        actions = [
            action("stand", ["agent"], [1, 1], people),
            action("hold", ["agent", "obj"], [0, 1], people, [a + 1, b + 2]),
            action("cut", ["agent", "instr", "obj"], [1, 1], people, [a + 1, 0], [a + 2, b + 2]),
        ]
        dump(root / f"v-coco/data/vcoco/vcoco_{name}.json", actions)
    shorten_lists(monkeypatch, coco, coco_train2014=[2], coco_val2014=[4])
    for name in "vcoco", "coco_photos", "vcoco_photos":
        build(name)

    first, second = open_dataset("vcoco_train")
    assert first.to_sentences() == ["person cut with knife", "person cut cake"]
    assert second.to_sentences() == ["person hold cake", "person cut cake"]
    np.testing.assert_allclose(second.boxes, [[0, 2.3, 20, 32.3], [2, 2.3, 22, 32.3]], rtol=1e-6)
    photos, labelled = open_dataset("coco_photos"), open_dataset("vcoco_photos_test")
    assert photos.file_names() == [second.file_name, *labelled.file_names()]
    assert photos.image_path(0).is_file()
    assert labelled.image_path(0).is_file()

    (root / "vcoco/train.jsonl").write_text("my own")
    with pytest.raises(SystemExit, match="--force"):
        build("vcoco")
    shutil.rmtree(root / "v-coco")
    with pytest.raises(SystemExit, match=r"vcoco needs .*vcoco_trainval.json. Put a clone"):
        build("vcoco")


def test_a_folder_may_have_the_name_of_a_set_that_is_not_there(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mini.write_jsonl(tmp_path / "coco_photos", mini.make_scenes(3))
    assert len(open_dataset("coco_photos")) == 3
