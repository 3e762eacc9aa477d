"""TDE and the two debiasing losses against their formulas, written plainly."""

import math
from dataclasses import replace

import pytest
import torch
from tests.helpers import (
    BOXES,
    FRAMEWORKS,
    HEAD,
    LABELS,
    VOCABULARY,
    awkward_inputs,
    backward,
    config_with,
    make_input,
    make_model,
    narrow_config,
)
from torch.testing import assert_close

from hier_sgg import SceneGraphPredictor
from hier_sgg.checkpoint.model_file import save_model
from hier_sgg.checkpoint.weights import Weights
from hier_sgg.cli import main
from hier_sgg.config import check_same_model, load_config
from hier_sgg.data import IGNORED
from hier_sgg.errors import InputError
from hier_sgg.modeling.classifiers import Linear, Terms
from hier_sgg.modeling.layers import Classifier
from hier_sgg.structures import SceneGraph, read_jsonl, write_jsonl

COUNTS = (16, 4, 2, 1)
TRUE = [0, 0, 1, 3, 4, 4, 2]  # 4 is "not related".


def classifier_with(**head):
    cfg = narrow_config(**{"CLASSIFIER": "Linear", "CUES.LABELS": True} | head)
    return make_model(cfg, replace(LABELS, predicate_counts=COUNTS)).classifier


def loss_of(classifier, logits):
    targets = torch.eye(5)[TRUE]
    return classifier.losses(Terms({"cues": logits}), targets, None)["loss_predicate"].item()


def cross_entropy(logits, true):
    return math.log(sum(map(math.exp, logits))) - logits[true]


def test_the_class_balanced_loss_weighs_by_the_effective_number_of_samples():
    beta, logits = 0.9, torch.randn(7, 5)
    weights = [(1 - beta) / (1 - beta**n) for n in COUNTS]
    mean = sum(w * n for w, n in zip(weights, COUNTS, strict=True)) / sum(COUNTS)
    weights = [*(w / mean for w in weights), 1]
    rows = zip(logits.tolist(), TRUE, strict=True)
    total = sum(weights[y] * cross_entropy(row, y) for row, y in rows)
    loss = loss_of(classifier_with(LOSS={"CLASS_BALANCE": beta}), logits)
    assert loss == pytest.approx(total / sum(weights[y] for y in TRUE), rel=1e-5)


@pytest.mark.parametrize("tau", [0.5, 1])
def test_the_logit_adjusted_loss_adds_the_log_prior_in_training_only(tau):
    logits, priors = torch.randn(7, 5), [n / sum(COUNTS) for n in COUNTS]
    offsets = [*(math.log(p**tau * sum(q ** (1 - tau) for q in priors)) for p in priors), 0]
    rows = zip((logits + torch.tensor(offsets)).tolist(), TRUE, strict=True)
    classifier = classifier_with(LOSS={"LOGIT_ADJUSTMENT": tau})
    expected = sum(cross_entropy(row, y) for row, y in rows) / 7
    assert loss_of(classifier, logits) == pytest.approx(expected, rel=1e-5)
    assert_close(classifier.probabilities(Terms({"cues": logits})), logits.softmax(1)[:, :-1])


@pytest.mark.parametrize("loss", [{"CLASS_BALANCE": 0.9}, {"LOGIT_ADJUSTMENT": 1}])
def test_they_change_no_loss_but_the_predicates(loss):
    def losses(**settings):
        return backward(make_model(narrow_config(TASK="sgcls", **settings)), [make_input()])

    plain, debiased = losses(), losses(LOSS=loss)
    assert [key for key in plain if plain[key] != debiased[key]] == ["loss_predicate"]


@pytest.mark.parametrize("name", ["Linear", "ParentFirst"])
@pytest.mark.parametrize("causes", [["appearance"], ["cues"], ["appearance", "cues"]])
def test_tde_is_the_logits_less_those_of_the_same_model_on_average_inputs(name, causes):
    cues = {"LABELS": True, "GEOMETRY": True, "FREQUENCY_BIAS": True}
    head = {"TASK": "predcls", "CLASSIFIER": name, "CUES": cues}
    model, plain = (make_model(narrow_config(TDE=tde, **head)) for tde in (causes, []))
    readers = {"appearance": "relation_head.fine.branch", "cues": "relation_head.fine.cues.mlp"}
    seen = {cause: [] for cause in causes}
    for cause, rows in seen.items():
        reader = model.get_submodule(readers[cause])
        reader.register_forward_pre_hook(lambda _, inputs, rows=rows: rows.append(inputs[0]))
    for boxes in 3, 4:
        backward(model, [make_input(boxes, seed=boxes)])
    for part in model.relation_head.fine.cues, model.relation_head.fine.branch:
        for layer in part.modules():
            if isinstance(layer, Classifier):
                layer.weight.data *= 100
    Weights("tde", model.state_dict()).load_into(plain, complete=True)

    def log_chances():
        scores = plain.eval()([make_input()])[0]["relations"].values.double()
        return torch.cat([scores, 1 - scores.sum(1, keepdim=True)], 1).log()

    real = log_chances()
    for cause, (old, new) in seen.items():
        mean = (0.99 * old.sum(0) + new.sum(0)) / (0.99 * len(old) + len(new))
        plain.get_submodule(readers[cause]).register_forward_pre_hook(
            lambda _, inputs, mean=mean: (mean.expand_as(inputs[0]), *inputs[1:])
        )
    expected = (real - log_chances()).softmax(1)[:, :-1].float()
    assert expected.std() > 0.001
    scores = model.eval()([make_input()])[0]["relations"].values
    assert_close(scores, expected, atol=2e-5, rtol=0)


