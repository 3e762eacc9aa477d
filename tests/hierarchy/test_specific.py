import numpy as np
import pytest

from hier_sgg.graphs import choose_relations
from hier_sgg.hierarchy import Hierarchy, hierarchy_for
from hier_sgg.hierarchy.specific import verb_of, word_chances
from hier_sgg.structures import Candidates, SceneGraph, Vocabulary

GROUPS = {"on": ["on", "riding", "riding on", "sitting on"], "near": ["near", "standing by"]}
WORDS = [word for words in GROUPS.values() for word in words]
HIERARCHY = Hierarchy(GROUPS, WORDS)


def said(scores, hierarchy=HIERARCHY, **options):
    names = Vocabulary(("person", "horse"), tuple(hierarchy.predicates))
    objects = SceneGraph.build(names, "", [[0, 0, 5, 9], [0, 4, 9, 12]], [0, 1])
    candidates = Candidates(objects, np.array([[0, 1]]), np.array([scores], np.float32))
    graph = choose_relations(candidates, hierarchy, detected=False, **options)
    return (
        graph.predicate_names[0],
        pytest.approx(float(graph.predicate_scores[0])),
        graph.parents[0],
    )


def test_a_verb_that_labels_seldom_name_wins_over_its_general_word():
    scores = [0.5, 0.06, 0.04, 0.02, 0.1, 0]
    assert said(scores, verb_rate=0.25) == ("riding", 0.4, "on")  # (0.06 + 0.04) / 0.25
    assert said(scores) == ("on", 0.62, "on")


def test_verbs_that_divide_the_parent_leave_the_general_word():
    groups = {"on": ["on", "riding", "sitting on", "standing on", "lying on"]}
    hierarchy = Hierarchy(groups, groups["on"])
    assert said([0.1, 0.25, 0.2, 0.2, 0.2], hierarchy) == ("on", 0.95, "on")


def test_the_list_for_scoring_keeps_the_likeliest_label():
    assert said([0.5, 0.2, 0, 0, 0.1, 0], verb_rate=0.25, min_score=0) == ("on", 0.5, "on")


def test_a_verb_of_another_parent_is_not_said():
    assert said([0.4, 0, 0, 0, 0, 0.3], verb_rate=0.1) == ("on", 0.4, "on")


def test_it_works_in_words_without_a_general_one():
    hierarchy = hierarchy_for(["Riding", "sits on", "stands on", "next to"])
    assert said([0.2, 0.19, 0.19, 0.1], hierarchy)[0] == "Riding"


def test_no_word_is_likelier_than_its_parent():
    scores = np.random.default_rng(0).dirichlet(np.full(len(WORDS) + 1, 0.3), 200)[:, :-1]
    parents = HIERARCHY.parent_probabilities(scores)[:, HIERARCHY.parent_index]
    chances = word_chances(scores, HIERARCHY, 0.1)
    assert (chances <= parents + 1e-6).all()
    assert (chances >= scores - 1e-6).all()


def test_places_have_no_verb():
    places = ["on", "is on", "on top of", "left of", "to the left of", "next to", "in front of"]
    assert set(map(verb_of, places)) == {""}
    assert verb_of("is riding on") == verb_of("rides") != verb_of("sitting on")


def test_a_score_is_the_chance_that_one_of_several_annotators_would_say_it():
    scores = [0.5, 0, 0, 0, 0.1, 0]
    assert said(scores, label_rate=1 / 3) == ("on", 1 - 0.5**3, "on")
    assert said(scores, label_rate=1 / 3, min_score=0) == ("on", 0.5, "on")


@pytest.mark.parametrize("words", ["far from", "opposite", "larger than", "ahead of", "nearby"])
def test_a_word_of_place_or_size_is_no_verb(words):
    assert verb_of(words) == ""


def test_given_objects_get_no_guesses_whatever_their_own_scores():
    names = Vocabulary(("person", "horse", "dog"), tuple(WORDS))
    boxes = [[0, 0, 5, 9], [0, 4, 9, 12], [9, 9, 12, 12]]
    objects = SceneGraph.build(names, "", boxes, [0, 1, 2], scores=[0.2] * 3)
    scores = np.float32([[0.8, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0.2, 0]])
    candidates = Candidates(objects, np.array([[0, 1], [2, 1]]), scores)
    graph = choose_relations(candidates, HIERARCHY, detected=False, sure_scores=(0.3, 0.35))
    assert graph.to_sentences() == ["person on horse"]
