import json
from dataclasses import fields, replace

import numpy as np
import pytest

from hier_sgg.annotations import open_dataset
from hier_sgg.errors import InputError
from hier_sgg.files import writing_as
from hier_sgg.structures import SceneGraph, Vocabulary, jsonl, read_jsonl, write_jsonl

NAMES = Vocabulary(("man", "horse"), ("on", "ride"))
LINE = (
    '{"file_name": "a.jpg", "objects": [{"label": "man", "box": [1, 2, 30, 40], "score": 0.9}, '
    '{"label": "horse", "box": [5, 6, 70, 80]}], '
    '"relations": [{"subject": 0, "predicate": "ride", "object": 1, "score": 0.5}]}'
)


def read(folder, content):
    (folder / "graphs.jsonl").write_bytes(content.encode() if isinstance(content, str) else content)
    return list(read_jsonl(folder / "graphs.jsonl"))


def test_every_field_survives_the_round_trip_exactly(tmp_path):
    rng = np.random.default_rng(0)
    graph = SceneGraph.build(
        NAMES,
        "straße/一.jpg",
        np.sort(rng.random((300, 4)) * 1000),
        rng.integers(0, 2, 300),
        [(0, 1, 1), (2, 1, -1), (1, 1, 0)],
        scores=rng.random(300) ** 40,
        predicate_scores=[1 / 3, 1, 0],
        parents=np.array(["above", "beside", None], object),
        parent_scores=np.array([0.7, 1, np.nan], np.float32),
        width=1000,
        height=999,
        frame=0,
    )
    graphs = [graph, SceneGraph.build(NAMES, "empty.jpg")]
    write_jsonl(tmp_path / "graphs.jsonl", graphs, NAMES)
    for before, after in zip(graphs, read_jsonl(tmp_path / "graphs.jsonl"), strict=True):
        for field in fields(SceneGraph):
            np.testing.assert_array_equal(
                getattr(after, field.name), getattr(before, field.name), strict=True
            )
    stepped = json.loads(jsonl.to_json(graph))["relations"][1]
    assert (stepped["predicate"], stepped["level"]) == ("beside", "parent")


def test_other_keys_and_unnamed_objects_survive_the_round_trip(tmp_path):
    lines = [json.loads(LINE) for _ in range(5)]
    lines[1] |= {"time": 0.04, "trimmed": True, "camera": {"id": 3}, 'a "b"\\\n': 1, "other_0": 2}
    lines[1]["objects"][0] |= {"track_id": "x7", "track": 0, "tags": [], "seen": False}
    lines[2]["objects"][1] |= {"mask": {"size": [2, 2], "counts": "13"}, "größe": 2**70}
    lines[3]["relations"][0]["votes"] = [1, 2]
    del lines[3]["objects"][0]["label"]
    graphs = read(tmp_path, "\n".join(map(json.dumps, lines)))
    assert [json.loads(graph.to_json()) for graph in graphs] == lines
    assert graphs[1].object_columns["track_id"].tolist() == ["x7", None]
    assert [graph.trimmed for graph in graphs] == [False, True, False, False, False]
    assert graphs[3].labels.tolist() == [-1, 1]
    assert graphs[4].vocabulary.objects == NAMES.objects
    assert graphs[4].object_columns == graphs[4].relation_columns == graphs[4].extras == {}


def test_bom_crlf_blank_lines_and_float_indices_change_nothing(tmp_path):
    floats = LINE.replace('"object": 1', '"object": 1.0')
    graphs = read(tmp_path, f"\ufeff{LINE}\r\n\r\n \r\n{floats}")
    assert [json.loads(jsonl.to_json(graph)) for graph in graphs] == [json.loads(LINE)] * 2


def test_a_table_saved_by_pandas_reads_like_a_clean_file(tmp_path):
    whole = LINE.replace('"subject": 0', '"subject": 0.0').replace("{", '{"width": 640.0, ', 1)
    gaps = '{"file_name": "x\\/b.jpg", "width": null, "objects": null, "relations": null}'
    for first, second in read(tmp_path, f"{whole}\n{gaps}"), open_dataset(tmp_path):
        assert (first.width, first.pairs.tolist()) == (640, [[0, 1]])
        assert (second.file_name, len(second.labels), len(second.pairs)) == ("x/b.jpg", 0, 0)


