"""Whole models, forward and backward."""

from importlib import resources
from pathlib import Path

import numpy as np
import pytest
import torch
from tests.helpers import (
    CLASSIFIERS,
    FRAMEWORKS,
    SOURCES,
    VOCABULARY,
    WITH_REGIONS,
    awkward_inputs,
    backward,
    config_with,
    make_input,
    make_model,
    narrow_config,
)
from torch.testing import assert_close

from hier_sgg.data import to_candidates
from hier_sgg.errors import InputError
from hier_sgg.metrics import rank_triplets
from hier_sgg.modeling import (
    decoding,
)

CONFIGS = Path(str(resources.files("hier_sgg.configs")))
SHIPPED = sorted(
    str(path.relative_to(CONFIGS))
    for path in CONFIGS.rglob("*.yaml")
    if path.parent.name != "bases"
)
EVERYTHING = {
    "PARENT_FIRST": True,
    "CUES": {"FREQUENCY_BIAS": True},
    "FNET": {"BLOCKS": 2, "OBJECT_ATTENTION": True, "DUPLICATE_REMOVAL": True},
}


def check_trains_and_predicts(model, batches):
    keys = set(backward(model, [make_input()]))
    for batch in batches:
        losses = backward(model, batch)
        assert set(losses) == keys
        assert all(loss.isfinite() for loss in losses.values())
        # Without a gradient on every rank, distributed training would hang.
        trained = {name: p.grad for name, p in model.named_parameters() if p.requires_grad}
        assert [name for name, g in trained.items() if g is None or not g.isfinite().all()] == []
        for output in model.eval()(batch):
            instances, relations = output["instances"], output["relations"]
            assert relations.values.shape == (len(relations.pairs), len(VOCABULARY.predicates))
            assert relations.values.dtype == instances.scores.dtype == torch.float32
            assert (relations.values.sum(1) <= 1 + 1e-5).all()
            assert (relations.pairs < len(instances)).all()
            assert instances.scores.isfinite().all()
            assert instances.pred_boxes.tensor.isfinite().all()


@pytest.mark.parametrize("task", ["sgdet", "sgcls", "predcls"])
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_awkward_images_alone_and_together(framework, task):
    model = make_model(config_with(framework, TASK=task, **EVERYTHING))
    awkward = list(awkward_inputs().values())
    check_trains_and_predicts(
        model, [*([x] for x in awkward), [*awkward, make_input(size=(50, 70))]]
    )


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_bfloat16(framework):
    cfg = config_with(framework, **EVERYTHING)
    cfg.MODEL.PRECISION = "bfloat16"
    check_trains_and_predicts(make_model(cfg), [[make_input(), make_input(0, ())]])


@pytest.mark.parametrize("classifier", CLASSIFIERS)
@pytest.mark.parametrize("source", SOURCES)
def test_every_source_goes_with_every_classifier(source, classifier, tiny_hub):
    model = make_model(config_with("FNet", source, tiny_hub, CLASSIFIER=classifier))
    check_trains_and_predicts(model, [[make_input(), make_input(0, ())]])


@pytest.mark.parametrize("kind", ["rn", "supervised", "kmeans", "soft"])
@pytest.mark.parametrize(
    ("framework", "task"), list(zip(WITH_REGIONS, ["sgdet", "sgcls", "predcls"] * 3, strict=False))
)
def test_context_reaches_objects_and_pairs_in_every_framework(kind, framework, task):
    context = {"KIND": kind, "CATEGORIES": 3, "CHANNELS": 16}
    model = make_model(narrow_config(FRAMEWORK=framework, TASK=task, CONTEXT=context))
    check_trains_and_predicts(model, [[make_input(0, ())], list(awkward_inputs().values())])
    backward(model, [make_input()])
    head = model.relation_head
    assert head.context.to_objects.weight.grad.any()
    assert head.fine.cues.mlp[0].weight.grad[:, 8:40].any()  # After the labels' 8 columns.


@pytest.mark.parametrize("path", SHIPPED)
def test_every_shipped_config(path, tiny_hub):
    cfg = narrow_config(tiny_hub, path)
    model = cfg.MODEL
    model.DETR.EXTRA_CLASSES, cfg.TEST.PREDICATES = [], []
    if model.TIMM.PRETRAINED:  # A narrow network with the same stages, and no download.
        model.TIMM.update(NAME="test_resnet", PRETRAINED=False)
    model.RESNETS.update(STEM_OUT_CHANNELS=8, RES2_OUT_CHANNELS=8, WIDTH_PER_GROUP=2, NORM="BN")
    model.FPN.OUT_CHANNELS, model.ROI_BOX_HEAD.FC_DIM, model.BACKBONE.FREEZE_AT = 8, 8, 0
    model.PIXEL_STD = [60.0] * 3
    awkward = awkward_inputs()
    check_trains_and_predicts(make_model(cfg), [[awkward["no boxes"]], [awkward["one box"]]])


@pytest.mark.parametrize("fusion", ["hgm", "none", "concat", "attention"])
@pytest.mark.parametrize("framework", WITH_REGIONS)
def test_every_parameter_of_the_fusion_and_the_coarse_branch_learns(framework, fusion):
    model = make_model(narrow_config(FRAMEWORK=framework, FUSION=fusion, CHANNELS=32))
    backward(model, [make_input(), make_input(seed=1)])
    ours = {n: p for n, p in model.named_parameters() if ".coarse." in n or ".fusion." in n}
    assert len(ours) > 10
    assert [name for name, parameter in ours.items() if not parameter.grad.any()] == []


