"""Model files of format version 1, with the graphs that the release which wrote them predicted."""

from pathlib import Path

import numpy as np
import pytest
from tests.helpers import BOXES, VOCABULARY

from hier_sgg import SceneGraph, SceneGraphPredictor
from hier_sgg.data import to_candidates
from hier_sgg.structures import read_jsonl

FOLDER = Path(__file__).with_name("version_1")
RECORDED = {graph.file_name: graph for graph in read_jsonl(FOLDER / "predictions.jsonl")}


@pytest.mark.parametrize("name", RECORDED)
def test_a_released_model_predicts_what_it_did(name, monkeypatch):
    monkeypatch.setattr("hier_sgg.modeling.precision.has_native_bfloat16", lambda _: False)
    predictor = SceneGraphPredictor(
        FOLDER / f"{name}.safetensors", top_k=5, min_score=0, device="cpu"
    )
    y, x = np.mgrid[:48, :64]
    image = np.stack([4 * x, 5 * y, x * y % 256], 2).astype(np.uint8)
    given = SceneGraph.build(VOCABULARY, "a", BOXES, [0, 1, 2, 0])
    graph, recorded = predictor(image, given if predictor.needs_boxes else None), RECORDED[name]
    if predictor.model.relation_head is None:  # All its detections, however unsure.
        output = predictor.model.inference(predictor.mapper.prepare(image, given))
        graph = to_candidates(output, predictor.vocabulary, "").objects
    assert graph.label_names == recorded.label_names
    assert graph.to_sentences() == recorded.to_sentences()
    for field in "boxes", "scores", "predicate_scores", "parent_scores":
        if getattr(recorded, field) is not None:
            np.testing.assert_allclose(getattr(graph, field), getattr(recorded, field), 1e-4, 1e-5)
