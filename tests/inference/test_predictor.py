"""The predictor behind a web server, and in the user's words."""

import io
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from tests.helpers import BOXES, LABELS, config_with, make_model

from hier_sgg import InputError, SceneGraphPredictor
from hier_sgg.checkpoint.model_file import save_model
from hier_sgg.inference.predictor import Request
from hier_sgg.modeling import Objects


@pytest.fixture(scope="module")
def weights(tiny_hub, tmp_path_factory):
    cfg, path = (
        config_with("Light", "Detr", tiny_hub),
        tmp_path_factory.mktemp("m") / "m.safetensors",
    )
    model = make_model(cfg)
    model.source.detector.tuned.refiner.by_class.bias.data += 5
    save_model(path, model, cfg)
    return path


def photo(height=48, width=64):
    return np.random.default_rng(height).integers(256, size=(height, width, 3), dtype=np.uint8)


def test_threads_that_share_a_predictor_get_what_one_would(weights):
    predictor = SceneGraphPredictor(weights, min_score=0)
    photos = [photo(60, width) for width in (40, 60, 100, 140)]
    alone = [predictor(image).to_json() for image in photos]
    assert len(set(alone)) == 4
    with ThreadPoolExecutor(4) as pool:
        assert [graph.to_json() for graph in pool.map(predictor, photos * 4)] == alone * 4


def test_bytes_and_open_files_give_the_photos_graph(weights):
    predictor, file = SceneGraphPredictor(weights, min_score=0), io.BytesIO()
    Image.fromarray(photo()).save(file, "PNG")
    expected = predictor(photo()).to_json()
    assert predictor(file.getvalue()).to_json() == expected
    assert predictor(io.BytesIO(file.getvalue())).to_json() == expected


def test_drawing_samples_leaves_the_global_generator_alone():
    objects, state = (
        Objects((1, 1), torch.zeros(9, 4), torch.ones(9), seed=3),
        torch.get_rng_state(),
    )
    assert objects.draw(torch.arange(9), 4, 0.5, 0).equal(objects.draw(torch.arange(9), 4, 0.5, 0))
    assert torch.get_rng_state().equal(state)


def test_the_output_has_the_users_spellings_and_no_other_words(weights):
    words = {"objects": "Cats, hats", "predicates": ["sits on", "LEFT OF"]}
    graph = SceneGraphPredictor(weights, **words, top_k=500, min_score=0)(photo())
    assert graph.vocabulary.objects == ("Cats", "hats")
    assert set() < set(graph.label_names) <= {"Cats", "hats"}
    assert set(graph.predicate_names) <= {"sits on", "LEFT OF"}
    assert set(graph.parents) <= {"on", "beside"}


def test_words_that_its_detector_lacks_are_reported_once_it_is_used(weights, caplog):
    predictor = SceneGraphPredictor(weights, objects="cat, ladder")
    predictor(photo(), (BOXES, ["ladder", "", "cat", "cat"]))
    assert "own detector" not in caplog.text
    predictor(photo())
    predictor(photo())
    assert caplog.text.count("own detector cannot find 'ladder'") == 1


def test_asking_for_one_predicate_does_not_raise_its_chance(weights):
    given = BOXES, ["cat", "mat", "hat", "cat"]
    whole = SceneGraphPredictor(weights, min_score=0)(photo(), given)
    best = whole.predicate_names[0]
    alone = SceneGraphPredictor(weights, predicates=[best], min_score=0)(photo(), given)
    assert alone.predicate_scores[0] == pytest.approx(whole.predicate_scores[0])


def test_a_closed_model_refuses_a_predicate_that_it_lacks(weights):
    with pytest.raises(InputError, match=r"knows only the predicates.*'chasing'"):
        SceneGraphPredictor(weights, predicates="on, chasing")


def test_an_unnamed_box_is_named_where_the_model_is_sure(weights):
    predictor, given = SceneGraphPredictor(weights), (BOXES, ["zebra", "", "cat", ""])
    assert predictor(photo(), given).label_names == ["zebra", "", "cat", ""]
    predictor.model.relation_head.fine.branch.predictor.classes.bias.data[2] = 9
    assert predictor(photo(), given).label_names == ["zebra", "hat", "cat", "hat"]


def test_classes_that_share_a_word_add_up_to_name_a_box(weights, monkeypatch):
    monkeypatch.setattr("hier_sgg.data.label_space.word_of_each", lambda *_: [-1, 0, 0])
    predictor = SceneGraphPredictor(weights, objects="woven thing")
    classes = predictor.model.relation_head.fine.branch.predictor.classes
    classes.weight.data.zero_()
    classes.bias.data[:3] = torch.tensor([0, 9, 9])
    assert predictor(photo(), BOXES).label_names == ["woven thing"] * 4


@pytest.mark.parametrize("looks_like", ["man", "woman"])
def test_the_head_tells_apart_two_words_for_one_detected_class(looks_like, tiny_hub, tmp_path):
    labels = replace(LABELS, objects=("person", "man", "woman"), detected=("person",))
    model = make_model(cfg := config_with("Light", "Detr", tiny_hub), labels)
    model.source.detector.tuned.refiner.by_class.bias.data += 5
    model.relation_head.fine.branch.predictor.classes.bias.data[
        labels.objects.index(looks_like)
    ] = 5
    save_model(tmp_path / "m.safetensors", model, cfg)
    graph = SceneGraphPredictor(tmp_path / "m.safetensors", objects="man, woman")(photo())
    assert set(graph.label_names) == {looks_like}


def test_a_bad_request_costs_only_its_own_answer(weights):
    predictor, given = SceneGraphPredictor(weights, min_score=0), np.array(BOXES)
    last = Request(photo(50), choose=lambda candidates, *_, **__: candidates.objects)
    requests = [Request(photo()), Request(b"no"), Request(photo(), np.tile(given, (300, 1)))]
    first, damaged, crowded, boxed, bare = predictor.answer(
        [*requests, Request(photo(), given), last]
    )
    assert first.to_json() == predictor(photo()).to_json()
    assert "not an image" in str(damaged)
    assert "over the limit" in str(crowded)
    assert boxed.boxes.tolist() == BOXES
    assert len(bare.pairs) == 0 < len(first.pairs)
    with pytest.raises(InputError, match="not an image"):
        list(predictor.batch([photo(), b"no"]))
