import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image

from hier_sgg import SceneGraphPredictor
from hier_sgg.cli import main
from hier_sgg.inference.export import OUTPUTS
from hier_sgg.modeling.layers import Linear
from hier_sgg.structures import SceneGraph


def exported(weights, folder):
    assert main(["export", "--weights", str(weights), "--output", str(folder / "m.onnx")]) == 0
    return onnxruntime.InferenceSession(folder / "m.onnx")


def run(session, predictor, image):
    arrays = dict(zip(OUTPUTS, session.run(None, {"image": image}), strict=True))
    return SceneGraph(vocabulary=predictor.vocabulary, file_name="", **arrays)


@pytest.fixture(scope="module")
def session(fast_run, tmp_path_factory):
    return exported(fast_run, tmp_path_factory.mktemp("onnx"))


@pytest.mark.parametrize(
    "size", [(128, 128), (200, 128), (128, 333), (640, 480), (50, 70), (400, 9)]
)
def test_the_graph_equals_pytorchs_at_any_size(size, session, fast_run, scenes):
    predictor = SceneGraphPredictor(fast_run, top_k=5, min_score=0)
    image = np.array(Image.open(Path(scenes["test"]).with_name("images") / "0003.png").resize(size))
    ours, wanted = run(session, predictor, image).select_relations(slice(5)), predictor(image)
    assert len(wanted.pairs) == 5
    # Pillow rounds after each axis, so a resized image differs by a grey level here and there.
    tolerance = 1e-4 if min(size) == 128 else 1e-2
    np.testing.assert_allclose(ours.triplet_scores, wanted.triplet_scores, rtol=tolerance)
    if min(size) == 128:
        np.testing.assert_array_equal(ours.predicates, wanted.predicates)
        np.testing.assert_array_equal(ours.labels[ours.pairs], wanted.labels[wanted.pairs])
        np.testing.assert_allclose(ours.boxes[ours.pairs], wanted.boxes[wanted.pairs], atol=0.01)


def test_the_names_travel_with_the_graph(session, fast_run):
    names = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    vocabulary = SceneGraphPredictor(fast_run).vocabulary
    assert (*names["objects"], *names["predicates"]) == vocabulary.objects + vocabulary.predicates
    assert len(names["parents"]) == len(names["predicates"])


def test_no_objects_give_empty_arrays(fast_run, tmp_path, monkeypatch):
    monkeypatch.setattr("hier_sgg.modeling.sources.detr.detector.LOWEST_SCORE", 2.0)
    arrays = exported(fast_run, tmp_path).run(None, {"image": np.zeros((9, 400, 3), np.uint8)})
    assert [x.shape for x in arrays] == [(0, 4), (0,), (0,), (0, 2), (0,), (0,)]


def test_another_kind_of_model_is_refused(trained_run, tmp_path):
    with pytest.raises(SystemExit, match="cannot be exported"):
        exported(trained_run, tmp_path)


@pytest.mark.filterwarnings("ignore:`torch.jit.trace")
def test_a_traced_layer_takes_any_number_of_rows():
    layer, rows = Linear(128, 128), torch.randn(200, 128)
    torch.testing.assert_close(torch.jit.trace(layer, rows)(rows[:131]), layer(rows[:131]))
