"""Model files and stopped runs of format version 1, with what the release that wrote them gave."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from safetensors.torch import load_file
from tests.helpers import BOXES, VOCABULARY
from torch.testing import assert_close

from hier_sgg import SceneGraph, SceneGraphPredictor
from hier_sgg.cli import main
from hier_sgg.data import to_candidates
from hier_sgg.structures import read_jsonl

FOLDER = Path(__file__).with_name("version_1")
RECORDED = {graph.file_name: graph for graph in read_jsonl(FOLDER / "predictions.jsonl")}


def photo(number):
    y, x = np.mgrid[:48, :64]
    return np.stack([4 * x, 5 * y, x * y * number % 256], 2).astype(np.uint8)


@pytest.mark.parametrize("name", RECORDED)
def test_a_released_model_predicts_what_it_did(name, monkeypatch):
    monkeypatch.setattr("hier_sgg.modeling.precision.has_native_bfloat16", lambda _: False)
    predictor = SceneGraphPredictor(
        FOLDER / f"{name}.safetensors", top_k=5, min_score=0, device="cpu"
    )
    image, given = photo(1), SceneGraph.build(VOCABULARY, "a", BOXES, [0, 1, 2, 0])
    graph, recorded = predictor(image, given if predictor.needs_boxes else None), RECORDED[name]
    if predictor.model.relation_head is None:  # All its detections, however unsure.
        output = predictor.model.inference(predictor.mapper.prepare(image, given))
        graph = to_candidates(output, predictor.vocabulary, "").objects
    assert graph.label_names == recorded.label_names
    assert graph.to_sentences() == recorded.to_sentences()
    # A box's rounding error goes with the image's size, however near to 0 its edge is.
    np.testing.assert_allclose(graph.boxes, recorded.boxes, rtol=0, atol=1e-3)
    for field in "scores", "predicate_scores", "parent_scores":
        if getattr(recorded, field) is not None:
            np.testing.assert_allclose(getattr(graph, field), getattr(recorded, field), 1e-4, 1e-5)


@pytest.mark.parametrize("name", ["relations", "detector"])
def test_a_stopped_run_resumes_to_the_weights_of_an_unbroken_one(name, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FOLDER / "runs", tmp_path / "runs"))
    for number in range(6):
        Image.fromarray(photo(number)).save(f"{number}.png")
    line = ["--config-file", f"{name}/config.yaml", "--resume", "MODEL.DEVICE", "cpu"]
    assert main(["train", *line]) == 0
    assert_close(load_file(f"{name}/model_final.safetensors"), load_file(f"{name}.safetensors"))