def test_new_names_follow_those_of_the_vocabulary_file(tmp_path):
    Vocabulary(("hat", "horse"), ("on",)).save(tmp_path / "vocabulary.json")
    (graph,) = read(tmp_path, LINE)
    assert graph.vocabulary == Vocabulary(("hat", "horse", "man"), ("on", "ride"))
    assert (graph.label_names, graph.predicate_names) == (["man", "horse"], ["ride"])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"object": 1', '"object": 2', "relation 0's object index 2 is out of range"),
        ('"subject": 0', '"subject": -1', "relation 0's subject index -1 is out of range"),
        ('"subject": 0', f'"subject": {10**19}', "out of range"),
        ('"object": 1', '"object": 0.5', "Expected `int`"),
        ("0.5", "NaN", "is NaN"),
        ("0.5", '"nan"', "relation 0's score is nan"),
        ("70", "-Infinity", "is Infinity"),
        ("70", "1e39", "out of range"),
        ("0.5", "null", r"null.*relations\[0\].score"),
        ("0.9", "-0.9", "object 0's score is -0.9"),
        ("70", "4", r"object 1's box \[5, 6, 4, 80\] is inverted"),
        ("40", "1", "object 0's box .* is inverted"),
        (", 40]", "]", "length 4"),
        ('"label"', '"name"', "has `name` in place of `label`"),
        ('"score": 0.9', '"track": 1.5', r"Expected `int.*objects\[0\].track"),
        ('"objects"', '"time": "noon", "objects"', r"Expected `float.*\.time"),
        ('"score": 0.9', '"mask": [[1, 2, 3, 4, 5, 6]]', "object 0's mask is not COCO's"),
        ('"score": 0.9', '"mask": {"size": [2, 2], "counts": "14"}', "do not add up to its 2 × 2"),
        ('"score": 0.9', '"mask": {"size": [2, 2], "counts": "5O"}', "do not add up"),
        ('"score": 0.9', '"mask": {"size": [2, 2], "counts": "4é"}', "do not add up"),
        (
            '"objects": [{',
            '"width": 3, "height": 2, "objects": [{"mask": {"size": [3, 2], "counts": "6"}, ',
            r"mask has the size \[3, 2\], and the image has \[2, 3\]",
        ),
        ('"box"', '"bbox"', "missing required field `box`"),
        (LINE, LINE[:-40], "cut off"),
        (LINE, LINE[:40] + "\n" + LINE, "cut off"),
        (LINE, f"[{LINE}]", "not JSON Lines"),
        (LINE, '{"info": {},\n"images": []}', "not JSON Lines"),
        (LINE, json.dumps(json.loads(LINE), indent=1), "not JSON Lines"),
    ],
    ids=lambda text: text[-20:],
)
def test_a_fault_is_named_with_its_line(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=rf"graphs\.jsonl, line 3: .*{cause}"):
        read(tmp_path, f"{LINE}\n\n{LINE.replace(old, new)}")


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_other_encodings_are_named(tmp_path, encoding):
    with pytest.raises(InputError, match="line 1: not UTF-8"):
        read(tmp_path, LINE.replace("man", "café").encode(encoding))


def test_an_endless_line_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(jsonl, "MAX_LINE_LENGTH", 300)
    with pytest.raises(InputError, match="line 2: over 300 characters"):
        read(tmp_path, f"{LINE}\n{LINE * 2}")


def test_a_failed_write_leaves_nothing(tmp_path):
    good = SceneGraph.build(NAMES, "a.jpg", [[0, 0, 1, 1]], [0])
    graphs = [good, replace(good, scores=np.float32([np.nan]))]
    with pytest.raises(InputError, match=r"a\.jpg.*object 0's score is nan"):
        write_jsonl(tmp_path / "graphs.jsonl", graphs, NAMES)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("neighbour", ["truth.jsonl", "truth.json"])
@pytest.mark.parametrize("listed", [True, False])
def test_writing_never_changes_the_classes_of_another_file(tmp_path, neighbour, listed):
    (tmp_path / neighbour).write_text(LINE)
    if listed:
        NAMES.save(tmp_path / "vocabulary.json")
    before = open_dataset(tmp_path / neighbour).vocabulary
    for names in (
        Vocabulary(("dog", "man", "horse"), ("ride", "on", "by")),
        Vocabulary(("horse",), ("ride",)),
        NAMES,
    ):
        write_jsonl(tmp_path / "new.jsonl", [SceneGraph.build(names, "a.jpg")], names)
        assert next(read_jsonl(tmp_path / "new.jsonl")).vocabulary == names
        assert open_dataset(tmp_path / "new.jsonl").vocabulary == names
        assert open_dataset(tmp_path / neighbour).vocabulary == before


def test_a_vocabulary_that_describes_no_file_yet_is_kept(tmp_path):
    NAMES.save(tmp_path / "vocabulary.json")
    for _ in range(2):
        write_jsonl(tmp_path / "new.jsonl", [], Vocabulary(("dog",), ("on",)))
    assert Vocabulary.load(tmp_path / "vocabulary.json") == NAMES


def test_files_with_the_same_classes_share_one_vocabulary(tmp_path):
    (tmp_path / "results.json").write_text("{}")
    for name in ("a.jsonl", "b.jsonl"):
        write_jsonl(tmp_path / name, [], NAMES)
    assert [path.name for path in tmp_path.glob("*vocabulary.json")] == ["vocabulary.json"]


def test_a_commands_lone_file_is_replaced_along_with_its_vocabulary(tmp_path):
    for names in (NAMES, Vocabulary(("dog",), ("on",))):
        with writing_as("data convert"):
            write_jsonl(tmp_path / "graphs.jsonl", [], names)
        assert Vocabulary.load(tmp_path / "vocabulary.json") == names


@pytest.mark.parametrize("force", [False, True])
def test_an_edited_vocabulary_is_never_replaced(tmp_path, force):
    path, edited = tmp_path / "graphs.jsonl", Vocabulary(("my", "own"), ("words",))
    with writing_as("data convert", force=force):
        write_jsonl(path, [], NAMES)
    edited.save(tmp_path / "vocabulary.json")
    with writing_as("data convert", force=force):
        write_jsonl(path, [SceneGraph.build(NAMES, "a.jpg")], NAMES)
    assert Vocabulary.load(tmp_path / "vocabulary.json") == edited
    assert next(read_jsonl(path)).vocabulary == NAMES
