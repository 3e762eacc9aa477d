import numpy as np
from tests.helpers import BOXES, make_model, narrow_config

from hier_sgg.annotations import Dataset
from hier_sgg.checkpoint.model_file import save_model
from hier_sgg.data import SceneGraphMapper
from hier_sgg.hierarchy import Calibration
from hier_sgg.inference import SceneGraphPredictor
from hier_sgg.structures import SceneGraph, Vocabulary
from hier_sgg.training.calibration import score_annotated_pairs


def test_one_row_for_each_annotated_pair_with_predicates_matched_by_name():
    theirs = Vocabulary(("mat", "cat"), ("left of", "on", "under"))
    relations = [(2, 0, 0), (0, 1, 1), (0, 1, 0), (1, 1, 1), (1, 2, 2)]
    graph = SceneGraph.build(theirs, "a", BOXES[:3], [0, 1, 1], relations)
    cfg = narrow_config(path="layout/best.yaml")
    model = make_model(cfg)
    pairs = score_annotated_pairs(cfg, model, Dataset.from_graphs([graph], theirs))
    assert pairs.images.tolist() == [0, 0, 0]
    assert pairs.truth.tolist() == [[1, 0, 1, 0], [0, 0, 0, 0], [0, 0, 1, 0]]

    found = model.eval()([SceneGraphMapper(cfg, False).prepare(None, graph)])[0]["relations"]
    rows = [found.pairs.tolist().index(pair) for pair in ([0, 1], [1, 2], [2, 0])]
    np.testing.assert_array_equal(pairs.scores, found.values[rows])


def test_a_predictor_follows_the_thresholds_for_the_scores_that_were_validated(tmp_path, caplog):
    cfg, path = narrow_config(path="layout/best.yaml"), tmp_path / "model.safetensors"
    save_model(path, make_model(cfg), cfg, Calibration(pairs=12, thresholds=[(0, 0)] * 91))
    boxes = SceneGraph.build(Vocabulary(("cat",), ()), "a", BOXES[:2], [0, 0])

    def answers(confidence, **options):
        predictor = SceneGraphPredictor(path, confidence=confidence, min_score=0, **options)
        return len(predictor(None, boxes).pairs)

    assert answers(0.9) == 2
    assert answers(0.9, logit_adjustment=0.1) == 0  # An untrained model is not that sure.
    assert "validation pairs" not in caplog.text
    assert answers(0.91) == 0
    assert "12 validation pairs show 0.9 at most" in caplog.text
