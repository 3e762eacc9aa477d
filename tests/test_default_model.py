"""The bundled model with its real pretrained networks, which are downloaded on first use."""

import numpy as np
import pytest

from hier_sgg import InputError, SceneGraphPredictor
from hier_sgg.cli.predict import EXAMPLE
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
    assert sorted(graph.label_names) == ["cup", "plate", "spoon", "table"]
    assert graph.to_sentences()[:2] == ["cup on table", "plate on table"]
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
