import json
import os
import subprocess
import sys

import pytest

from hier_sgg.cli import main
from hier_sgg.hierarchy import Hierarchy
from hier_sgg.structures import SceneGraph, Vocabulary, write_jsonl


def hierarchy(*arguments):
    return main(["hierarchy", *map(str, arguments)])


@pytest.fixture
def data(tmp_path):
    vocabulary = Vocabulary(("cat",), ("on", "sit on", "under"))
    boxes = [[0, 0, 5, 5], [0, 5, 5, 9]]
    graph = SceneGraph.build(vocabulary, "a.jpg", boxes, [0, 0], [[0, 1, 0], [1, 0, 2]])
    write_jsonl(tmp_path / "data/train.jsonl", [graph], vocabulary)
    return tmp_path / "data/train.jsonl"


def test_a_typed_list_gives_the_same_file_in_any_process_and_needs_no_large_library(tmp_path):
    names = Hierarchy.load("vrd").predicates
    typed = "\ufeff" + "\r\n\r\n".join(name.title().replace(" ", "_") for name in names)
    program = (
        "import sys; from hier_sgg.cli import main; main(sys.argv[1:]);"
        "assert not {'torch', 'sklearn', 'gensim', 'scipy', 'matplotlib'} & set(sys.modules)"
    )
    for seed, text in enumerate(["\n".join(names), typed]):
        (tmp_path / "list.txt").write_bytes(text.encode())
        arguments = f"hierarchy build list.txt --groups 8 --output {seed}.json".split()
        environment = os.environ | {"PYTHONHASHSEED": str(seed)}
        subprocess.run(
            [sys.executable, "-c", program, *arguments], cwd=tmp_path, env=environment, check=True
        )
    assert (tmp_path / "0.json").read_bytes() == (tmp_path / "1.json").read_bytes()
    assert Hierarchy.load(tmp_path / "0.json") == Hierarchy.load("vrd")


@pytest.mark.parametrize("method", ["keyword", "usage"])
def test_build_from_a_data_set_then_show(tmp_path, data, capsys, method):
    file, picture = tmp_path / "h.json", tmp_path / "h.png"
    assert hierarchy("build", data, "--groups", 2, "--method", method, "--output", file) == 0
    assert "on (2 predicates, 1 annotated)" in capsys.readouterr().out
    assert hierarchy("show", file, "--data", data, "--output", picture, "--json") == 0
    assert json.loads(capsys.readouterr().out) == {
        "groups": {"on": ["on", "sit on"], "under": ["under"]},
        "counts": {"on": 1, "sit on": 0, "under": 1},
    }
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_show_lists_the_shipped_names(capsys):
    hierarchy("show")
    assert "vg150_word2vec" in capsys.readouterr().out


def test_refusals(tmp_path, data):
    (tmp_path / "h.json").write_text('{"on": ["on", "sit on"]}')
    before = data.read_bytes()
    for arguments, message in [
        (["show", tmp_path / "h.json", "--data", data], "h.json: missing.*'under'"),
        (["build", data, "--groups", 4], "train.jsonl: cannot make 4 groups of 3"),
        (["build", data, "--output", data], "is an input"),
        (["build", data.parent, "--output", data], "is an input"),
        (["build", data, "--output", data.with_name("vocabulary.json")], "is an input"),
        (["build", data, "--vectors", "v.bin"], "add --method word2vec"),
        (["build", tmp_path / "absent.txt"], "absent.txt"),
    ]:
        with pytest.raises(SystemExit, match=message):
            hierarchy(*arguments)
    assert data.read_bytes() == before


@pytest.mark.parametrize(("action", "name"), [("build", "h.json"), ("show", "h.png")])
def test_only_its_own_files_are_replaced(tmp_path, data, action, name):
    output = tmp_path / name
    output.write_text("mine")
    arguments = action, data if action == "build" else "vrd", "--output", output
    with pytest.raises(SystemExit, match="--force"):
        hierarchy(*arguments)
    assert output.read_text() == "mine"
    assert hierarchy(*arguments, "--force") == hierarchy(*arguments) == 0
    assert output.read_bytes() != b"mine"


def test_predictions_that_stepped_back_give_a_hierarchy_but_are_no_ground_truth(data):
    record = json.loads(data.read_text())
    stepped = {"subject": 0, "predicate": "near", "object": 1, "level": "parent"}
    data.write_text(json.dumps(record | {"relations": [*record["relations"], stepped]}))
    assert hierarchy("build", data, "--groups", 2, "--output", data.with_name("h.json")) == 0
    assert Hierarchy.load(data.with_name("h.json")).parent_of("sit on") == "on"
    with pytest.raises(SystemExit, match='ground truth has relations of "level": "parent"'):
        main(["evaluate", "--ground-truth", str(data), "--predictions", str(data)])
