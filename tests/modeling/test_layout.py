import json

import torch
from detectron2.structures import Boxes, Instances
from torch.testing import assert_close

from hier_sgg.cli import main
from hier_sgg.modeling.backbones.layout import LayoutBackbone
from hier_sgg.structures import read_jsonl


def test_each_box_paints_its_class_over_the_cells_that_it_covers():
    backbone = LayoutBackbone(2, 4)
    boxes = Boxes(torch.tensor([[0.0, 0, 24, 16], [20, 2, 22, 4]]))  # The second is under a cell.
    image = Instances((32, 32), gt_boxes=boxes, gt_classes=torch.tensor([0, 1]))
    first, second = backbone.embedding.weight[:2] + backbone.presence
    wanted = torch.zeros(1, 4, 3, 3)
    wanted[0, :, 0, 0], wanted[0, :, 0, 1] = first, first / 2 + second
    assert_close(backbone([image])["layout"], wanted)


def test_a_layout_model_learns_and_predicts_without_any_photo(scenes, tmp_path):
    settings = [
        "DATASETS.TRAIN",
        scenes["train"],
        "SOLVER.MAX_ITER",
        "80",
        "OUTPUT_DIR",
        str(tmp_path),
    ]
    main(["train", "--config-file", "study/parent_first.yaml", *settings])
    objects = [
        {"label": "cloud", "box": [40, 10, 82, 32]},
        {"label": "ball", "box": [50, 44, 72, 66]},
    ]
    line = {"file_name": "nowhere.jpg", "width": 128, "height": 128, "objects": objects}
    (tmp_path / "boxes.jsonl").write_text(json.dumps(line))
    files = ["--boxes", str(tmp_path / "boxes.jsonl"), "--output", str(tmp_path / "out")]
    assert main(["predict", "--weights", str(tmp_path), "--min-score", "0", *files]) == 0
    (graph,) = read_jsonl(tmp_path / "out/predictions.jsonl")
    assert set(zip(graph.pairs[:, 0], graph.predicate_names, strict=True)) == {
        (0, "over"),
        (1, "below"),
    }
    assert len(list((tmp_path / "out/visualizations").glob("*.jpg"))) == 1
