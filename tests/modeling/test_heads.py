"""Detection heads that read the ViT alone, and data that boxes only part of each photo."""

import pytest
import torch
from tests.helpers import backward, make_input, make_model, narrow_config
from torch.nn import functional as F
from torch.testing import assert_close

from hier_sgg import InputError
from hier_sgg.checkpoint.model_file import save_model
from hier_sgg.checkpoint.weights import Weights
from hier_sgg.modeling.losses import entropy_among
from hier_sgg.modeling.sources.detr.detector import Target
from hier_sgg.training.configure import follow_weights


def config(tiny_hub, path="default.yaml", **detr):
    return narrow_config(tiny_hub | {"MODEL.PRECISION": "float32", "MODEL.DETR": detr}, path)


def test_heads_on_the_vit_learn_without_a_detector_and_find_the_same_beside_one(tiny_hub):
    alone = make_model(config(tiny_hub, "fast.yaml", NAME=""))
    beside = make_model(config(tiny_hub, TUNE="vit_heads"))
    assert backward(alone, [make_input(), make_input(1, ())])["loss_detection_class"] > 0
    assert alone.source.detector.tuned.mix.weight.grad.any()
    (tuned := beside.source.detector.tuned).load_state_dict(
        alone.source.detector.tuned.state_dict()
    )
    inputs = make_input(size=(70, 130))
    own = alone.eval().source.detector.candidates(alone.features(inputs))[1]
    assert_close(tuned.eval()(beside.eval().features(inputs), None)[1][:, : own.shape[1]], own)


def test_heads_without_any_map_are_refused(tiny_hub):
    cfg = config(tiny_hub, VIT="", TUNE="vit_heads")
    with pytest.raises(InputError, match=r"need MODEL\.DETR\.VIT"):
        make_model(cfg)


def test_a_config_takes_the_heads_shape_from_its_weights(tiny_hub, tmp_path):
    cfg = config(tiny_hub, GRID=8, TUNE="vit_heads")
    save_model(path := tmp_path / "model.safetensors", make_model(cfg), cfg)
    tuning = config(tiny_hub, "small/fast.yaml", SIZE=96)
    follow_weights(tuning, Weights.read(str(path)))
    detr = tuning.MODEL.DETR
    assert (detr.GRID, detr.TUNE, detr.TRUST) == (8, "vit_heads", cfg.MODEL.DETR.TRUST)
    assert detr.SIZE == 96


def test_what_a_photo_leaves_unsaid_counts_less():
    boxes = torch.tensor([[0, 0, 0.5, 0.5], [0.5, 0.5, 1, 1]])
    target = Target(boxes[:1], torch.tensor([0]), torch.tensor([True, True, False]), 0.25)
    logits, scores = torch.randn(2, 3), torch.tensor([[1.0, 0, 0], [0, 0, 0]])
    each = F.binary_cross_entropy_with_logits(logits, scores, reduction="none")
    expected = each[0, 0] + each[0, 1] + each[1, 0] + 0.25 * each[1, 1]
    assert_close(target.class_error(boxes, logits, scores), expected)


def test_the_verb_loss_leaves_general_labels_out():
    logits, is_verb = torch.randn(3, 4), torch.tensor([False, True, True])
    targets = torch.tensor([[1, 0, 0, 0], [2 / 3, 0, 1 / 3, 0], [0, 0, 0, 1]])
    assert_close(entropy_among(logits, targets, is_verb), -logits[1, 1:3].log_softmax(0)[1])
