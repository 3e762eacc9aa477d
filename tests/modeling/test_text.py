"""The classifier for any words, and objects' names as vectors."""

import shutil

import pytest
import torch
from tests.helpers import (
    FRAMEWORKS,
    HEAD,
    LABELS,
    awkward_inputs,
    backward,
    config_with,
    make_input,
    make_model,
)
from tests.modeling.test_model import check_trains_and_predicts
from torch.testing import assert_close

from hier_sgg.errors import InputError
from hier_sgg.modeling.classifiers import Terms
from hier_sgg.words import embed


@pytest.fixture
def build(tiny_encoder):
    def build(framework="Light", words=(), task="predcls", encoder=tiny_encoder, **text):
        text = {"ENCODER": str(encoder), "ENCODER_CHANNELS": 32, "DIM": 8} | text
        cfg = config_with(framework, TASK=task, TEXT=text)
        cfg.merge_from_list([f"{HEAD}.CLASSIFIER", "Text"])
        cfg.TEST.PREDICATES = list(words)
        return make_model(cfg)

    return build


def scores(model, names):
    """The probabilities of given objects with these names, by pair."""
    inputs = make_input(len(names)) | {"names": names}
    inputs["instances"].gt_classes = torch.tensor(model.class_matcher.rows(names))
    relations = model.eval()([inputs])[0]["relations"]
    return dict(zip(map(tuple, relations.pairs.tolist()), relations.values, strict=True))


@pytest.mark.parametrize("framework", [name for name in FRAMEWORKS if name != "Frequency"])
def test_every_framework_can_use_it(build, framework):
    model = build(framework, task="sgcls", UNNAMED_RATE=0.5, BLIND_RATE=0.5)
    check_trains_and_predicts(model, [list(awkward_inputs().values())])


def test_the_probabilities_are_a_softmax_over_trained_and_new_words(build, tiny_encoder):
    classifier, pairs = build(words=["under", "sits on"]).classifier, torch.randn(5, 9)
    words = torch.from_numpy(embed([*LABELS.predicates, "under"], tiny_encoder)) * 32**0.5
    keys = words @ classifier.keys.weight.T + classifier.keys.bias
    odds = (pairs[:, :8] @ keys[:, :8].T / 8**0.5 + keys[:, 8]).exp()
    plain = odds / (odds.sum(1, keepdim=True) + pairs[:, 8:].exp())
    assert_close(classifier.probabilities(Terms({"cues": pairs})), plain[:, [4, 1]])


def test_asking_for_few_words_does_not_raise_their_scores(build):
    terms = Terms({"cues": torch.randn(5, 9)})
    every = build().classifier.probabilities(terms)
    assert_close(build(words=["left of"]).classifier.probabilities(terms), every[:, 2:3])
    spellings = build(words=["sit on", "sits on"]).classifier.probabilities(terms)
    assert_close(spellings.sum(1), every[:, 1])


def test_only_the_rivals_compete_with_the_words_that_are_asked_for(build):
    terms = Terms({"cues": torch.randn(5, 9)})
    classifier = build(words=["left of"], RIVALS=["on", "unheard of"]).classifier
    among_three = classifier(terms.total)[:, [2, 0, 4]].softmax(1)
    assert_close(classifier.probabilities(terms), among_three[:, :1])


def test_a_set_says_nothing_of_a_word_that_it_lacks(build):
    classifier, terms = build().classifier, Terms({"cues": torch.randn(2, 9)})
    targets, known = torch.eye(5)[[0, 4]], torch.tensor([[True, True, False, True]] * 2)
    before = classifier.losses(terms, targets, known)
    classifier.word_vectors.vectors[2] *= 50
    assert_close(classifier.losses(terms, targets, known), before)


def test_the_encoder_is_needed_only_for_new_words(build, tiny_encoder, tmp_path):
    trained, names = build(encoder=shutil.copytree(tiny_encoder, tmp_path / "a")), ["cat", "Hats"]
    before = scores(trained, names)
    loaded = build(encoder=tmp_path / "gone")
    loaded.load_state_dict(trained.state_dict())
    assert_close(scores(loaded, names), before)
    with pytest.raises(InputError, match="gone"):
        scores(loaded, ["cat", "yak"])


def test_an_encoder_of_another_width_is_refused(build):
    with pytest.raises(InputError, match=r"32 channels, and TEXT\.ENCODER_CHANNELS is 48"):
        build(words=["under"], ENCODER_CHANNELS=48)


def test_a_new_name_changes_its_own_pairs_only(build):
    model = build()
    yak, dog = (scores(model, ["cat", "mat", name]) for name in ("yak", "dog"))
    assert [pair for pair in yak if torch.equal(yak[pair], dog[pair])] == [(0, 1), (1, 0)]


def test_a_box_without_a_name_counts_as_what_it_surely_shows(build):
    model = build()
    with torch.no_grad():
        model.relation_head.fine.branch.predictor.classes.bias[1] = 50
    assert_close(scores(model, ["cat", ""]), scores(model, ["cat", "mat"]))


def test_layouts_teach_neither_appearance_nor_what_classes_look_like(build):
    model, photo, layout = build(BLIND_RATE=1e-9), make_input(0, ()), make_input()
    del layout["image"]
    backward(model, [photo, layout])
    head = model.relation_head
    assert head.fine.cues.names.weight.grad.any()
    assert not any(parameter.grad.any() for parameter in head.fine.branch.parameters())
