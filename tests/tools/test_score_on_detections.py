import sys
from importlib import import_module
from itertools import chain

import pytest
from tests.conftest import ROOT

from hier_sgg.annotations import Dataset, open_dataset
from hier_sgg.cli import main
from hier_sgg.structures import SceneGraph, Vocabulary


@pytest.fixture
def tool(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    return import_module("score_on_detections")


def test_a_pair_is_reachable_only_with_a_box_on_both_ends(tool):
    words = Vocabulary(("cup",), ("on",))
    boxes = [[x, 0, x + 10, 10] for x in (0, 20, 40)]
    relations = [(0, 1, 0), (0, 2, 0), (0, 2, 0), (1, 2, 0), (2, 0, 0)]
    truth = SceneGraph.build(words, "a.jpg", boxes, [0] * 3, relations)
    found = SceneGraph.build(words, "a.jpg", [boxes[1], [1, 0, 11, 10], [46, 0, 56, 10]], [0] * 3)
    assert tool.reachable(*(Dataset.from_graphs([x], words) for x in (truth, found)), 0.5) == 25


def test_a_model_gains_nothing_over_itself(tool, scenes, tiny_hub, tmp_path, monkeypatch, capsys):
    settings = {key: value for key, value in tiny_hub.items() if key.startswith("MODEL.DETR.VIT")}
    settings |= {"DATASETS.TRAIN": scenes["train"], "DATASETS.VAL": scenes["test"]}
    settings |= {"DATASETS.TEST": [], "SOLVER.MAX_ITER": 2, "SOLVER.IMS_PER_BATCH": 2}
    flags = ["--seeds", "1", "--output", str(tmp_path), "--set"]
    main(["sweep", "study/flickr/baseline.yaml", *flags, *map(str, chain(*settings.items()))])
    capsys.readouterr()

    truth, detector = open_dataset(scenes["test"]), tiny_hub["MODEL.DETR.NAME"]
    assert tool.best_boxes(truth, detector, 1).counts()[:, 0].tolist() == [1] * len(truth)

    # The random detector finds nothing, so the annotated boxes stand in for what it finds.
    def annotated(*_):
        no_words, graphs = Vocabulary((), ()), []
        for index, graph in enumerate(truth):
            name, count = str(truth.image_path(index)), len(graph.boxes)
            graphs.append(SceneGraph.build(no_words, name, graph.boxes, [-1] * count))
        return Dataset.from_graphs(graphs, no_words)

    monkeypatch.setattr(tool, "best_boxes", annotated)
    rows = [str(tmp_path / "baseline")] * 2
    monkeypatch.setattr(sys, "argv", ["tool", *rows, "--ground-truth", scenes["test"]])
    tool.main()
    share, *_, first, second = capsys.readouterr().out.splitlines()
    first, second = ([cell.strip() for cell in x.split("|")[2:-1]] for x in (first, second))
    assert share.startswith("100.0%")
    assert first[::2] == second[::2]
    assert float(first[0]) > float(first[4])  # PredDet does not ask for the names, as SGGen does.
    assert second[1::2] == ["+0.00 [+0.00, +0.00]"] * 3
