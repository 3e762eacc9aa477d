import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from tests.annotations import miniatures as mini

from hier_sgg.annotations import open_dataset
from hier_sgg.cli import main
from hier_sgg.structures import SceneGraph, Vocabulary, write_jsonl


@pytest.fixture
def data(capsys):
    def run(*arguments):
        status = main(["data", *map(str, arguments)])
        output = capsys.readouterr().out
        return status, json.loads(output) if "--json" in arguments else output

    return run


@pytest.fixture
def faulty(tmp_path):
    scenes = mini.make_scenes(7)
    mini.write_images(tmp_path, scenes)
    (tmp_path / "101.jpg").unlink()
    (tmp_path / "102.jpg").write_bytes((tmp_path / "102.jpg").read_bytes()[:-100])
    Image.new("RGB", (48, 64)).save(tmp_path / "103.jpg")
    scenes[4].boxes[0] = [30, 30, 20, 20]
    scenes[5].relations.append((0, 17, 0))
    scenes[6].boxes[1][2] = 999
    return mini.write_jsonl(tmp_path, scenes), scenes


def test_check_counts_what_the_file_holds_and_names_each_problem(data, faulty):
    path, scenes = faulty
    status, report = data("check", path, "--json")
    assert (status, report["ok"], report["images"]) == (1, False, 7)
    assert report["objects"] == sum(len(scene.boxes) for scene in scenes)
    assert report["relations"] == sum(len(scene.relations) for scene in scenes)
    assert sorted((p["record"], p["file_name"], p["kind"]) for p in report["problems"]) == [
        ("line 2", "101.jpg", "missing image"),
        ("line 3", "102.jpg", "unreadable image"),
        ("line 4", "103.jpg", "resized image"),
        ("line 5", "104.jpg", "bad box"),
        ("line 6", "105.jpg", "bad index"),
        ("line 7", "106.jpg", "box outside the image"),
    ]
    text = data("check", path)[1]
    assert all(problem["cause"] in text for problem in report["problems"])


def test_check_passes_clean_data_with_or_without_photos(data, tmp_path):
    path = mini.write_coco(tmp_path, scenes := mini.make_scenes(5))
    status, text = data("check", path)
    assert status == 0
    assert "No image was found" in text
    assert data("check", path, "--images", tmp_path)[0] == 1
    mini.write_images(tmp_path / "photos", scenes)
    status, text = data("check", tmp_path, "--images", tmp_path / "photos")
    assert status == 0
    assert "No problems found" in text


@pytest.mark.parametrize(
    ("split", "expected"), [("train", (220, 494, 83)), ("test", (45, 160, 26))]
)
def test_check_finds_vrds_known_quirks(data, real_data, split, expected):
    _, report = data("check", real_data / f"vrd/annotations_{split}.json", "--no-images", "--json")
    keys = "images_without_relations", "repeated_relations", "self_relations"
    assert tuple(report[key] for key in keys) == expected


def test_convert_drops_bad_records_only_when_told_to(data, faulty, tmp_path):
    path, scenes = faulty
    output = tmp_path / "out" / "clean.jsonl"
    with pytest.raises(SystemExit, match=r"line 5 \(104\.jpg\).*and 1 more.*--drop-bad"):
        data("convert", path, "--output", output)
    assert not output.exists()
    _, result = data("convert", path, "--output", output, "--drop-bad", "--json")
    assert result["relations"] == sum(len(scene.relations) for scene in scenes) - 2
    assert len(open_dataset(output).triplets()) == result["relations"]


