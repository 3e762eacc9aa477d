"""Batches, as a GPU gets them, on the CPU."""

import numpy as np
import pytest
import torch
from tests.helpers import BOXES, config_with, make_input, make_model
from torch.testing import assert_close

from hier_sgg import InputError, SceneGraph, SceneGraphPredictor
from hier_sgg.checkpoint.model_file import save_model
from hier_sgg.inference.predictor import Request
from hier_sgg.modeling import meta_arch


@pytest.fixture(scope="module")
def weights(tiny_hub, tmp_path_factory):
    cfg, path = config_with("Light", "Detr", tiny_hub), tmp_path_factory.mktemp("m")
    model = make_model(cfg)
    model.source.detector.tuned.refiner.by_class.bias.data += 5
    save_model(path / "model_final.safetensors", model, cfg)
    return path


def in_batches(model, monkeypatch, most_that_fit=8):
    """Returns the list that gets the size of each batch that the backbone has run."""
    sizes = []

    def note(_, arguments):
        if len(arguments[3]) > most_that_fit:
            raise torch.OutOfMemoryError
        sizes.append(len(arguments[3]))

    monkeypatch.setitem(meta_arch.BATCH_SIZES, "cpu", 4)
    model.runner.register_forward_pre_hook(note)
    return sizes


def photos(*widths):
    rng = np.random.default_rng(0)
    return [rng.integers(256, size=(48, width, 3), dtype=np.uint8) for width in widths]


@pytest.mark.parametrize(("most_that_fit", "passes"), [(8, [2, 1, 2, 2]), (1, [1] * 7)])
def test_a_batch_gives_the_graphs_of_single_calls(most_that_fit, passes, weights, monkeypatch):
    predictor = SceneGraphPredictor(weights, min_score=0, top_k=5)
    given = SceneGraph.build(predictor.vocabulary, "", BOXES, [0, 1, 2, 0])
    objects = [None, None, None, given, None, given, None]
    requests = list(map(Request, photos(64, 90, 64, 64, 64, 64, 64), objects))
    singly = [predictor(request.image, request.objects) for request in requests]
    sizes = in_batches(predictor.model, monkeypatch, most_that_fit)
    requests.insert(1, Request(b"no photo"))
    answers = list(predictor.answer(requests))
    assert isinstance(answers.pop(1), InputError)
    assert sizes == passes
    for graph, alone in zip(answers, singly, strict=True):
        assert len(graph.pairs) == 5
        assert graph.pairs.tolist() == alone.pairs.tolist()
        assert graph.predicate_names == alone.predicate_names
        np.testing.assert_allclose(graph.boxes, alone.boxes, atol=1e-2)
        np.testing.assert_allclose(graph.scores, alone.scores, atol=1e-4)


def test_the_images_before_a_failing_source_still_get_their_graphs(weights, monkeypatch):
    def camera():
        yield from photos(64, 64)
        raise OSError("unplugged")

    predictor = SceneGraphPredictor(weights)
    in_batches(predictor.model, monkeypatch)
    graphs = predictor.batch(camera())
    assert [next(graphs).width, next(graphs).width] == [64, 64]
    with pytest.raises(OSError, match="unplugged"):
        next(graphs)


def test_the_model_itself_batches_only_images_of_one_size(monkeypatch):
    model = make_model(config_with("FNet", "RPN")).eval()
    batch = [make_input(seed=0), make_input(size=(64, 48)), make_input(seed=1)]
    singly = [output["relations"].values for output in model(batch)]
    sizes = in_batches(model, monkeypatch)
    assert_close([output["relations"].values for output in model(batch)], singly, atol=1e-4, rtol=0)
    assert sizes == [2, 1]


def test_the_caller_may_choose_the_precision(weights):
    assert SceneGraphPredictor(weights, precision="bfloat16").model.precision == "bfloat16"
    with pytest.raises(InputError, match="PRECISION"):
        SceneGraphPredictor(weights, precision="int4")
