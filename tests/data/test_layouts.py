import pytest
from tests.helpers import BOXES, DATA, VOCABULARY, narrow_config

from hier_sgg import InputError, configure_from_data
from hier_sgg.data import build_train_loader, load_dataset, register_dataset
from hier_sgg.data.layouts import layout_words, load_layouts
from hier_sgg.structures import SceneGraph, Vocabulary, write_jsonl


def test_only_matching_names_carry_over(tmp_path):
    theirs = Vocabulary(("Hats", "yak", "cat"), ("eats", "sits on", "on a"))
    graphs = [
        SceneGraph.build(theirs, "a", BOXES[:3], [1, 0, 2], [(0, 1, 2), (1, 2, 2), (2, 1, 0)]),
        SceneGraph.build(theirs, "b", BOXES[:2], [1, 2], [(0, 1, 1)]),
        SceneGraph.build(theirs, "c", BOXES[:2], [2, 2], [(1, 0, 1)]),
    ]
    write_jsonl(tmp_path / "x.jsonl", graphs, theirs)
    ((first, second),) = load_layouts([str(tmp_path / "x.jsonl")], VOCABULARY)
    assert first.vocabulary == Vocabulary(("cat", "hat"), ("on", "sitting on"))
    assert (first.to_sentences(), first.boxes.tolist()) == (["hat on cat"], BOXES[1:3])
    assert (second.predicate_names, second.pairs.tolist()) == (["sitting on"], [[1, 0]])
    with pytest.raises(InputError, match=r"no relation of .*x\.jsonl"):
        load_layouts([str(tmp_path / "x.jsonl")], Vocabulary(DATA["OBJECTS"], ["under"]))


def test_an_open_model_gains_each_new_word_in_one_spelling(tmp_path):
    own = Vocabulary(("Hats", "yak", "yaks"), ("eats", "eating", "on a"))
    graph = SceneGraph.build(own, "a", BOXES[:3], [1, 0, 2], [(0, 1, 0), (1, 2, 1), (2, 1, 2)])
    write_jsonl(tmp_path / "x.jsonl", [graph], own)
    classes, counts = layout_words([str(tmp_path / "x.jsonl")] * 3, VOCABULARY)
    assert (classes, +counts) == (("yak",), {"on": 3, "eats": 6})


def test_a_class_borrows_the_layouts_that_relate_the_one_that_it_is_like(tmp_path, monkeypatch):
    monkeypatch.setattr("hier_sgg.data.layouts.COPIES", 2)
    graphs = [
        SceneGraph.build(VOCABULARY, str(i), BOXES[:3], [0, 1, 0], [relation])
        for i, relation in enumerate([(0, 2, 0), (0, 1, 0), (1, 2, 2), (0, 1, 1)])
    ]
    write_jsonl(tmp_path / "x.jsonl", graphs, VOCABULARY)
    alike = [["Mat", "yak", "hat"], ["yak", "cat"], []]
    sets = load_layouts([str(tmp_path / "x.jsonl")], VOCABULARY, alike)
    sentences = [graph.to_sentences() for layouts in sets for graph in layouts]
    assert sentences[:4] == [graph.to_sentences() for graph in graphs]
    assert sentences[4:] == [["cat 1 on hat"], ["hat left of cat 2"]]


def test_layouts_follow_the_photos_and_resume_in_step(scenes):
    settings = {
        "DATASETS": {"TRAIN": scenes["train"], "TEST": (), "LAYOUTS": scenes["test"]},
        "SOLVER": {"IMS_PER_BATCH": 2, "LAYOUTS_PER_BATCH": 3},
    }
    cfg = narrow_config(settings)
    configure_from_data(cfg)
    whole, resumed = build_train_loader(cfg), build_train_loader(cfg, start_iter=1)
    next(whole)
    ours, theirs = next(whole), next(resumed)
    assert ["image" in x for x in ours] == [True, True, False, False, False]
    assert [(x["file_name"], x["seed"]) for x in ours] == [
        (x["file_name"], x["seed"]) for x in theirs
    ]


def test_a_name_near_a_registered_one_is_suggested(scenes):
    register_dataset("my_kitchen_photos", scenes["test"])
    with pytest.raises(InputError, match="Did you mean 'my_kitchen_photos'"):
        load_dataset("my_kichen_photos")
