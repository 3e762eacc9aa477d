import numpy as np
from tests.helpers import BOXES, make_model, narrow_config

from hier_sgg.annotations import Dataset
from hier_sgg.data import SceneGraphMapper
from hier_sgg.structures import SceneGraph, Vocabulary
from hier_sgg.training.calibration import score_annotated_pairs


def test_one_row_for_each_annotated_pair_with_predicates_matched_by_name():
    theirs = Vocabulary(("mat", "cat"), ("left of", "on", "under"))
    relations = [(2, 0, 0), (0, 1, 1), (0, 1, 0), (1, 1, 1), (1, 2, 2)]
    graph = SceneGraph.build(theirs, "a", BOXES[:3], [0, 1, 1], relations)
    cfg = narrow_config(path="layout/best.yaml")
    model = make_model(cfg)
    pairs = score_annotated_pairs(cfg, model, Dataset.from_graphs([graph], theirs))
    assert pairs.truth.tolist() == [[1, 0, 1, 0], [0, 0, 0, 0], [0, 0, 1, 0]]

    found = model.eval()([SceneGraphMapper(cfg, False).prepare(None, graph)])[0]["relations"]
    rows = [found.pairs.tolist().index(pair) for pair in ([0, 1], [1, 2], [2, 0])]
    np.testing.assert_array_equal(pairs.scores, found.values[rows])