def test_for_tde_a_model_also_learns_to_answer_without_its_prior():
    logits, prior = torch.randn(2, 7, 5)
    terms, targets = Terms({"cues": logits}, prior), torch.eye(5)[TRUE]
    losses = classifier_with(TDE="cues").losses(terms, targets, None)
    assert losses["loss_without_prior"].item() == loss_of(classifier_with(), logits)
    assert list(classifier_with().losses(terms, targets, None)) == ["loss_predicate"]


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_every_framework_takes_all_of_them(framework):
    loss = {"CLASS_BALANCE": 0.9, "LOGIT_ADJUSTMENT": 1, "BALANCE_BACKGROUND": True}
    tde = ["appearance", "cues"]
    model = make_model(config_with(framework, TASK="predcls", TDE=tde, LOSS=loss))
    batch = [make_input(relations=[(0, 1, 0), (2, 0, IGNORED)]), *awkward_inputs().values()]
    assert all(loss.isfinite() for loss in backward(model, batch).values())
    scores = model.eval()([make_input()])[0]["relations"].values
    assert len(scores)
    assert scores.isfinite().all()


def test_an_ignored_relation_is_learnt_neither_as_its_predicate_nor_as_unrelated():
    model, seen = make_model(narrow_config(TASK="predcls")), []
    model.relation_head.register_forward_hook(lambda *call: seen.append(call[2][0]))
    relations = [(0, 1, IGNORED), (2, 0, 3), (2, 0, IGNORED)]
    loss = backward(model, [make_input(relations=relations)])["loss_predicate"]
    targets, logits = seen[0].targets, model.classifier(seen[0].terms.total)
    assert targets.sum(0).tolist() == [0, 0, 0, 1, 10]  # Of twelve pairs.
    rows = zip(logits.tolist(), targets.tolist(), strict=True)
    errors = [cross_entropy(row, true.index(1)) for row, true in rows if any(true)]
    assert loss.item() == pytest.approx(sum(errors) / 11, rel=1e-5)


def test_tde_can_be_turned_off_after_training_but_not_on():
    plain, with_tde = narrow_config(), narrow_config(TDE="appearance")
    check_same_model(plain, trained=with_tde)
    with pytest.raises(InputError, match=r"trained with .*TDE \[\], not \['appearance'\]"):
        check_same_model(with_tde, trained=plain)


def test_tde_is_refused_where_a_classifier_would_pass_over_it(monkeypatch):
    monkeypatch.setattr(Linear, "probabilities", lambda self, terms: terms.total)
    with pytest.raises(InputError, match="TDE cannot work with Linear"):
        classifier_with(TDE="appearance")


def test_a_whole_number_for_tau_leaves_room_for_a_fraction_or_none():
    key = f"{HEAD}.LOGIT_ADJUSTMENT"
    for last, tau in ("0.5", 0.5), ("None", None):
        head = load_config("quickstart.yaml", [key, "0", key, last]).MODEL.ROI_RELATION_HEAD
        assert tau == head.LOGIT_ADJUSTMENT


@pytest.mark.parametrize(
    ("head", "message"),
    [
        ({"TDE": "visual"}, "TDE is 'visual'; it must be one of 'appearance', 'cues'"),
        ({"TDE": "cues", "CUES": {"LABELS": False, "GEOMETRY": False}}, "this model has none"),
        ({"LOSS.CLASS_BALANCE": 1}, "CLASS_BALANCE must be from 0 to below 1"),
        ({"LOSS.LOGIT_ADJUSTMENT": 30}, "LOSS.LOGIT_ADJUSTMENT must be a number from -4 to 4"),
        ({"LOGIT_ADJUSTMENT": math.nan}, "LOGIT_ADJUSTMENT must be a number"),
        ({"LOGIT_ADJUSTMENT": "much"}, "must be of type float, not 'much'"),
    ],
)
def test_a_bad_setting_is_named(head, message):
    with pytest.raises(InputError, match=message):
        classifier_with(**head)


def test_predict_takes_a_tau_in_place_of_the_models_own(tmp_path):
    cfg = narrow_config(path="bases/layout.yaml", LOGIT_ADJUSTMENT=2)
    save_model(weights := tmp_path / "m.safetensors", make_model(cfg), cfg)
    given = SceneGraph.build(VOCABULARY, "a.jpg", BOXES[:2], [0, 1])
    write_jsonl(boxes := tmp_path / "boxes.jsonl", [given], VOCABULARY)

    def scores(tau):
        predictor = SceneGraphPredictor(weights, logit_adjustment=tau)
        inputs = predictor.mapper.prepare(None, given)
        return predictor.model.inference(inputs)["relations"].values

    plain = scores(0)
    for asked, tau in (0.5, 0.5), (None, 2):
        divided = plain / torch.tensor([16, 4, 1, 1]) ** tau
        assert_close(scores(asked), divided / divided.sum(1)[:, None] * plain.sum(1)[:, None])
    command = [*map(str, ["predict", "--weights", weights, "--boxes", boxes, "--output", tmp_path])]
    main([*command, "--no-draw", "--min-score", "0", "--logit-adjustment", "0"])
    (graph,) = read_jsonl(tmp_path / "predictions.jsonl")
    assert sorted(graph.predicate_scores) == pytest.approx(sorted(plain.amax(1).tolist()))
    with pytest.raises(SystemExit, match="logit-adjustment must be a number from -4 to 4, not nan"):
        main([*command, "--logit-adjustment", "nan"])
