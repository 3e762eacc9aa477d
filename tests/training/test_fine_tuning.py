"""Fine-tuning adds the data's words, and forgets none."""

from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
from tests.helpers import BOXES, HEAD, LABELS, make_model
from tests.training.runs import final, stop_at
from torch.testing import assert_close

from hier_sgg import training
from hier_sgg.checkpoint import transfer
from hier_sgg.checkpoint.model_file import read_model_info, save_model
from hier_sgg.checkpoint.weights import Weights
from hier_sgg.config import flatten, load_config
from hier_sgg.data import OutputWords, SceneGraphMapper
from hier_sgg.errors import InputError
from hier_sgg.hierarchy import Calibration
from hier_sgg.structures import SceneGraph, Vocabulary, write_jsonl
from hier_sgg.training.fine_tuning import keep_ranking

# The start knows cat, mat and hat, and on, sitting on, left of and right of.
WORDS = Vocabulary(("kitten", "mat", "yak"), ("on", "standing on"))
TEXT = {"CLASSIFIER": "Text", "TEXT.ENCODER_CHANNELS": 32}
CLASSES = "relation_head.fine.branch.predictor.classes.weight"


@pytest.fixture
def tuning(config, tiny_encoder, tmp_path):
    """Makes the config of a run on four scenes, from a model that is saved as start.safetensors."""
    relations = [(0, 1, 0), (2, 1, 1)]
    graphs = [
        SceneGraph.build(WORDS, f"{i}.jpg", BOXES[:3], [0, 1, 2], relations) for i in range(4)
    ]
    write_jsonl(data := tmp_path / "mine" / "train.jsonl", graphs, WORDS)

    def tuning(settings=None, answers=(), **head):
        head = {"TEXT.ENCODER": str(tiny_encoder), "HGFL": False, "FUSION": "none"} | head
        cfg, start = config(**head), tmp_path / "start.safetensors"
        cfg.TEST.PREDICATES = list(answers)
        cfg.MODEL.ROI_RELATION_HEAD.LOGIT_ADJUSTMENT = 0.25
        cfg.MODEL.ROI_RELATION_HEAD.TEXT.RIVALS = ["on"]
        model = make_model(cfg)
        for part in model.modules():
            getattr(part, "own", list)()  # An open model's file has its words' vectors.
        save_model(start, model, cfg, Calibration(fine_slope=2.0, pairs=500, thresholds=[(0, 0)]))
        own = {"MODEL.WEIGHTS": start, "DATASETS.TRAIN": data, "DATASETS.TEST": data}
        own = {key: str(path) for key, path in own.items()} | {"SOLVER.MAX_ITER": 4}
        return config("run", own | flatten(settings or {}), **head)

    return tuning


def rows(weights, tensor, kind="objects"):
    return dict(zip(getattr(weights.labels, kind), weights.tensors[tensor], strict=False))


def test_a_weight_takes_each_step_by_the_share_of_its_examples_that_are_new(tuning):
    cfg = tuning({"SOLVER.MAX_ITER": 1, "SOLVER.WEIGHT_DECAY": 0.1})
    moves = []
    for is_held_back in True, False:
        trainer = training.Trainer(cfg)
        trainer.resume_or_load(False)
        trainer.tuning = trainer.tuning if is_held_back else None
        before = {name: x.clone() for name, x in trainer.network.state_dict().items()}
        trainer.train()
        moves.append({k: x - before[k] for k, x in trainer.network.state_dict().items()})
    held, free = moves
    assert trainer.network.labels.objects == ("kitten", "mat", "yak", "cat", "hat")
    # Four new mats beside three; twelve new objects beside nine; eight relations beside 21.
    shares = torch.tensor([1, 4 / 7, 1, 0, 0, 8 / 29])[:, None]
    assert free[CLASSES].any(1).all()
    assert_close(held[CLASSES], shares * free[CLASSES], atol=1e-8, rtol=1e-2)
    assert not held[CLASSES][3:5].any()
    shared = "relation_head.framework.encoder.1.weight"
    assert_close(held[shared], (8 / 29) ** 2 * free[shared], atol=1e-7, rtol=1e-2)


def test_new_words_start_from_their_kin_under_the_old_parents(tuning, monkeypatch):
    monkeypatch.setattr("hier_sgg.words.nearness.CLOSE", 2)  # The tiny encoder is random.
    trainer = training.Trainer(cfg := tuning(PARENT_FIRST=False, CUES={"LABELS": True}))
    old, new = Weights.read(cfg.MODEL.WEIGHTS), trainer.tuning.carried
    assert new.labels.origin_of == {"kitten": "cat"}
    for tensor in CLASSES, "relation_head.fine.cues.embedding.weight":
        assert rows(new, tensor)["kitten"].equal(rows(old, tensor)["cat"])
        assert not any(map(rows(new, tensor)["yak"].equal, rows(old, tensor).values()))
    parents = dict(zip(new.labels.predicates, new.labels.parent_index, strict=True))
    assert set(new.labels.parents) == set(LABELS.parents)
    assert new.labels.parents[parents["standing on"]] == "on"
    before, after = (
        rows(x, "relation_head.fine.cues.classifier.weight", "predicates") for x in (old, new)
    )
    assert after["standing on"].equal(before["on"]) or after["standing on"].equal(
        before["sitting on"]
    )


def test_without_the_encoder_the_table_of_kinds_still_serves(tuning, tmp_path, caplog):
    (empty := tmp_path / "no encoder").mkdir()
    trainer = training.Trainer(tuning(**{"TEXT.ENCODER": str(empty)}))
    assert trainer.network.labels.origin_of == {"kitten": "cat"}
    assert "New predicates start afresh, without the encoder" in caplog.text


