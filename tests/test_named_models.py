"""The named models with their real pretrained networks, which are downloaded on first use."""

import numpy as np
import onnxruntime
import pytest

from hier_sgg import InputError, SceneGraphPredictor
from hier_sgg.annotations import read_image
from hier_sgg.cli import main
from hier_sgg.cli.predict import EXAMPLE
from hier_sgg.pretrained import NAMED_MODELS, model_path
from hier_sgg.structures import box_iou


@pytest.fixture(scope="module")
def predictor():
    try:
        return SceneGraphPredictor(device="cpu")
    except InputError as error:
        if "cannot be reached" not in str(error):
            raise
        pytest.skip("needs the Hugging Face hub, or a cached copy")


def test_it_describes_the_example_photo(predictor):
    graph = predictor(EXAMPLE)
    assert {"cup", "spoon", "table"} <= set(graph.label_names)
    assert graph.to_sentences()[0] == "cup on table"
    cup = graph.boxes[graph.label_names.index("cup")]
    assert box_iou(cup, np.float32([172, 18, 410, 305])) > 0.7


@pytest.mark.parametrize("grey", [0, 128, 255])
def test_a_blank_image_gives_an_empty_graph(predictor, grey):
    assert predictor(np.full((480, 640, 3), grey, np.uint8)).label_names == []


@pytest.mark.usefixtures("predictor", "real_encoder")
def test_predicates_of_another_language_mean_what_they_say():
    words = ["neben", "trägt", "unter", "liegt auf", "isst"]
    graph = SceneGraphPredictor(predicates=words, device="cpu")(EXAMPLE)
    assert "spoon liegt auf table" in graph.to_sentences()


@pytest.mark.usefixtures("predictor")
def test_fast_finds_the_cup_and_its_export_agrees(tmp_path):
    assert "cup on table" in SceneGraphPredictor("fast", device="cpu")(EXAMPLE).to_sentences()
    path = tmp_path / "m.onnx"
    assert main(["export", "--weights", "fast", "--output", str(path)]) == 0
    (scores,) = onnxruntime.InferenceSession(path).run(["scores"], {"image": read_image(EXAMPLE)})
    exact = SceneGraphPredictor("fast", device="cpu", precision="float32", min_score=0)(EXAMPLE)
    assert scores.max() == pytest.approx(exact.scores.max(), abs=0.02)


def test_boxes_needs_no_photo_and_no_download():
    boxes = [[60, 10, 130, 170], [10, 80, 220, 240], [80, 10, 112, 28]]
    graph = SceneGraphPredictor("boxes", device="cpu")(None, (boxes, ["person", "horse", "hat"]))
    assert graph.to_sentences()[:2] == ["person riding horse", "person wearing hat"]


def test_the_list_gives_each_models_terms_and_together_they_are_small(capsys):
    assert main(["models"]) == 0
    assert capsys.readouterr().out.count("non-commercial") == 2
    assert sum(model_path(name).stat().st_size for name in NAMED_MODELS) < 40e6