@pytest.mark.parametrize(("fusion", "stack_runs"), [("none", False), ("hgm", True)])
def test_inference_runs_no_more_of_the_coarse_branch_than_it_needs(fusion, stack_runs):
    model, calls = make_model(narrow_config(FUSION=fusion)).eval(), []
    head = model.relation_head
    head.regions.coarse.register_forward_hook(lambda *_: calls.append("stack"))
    head.coarse.branch.register_forward_hook(lambda *_: calls.append("branch"))
    model([make_input()])
    assert calls == ["stack"] * stack_runs


@pytest.mark.parametrize("task", ["sgdet", "predcls"])
def test_a_prediction_does_not_depend_on_its_batch(task):
    model = make_model(narrow_config(TASK=task)).eval()
    (alone,), (_, batched) = model([make_input()]), model([make_input(size=(90, 80)), make_input()])
    assert len(alone["relations"]) > 0
    assert torch.equal(alone["relations"].values, batched["relations"].values)
    assert torch.equal(alone["instances"].pred_boxes.tensor, batched["instances"].pred_boxes.tensor)


def test_given_boxes_come_back_in_original_pixels_with_every_pair():
    inputs = make_input()
    (output,) = make_model(narrow_config(TASK="predcls")).eval()([inputs])
    assert_close(output["instances"].pred_boxes.tensor, 2 * inputs["instances"].gt_boxes.tensor)
    assert output["instances"].pred_classes.tolist() == [0, 1, 2, 0]
    pairs = sorted(map(tuple, output["relations"].pairs.tolist()))
    assert pairs == [(i, j) for i in range(4) for j in range(4) if i != j]


def test_early_stopping_skips_pairs_and_changes_no_list(monkeypatch):
    monkeypatch.setitem(decoding._FIRST_ROUND, "cpu", 128)
    settings = {"MODEL.RPN": {"POST_NMS_TOPK_TEST": 80, "NMS_THRESH": 0.8}}
    model = make_model(narrow_config(settings, OBJECT_NMS_THRESH=1.0)).eval()
    head, inputs = model.relation_head, make_input(size=(96, 128))
    # Peaked scores, as after training: few confident objects, and confident predicates.
    peaks = torch.zeros(80, 4)
    peaks[:, 3] = torch.linspace(-3, 8, 80)[torch.randperm(80)]
    head.fine.branch.predictor.classes.register_forward_hook(lambda _, x, out: 30 * out + peaks)
    head.fine.cues.classifier.weight.data *= 300

    stopped = to_candidates(model([inputs])[0], VOCABULARY, "a")
    model.decoder.early_stop = ()
    whole = to_candidates(model([inputs])[0], VOCABULARY, "a")
    assert len(stopped.pairs) < len(whole.pairs) / 2
    for rules in [{}, {"predicates_per_pair": None}, {"predicates_per_pair": 10, "nms": 0.4}]:
        ours, theirs = (rank_triplets(x, top_k=100, **rules) for x in (stopped, whole))
        for field in ("pairs", "predicates", "predicate_scores"):
            np.testing.assert_array_equal(getattr(ours, field), getattr(theirs, field))


def test_logit_adjustment_moves_probability_to_rare_predicates_and_keeps_relatedness():
    plain, adjusted = (
        make_model(narrow_config(TASK="predcls", LOGIT_ADJUSTMENT=tau)).eval()([make_input()])[0]
        for tau in (0.0, 0.5)
    )
    plain, adjusted = plain["relations"].values, adjusted["relations"].values
    wanted = plain / torch.tensor([16.0, 4, 1, 1]).sqrt()
    assert_close(adjusted, wanted / wanted.sum(1, keepdim=True) * plain.sum(1, keepdim=True))


def test_given_that_a_pair_is_related_its_predicates_sum_to_one():
    plain, given = (
        make_model(narrow_config({"TEST.GIVEN_RELATED": flag}, TASK="predcls"))
        .eval()([make_input()])[0]["relations"]
        .values
        for flag in (False, True)
    )
    assert plain.sum(1).max() < 0.99
    assert_close(given, plain / plain.sum(1, keepdim=True))


def test_the_frequency_baseline_scores_by_counts():
    cues = {"LABELS": False, "GEOMETRY": False, "FREQUENCY_BIAS": True}
    flat = {"HGFL": False, "FUSION": "none", "REGION_CONVS": 0}
    model = make_model(narrow_config(FRAMEWORK="Frequency", TASK="predcls", CUES=cues, **flat))
    relations = model.eval()([make_input(3, ())])[0]["relations"]
    assert relations.pairs.tolist() == [[0, 1], [1, 0]]  # The third box touches neither.
    # "cat on mat" was seen once, against 1 + 1 pairs of those classes.
    assert_close(relations.values, torch.tensor([[1 / 3, 0, 0, 0], [0.0] * 4]), atol=2e-3, rtol=0)


@pytest.mark.parametrize(
    ("head", "message"),
    [
        ({"FRAMEWORK": "Fnet"}, "FRAMEWORK is 'Fnet'.*'FNet'"),
        ({"TASK": "detect"}, "TASK is 'detect'"),
        ({"HGFL": False}, "FUSION 'hgm' needs HGFL"),
        ({"IN_FEATURES": ["res4"]}, "the backbone has .'stage2'."),
    ],
)
def test_a_wrong_setting_is_named(head, message):
    with pytest.raises(InputError, match=message):
        make_model(narrow_config(**head))