def test_it_is_scored_in_the_datas_words_and_saved_with_the_old_ones_too(tuning):
    cfg = tuning(answers=["on", "left of"], **TEXT)
    trainer = training.Trainer(cfg)
    assert trainer.network.decoder.words.vocabulary == WORDS
    figures = training.train(cfg)
    info = read_model_info(f"{cfg.OUTPUT_DIR}/model_final.safetensors")
    assert OutputWords.of(info.cfg).vocabulary == Vocabulary(
        ("kitten", "mat", "yak", "cat", "hat"), ("on", "standing on", "left of")
    )
    assert info.calibration == Calibration(fine_slope=2.0, pairs=500)
    assert info.cfg.MODEL.ROI_RELATION_HEAD.LOGIT_ADJUSTMENT == 0.25
    assert info.cfg.MODEL.ROI_RELATION_HEAD.TEXT.RIVALS == ["on"]
    again = load_config(f"{cfg.OUTPUT_DIR}/config.yaml")
    assert not again.TEST.PREDICATES
    assert str(training.evaluate(again)) == str(figures)
    scored = Path(cfg.OUTPUT_DIR, "inference/predictions.jsonl").read_text()
    training.evaluate(cfg)  # It says nothing of rivals, or of the logit adjustment.
    assert Path(cfg.OUTPUT_DIR, "inference/predictions.jsonl").read_text() == scored

    old, new = (
        rows(Weights.read(path), "classifier.word_vectors.vectors", "predicates")
        for path in (cfg.MODEL.WEIGHTS, cfg.OUTPUT_DIR)
    )
    assert new["sitting on"].equal(old["sitting on"])
    assert not new["on"].equal(old["on"])
    assert min((new["standing on"] - x).norm() for x in old.values()) > 0.1  # It has its own.


@pytest.mark.parametrize(("asked", "used"), [({}, 0.25), ({f"{HEAD}.LOGIT_ADJUSTMENT": "0"}, 0)])
def test_it_keeps_the_logit_adjustment_unless_one_is_given_even_zero(tuning, asked, used):
    assert training.Trainer(tuning(asked)).network.classifier.logit_adjustment == used


def test_the_first_weights_are_read_once_and_their_axes_measured_once(tuning, monkeypatch):
    cfg, read, grow = tuning(), Mock(wraps=Weights.read), transfer._with_more_names
    monkeypatch.setattr(Weights, "read", read)
    monkeypatch.setattr(transfer, "_with_more_names", grow := Mock(wraps=grow))
    training.Trainer(cfg).resume_or_load(False)
    assert (read.call_count, grow.call_count) == (1, 1)


def test_words_that_the_user_asks_for_are_the_only_ones(tuning):
    training.train(cfg := tuning({"TEST.PREDICATES": ["standing on"]}))
    info = read_model_info(f"{cfg.OUTPUT_DIR}/model_final.safetensors")
    assert info.cfg.TEST.PREDICATES == ["standing on"]


def test_a_resumed_run_ends_like_an_unbroken_one(tuning, monkeypatch):
    training.train(cfg := tuning(**TEXT))
    unbroken = final(cfg)
    stop_at(monkeypatch, 3)
    with pytest.raises(KeyboardInterrupt):
        training.train(cfg)
    training.train(cfg, resume=True)
    assert_close(final(cfg), unbroken, atol=0, rtol=0)


def test_a_head_that_does_not_fit_is_refused_unless_its_words_are_given_up(tuning):
    cfg = tuning({f"{HEAD}.CUES.LABELS": True}, CUES={"LABELS": True})
    cfg.MODEL.ROI_RELATION_HEAD.CLASSIFIER = "Text"
    with pytest.raises(InputError, match=r"another relation head .* MODEL\.KEEP_WORDS false"):
        training.Trainer(cfg)
    cfg.MODEL.KEEP_WORDS = False
    assert training.Trainer(cfg).network.labels.vocabulary == WORDS


@pytest.mark.parametrize(("epochs", "warm_up", "steps"), [(10, 2, 20), (1, 5, 10), (100, 2, 50)])
def test_the_schedule_follows_the_data(tuning, epochs, warm_up, steps):
    solver = {"TUNING_EPOCHS": epochs, "WARMUP_ITERS": warm_up, "MAX_ITER": 50}
    cfg = tuning({"SOLVER": solver})
    trainer = training.Trainer(cfg)
    assert trainer.max_iter == steps
    assert pytest.approx(cfg.SOLVER.BASE_LR * (50 / steps) ** 0.5) == trainer.cfg.SOLVER.BASE_LR
    cfg.MODEL.WEIGHTS = ""
    assert training.Trainer(cfg).max_iter == 50


def test_a_number_of_steps_that_is_given_later_wins():
    assert load_config("small/fast.yaml").SOLVER.TUNING_EPOCHS > 0
    assert load_config("small/fast.yaml", ["SOLVER.MAX_ITER", "900"]).SOLVER.TUNING_EPOCHS == 0


def test_a_set_with_left_of_has_right_of_in_its_mirror_images():
    mapper = SceneGraphMapper(vocabulary=LABELS.vocabulary)
    known = mapper._known_names(Vocabulary(LABELS.objects, ("left of",)))["known_predicates"]
    assert known.tolist() == [False, False, True, True]


def test_the_scale_of_a_named_models_scores_comes_with_its_thresholds():
    cfg, trained = load_config("small/fast.yaml"), load_config("default.yaml")
    assert cfg.TEST.SURE_SCORES != trained.TEST.SURE_SCORES
    keep_ranking(cfg, trained)
    assert cfg.TEST.SURE_SCORES == trained.TEST.SURE_SCORES
    assert cfg.MODEL.ROI_RELATION_HEAD.LABEL_RATE == trained.MODEL.ROI_RELATION_HEAD.LABEL_RATE < 1