def test_a_round_trip_through_coco_loses_nothing(data, tmp_path):
    vocabulary = Vocabulary(
        ('z, "quoted"', "猫", "unused", "caf\u00e9\n"), ("على", "it's", "never")
    )
    rng = np.random.default_rng(0)
    low = rng.random((60, 2)) ** 4 * 500
    boxes = np.hstack([low, low + 0.01 + rng.random((60, 2)) * 100])
    graphs = [
        SceneGraph.build(vocabulary, "empty.jpg"),
        SceneGraph.build(
            vocabulary, "папка/a, b.jpg", boxes, [0, 1, 3] * 20, [(5, 5, 1), (5, 5, 1)]
        ),
        SceneGraph.build(
            vocabulary,
            "clip.mp4",
            boxes[:2],
            [1, 0],
            [(0, 1, 0), (1, 0, -1), (1, 0, 1)],
            scores=rng.random(2),
            predicate_scores=rng.random(3),
            parents=np.array(["on", "by", None], object),
            parent_scores=np.array([0.3, 0.7, np.nan], np.float32),
            width=700,
            height=650,
            frame=0,
        ),
    ]
    write_jsonl(first := tmp_path / "a" / "x.jsonl", graphs, vocabulary)
    data("convert", first, "--output", middle := tmp_path / "b" / "_annotations.coco.json")
    data("convert", middle.parent, "--output", last := tmp_path / "c" / "x.jsonl")
    assert last.read_bytes() == first.read_bytes()
    assert open_dataset(last).vocabulary == vocabulary
    assert middle.read_bytes().isascii()
    coco = COCO(middle)
    assert len(coco.getAnnIds(imgIds=2, catIds=coco.getCatIds(catNms=["猫"]))) == 20


def test_coco_takes_missing_sizes_from_the_images(data, tmp_path):
    path = mini.write_vrd(tmp_path, scenes := mini.make_scenes(2))
    mini.write_images(tmp_path / "sg_dataset" / "sg_test_images", scenes)
    data("convert", path, "--output", tmp_path / "out.json")
    assert open_dataset(tmp_path / "out.json").sizes().tolist() == [[96, 128], [128, 96]]


@pytest.mark.parametrize(
    "name", ["annotations_test.json", "objects.json", "vocabulary.json", "out.csv"]
)
def test_convert_never_writes_over_its_input(data, tmp_path, name):
    path = mini.write_vrd(tmp_path, mini.make_scenes(2))
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(SystemExit, match=name):
        data("convert", path, "--output", tmp_path / name)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize("name", ["mine.jsonl", "mine.json"])
def test_convert_replaces_only_its_own_files_unless_forced(data, tmp_path, name):
    path = mini.write_vrd(tmp_path / "in", mini.make_scenes(2))
    names = mini.dump(tmp_path / "vocabulary.json", {"objects": ["x"], "predicates": []})
    before, output = names.read_bytes(), tmp_path / name
    output.write_text("weeks of work")
    with pytest.raises(SystemExit, match=f"{name}.*--force"):
        data("convert", path, "--output", output)
    assert output.read_text() == "weeks of work"
    for options in ["--force"], []:
        assert data("convert", path, "--output", output, *options)[0] == 0
    assert (len(open_dataset(output)), names.read_bytes()) == (2, before)


def test_one_name_typed_in_two_ways_is_reported(data, tmp_path):
    objects = [{"label": name, "box": [0, 0, 5, 5]} for name in ("man", "Man ", "men")]
    relations = [{"subject": 0, "object": 1, "predicate": name} for name in ("on", "on.")]
    record = {"file_name": "a.jpg", "objects": objects, "relations": relations}
    (path := tmp_path / "a.jsonl").write_text(json.dumps(record))
    status, printed = data("check", path, "--no-images")
    assert status == 0
    assert printed.endswith("the classes: 'Man ' and 'man'\n  the predicates: 'on' and 'on.'\n")


def test_an_empty_file_does_not_pass_the_check(data, tmp_path):
    (tmp_path / "a.jsonl").touch()
    with pytest.raises(SystemExit, match="lists no images"):
        data("check", tmp_path / "a.jsonl")


def test_build_vg_h_needs_no_arguments(data, tmp_path, monkeypatch):
    monkeypatch.setenv("DETECTRON2_DATASETS", str(tmp_path))
    with pytest.raises(SystemExit, match=r"Put image_data\.json there"):
        data("build-vg-h")
    mini.write_relationships(tmp_path / "vg", mini.make_scenes(10))
    assert "7 images" in data("build-vg-h")[1]
    assert len(open_dataset("vg_h_test")) == 3
    (tmp_path / "vg_h" / "test.jsonl").write_text("corrected by hand")
    with pytest.raises(SystemExit, match=r"test\.jsonl.*--force"):
        data("build-vg-h")
    assert data("build-vg-h", "--force")[0] == 0


def test_the_command_imports_nothing_heavy():
    code = "import sys, hier_sgg.cli.data; print({'torch', 'h5py', 'av'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
