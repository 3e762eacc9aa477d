"""Small cases whose figures are worked out in the comments."""

from dataclasses import replace

import numpy as np
import pytest
from tests.metrics.cases import GROUPS, VOCABULARY, row_of_boxes, scored

from hier_sgg.annotations import Dataset
from hier_sgg.errors import InputError
from hier_sgg.hierarchy import Hierarchy
from hier_sgg.metrics import PROTOCOLS
from hier_sgg.metrics.misses import confusion_matrix, count_outcomes
from hier_sgg.structures import Vocabulary

RIDER = ["man", "horse", "hat"]
HIERARCHY = Hierarchy(GROUPS, VOCABULARY.predicates)


def assert_figures(result, expected):
    figures = result.figures()
    assert {name: figures[name] for name in expected} == pytest.approx(expected)


def test_the_graph_constraint_is_enforced():
    truth = row_of_boxes(RIDER, [(0, "on", 1), (0, "ride", 1)])
    # One of two rows; one of five predicates; F = 2·50·20 / 70.
    expected = {"R@20": 50, "ng-R@20": 100, "mR@20": 20, "ng-mR@20": 40, "F@20": 200 / 7}
    assert_figures(scored([truth], [truth]), expected)


@pytest.mark.parametrize("task", ["predcls", "sgcls"])
def test_copies_of_a_given_box_do_not_evade_the_graph_constraint(task):
    truth = row_of_boxes(RIDER[:2], [(0, "on", 1), (0, "ride", 1)])
    boxes = truth.boxes.tolist() * 2
    copies = row_of_boxes(RIDER[:2] * 2, [(0, "on", 1), (2, "ride", 3)], boxes=boxes)
    assert_figures(scored([truth], [copies], task=task), {"R@20": 50, "ng-R@20": 100})


def test_given_boxes_may_come_in_any_order():
    twins = [[0, 0, 10, 10], [0, 0, 10, 10], [20, 0, 30, 10]]
    truth = row_of_boxes(["man", "man", "horse"], [(0, "on", 2), (1, "ride", 2)], boxes=twins)
    relations = [(0, "near", 1), (1, "on", 0), (2, "ride", 0)]
    graph = row_of_boxes(["horse", "man", "man"], relations, [0.9, 0.8, 0.7], boxes=twins[::-1])
    result = scored([truth], [graph], PROTOCOLS["vg150"].with_rules(top_k="2"), "predcls")
    assert_figures(result, {"R@2": 50, "A@2": 100})


def test_a_repeated_triplet_takes_one_place():
    truth = row_of_boxes(RIDER, [(0, "wear", 2)])
    graph = row_of_boxes(RIDER, [(0, "on", 1), (0, "wear", 2), (0, "on", 1)], [0.8, 0.5, 0.9])
    result = scored([truth], [graph], PROTOCOLS["vg150"].with_rules(top_k="1,2"))
    assert_figures(result, {"ng-R@1": 0, "ng-R@2": 100})


def test_an_image_without_predictions_scores_zero_unless_skipped():
    truths = [row_of_boxes(RIDER, [(0, "on", 1)], name=name) for name in "abc"]
    predictions = [truths[0], row_of_boxes(RIDER, []), None]
    assert_figures(scored(truths, predictions), {"R@50": 100 / 3})
    skipping = scored(truths, predictions, PROTOCOLS["vg150"].with_rules(skip_empty="true"))
    assert_figures(skipping, {"R@50": 100})
    assert skipping.summary()["protocol"] == "vg150 with skip_empty=True"


def test_unknown_labels_keep_their_rank_and_match_nothing():
    truth = row_of_boxes(RIDER, [(0, "on", 1), (0, "wear", 2)])
    other = Vocabulary(("dog", "hat", "horse", "man"), ("wear", "lick", "on"))
    relations = [(0, "lick", 1), (3, "on", 1), (0, "wear", 2), (0, "on", 1)]
    boxes = [*truth.boxes.tolist(), truth.boxes[0]]
    graph = row_of_boxes([*RIDER, "dog"], relations, [4, 3, 2, 1], vocabulary=other, boxes=boxes)
    result = scored([truth], [graph], PROTOCOLS["vg150"].with_rules(top_k="2,3,4"))
    assert_figures(result, {"R@2": 0, "R@3": 50, "R@4": 50, "ng-R@4": 100})
    assert result.tally.oddities == {("class", "dog"): 1, ("predicate", "lick"): 1}


def test_thirds_go_by_frequency_in_training():
    counts = {"near": 4, "has": 3, "wear": 2, "ride": 1}
    names = Vocabulary(RIDER, tuple(counts))  # It lacks "on".
    rows = [(0, name, 1) for name, count in counts.items() for _ in range(count)]
    train = Dataset.from_graphs([row_of_boxes(RIDER, rows, vocabulary=names)], names)
    truth = row_of_boxes(RIDER, [(0, "on", 1), (0, "wear", 2), (1, "near", 2)])
    result = scored([truth], [truth.select_relations(slice(2))], train=train)
    # Head: near (missed) and has. Body: wear (hit) and ride. Tail: on (hit).
    assert_figures(result, {"head-mR@50": 0, "body-mR@50": 50, "tail-mR@50": 100})
    assert result.summary()["thirds"]["body"] == ["wear", "ride"]


def test_parent_level():
    truth = row_of_boxes(RIDER, [(0, "ride", 1), (0, "wear", 2), (1, "near", 2), (2, "on", 0)])
    graph = row_of_boxes(RIDER, [(0, "on", 1), (0, "near", 2), (1, "near", 2)])
    # One hit, one sibling, one predicate of another parent, and one pair that is not listed.
    expected = {"R@50": 25, "parent-R@50": 50, "within-parent@50": 50}
    assert_figures(scored([truth], [graph], hierarchy=HIERARCHY), expected)

    parents = np.array(["above", "holds", "beside"], object)
    stepped = replace(graph, predicates=np.array([0, -1, -1]), parents=parents)
    result = scored([truth], [stepped], hierarchy=HIERARCHY)
    assert_figures(result, {"R@50": 0, "parent-R@50": 75})
    assert not result.tally.oddities


def test_parent_recall_does_not_depend_on_the_predicates_of_other_images():
    graph = row_of_boxes(RIDER, [(0, "on", 1)])
    for names in (VOCABULARY, Vocabulary(RIDER, ("ride",))):
        truth = row_of_boxes(RIDER, [(0, "ride", 1)], vocabulary=names)
        result = scored([truth], [graph], hierarchy=HIERARCHY)
        assert_figures(result, {"R@50": 0, "parent-R@50": 100, "within-parent@50": 100})


@pytest.mark.parametrize("task", ["sgdet", "sgcls"])
def test_an_object_without_a_name_is_of_no_class(task):
    named = row_of_boxes(["man", "hat"], [(0, "wear", 1)])  # "hat" is the last class.
    unnamed = replace(named, labels=np.array([0, -1]))
    result = scored([named], [unnamed], "fnet", task)
    assert_figures(result, {"SGGen@50": 0, "PredDet@50": 100})
    assert result.tally.oddities == {("unnamed", ""): 1}
    dog = replace(named, vocabulary=Vocabulary(("man", "horse", "dog"), VOCABULARY.predicates))
    for graph, recall in ((named, 0), (dog, 0), (unnamed, 100)):
        assert_figures(scored([unnamed], [graph], task=task), {"R@50": recall})


def test_aliases_that_the_ground_truth_both_uses_are_one_name():
    names = Vocabulary(RIDER, ("wears", "has", "wearing", "ride"))
    rows = [(0, "wears", 2), (0, "wearing", 2), (0, "has", 2), (0, "ride", 1)]
    truth = row_of_boxes(RIDER, rows, vocabulary=names)
    graph = row_of_boxes(RIDER, [(0, "has", 2)])
    train = Dataset.from_graphs([row_of_boxes(RIDER, [(0, "wear", 2)])], VOCABULARY)
    result = scored([truth], [graph], aliases=[["wear", "has"]], train=train)
    assert result.truth.vocabulary.predicates == ("wears", "ride")
    assert_figures(result, {"R@50": 75, "mR@50": 50, "zR@50": 0})
    assert result.summary()["zero_shot_relations"] == 1


def test_a_hierarchy_of_other_predicates_is_refused():
    truth = row_of_boxes(RIDER, [(0, "ride", 1)])
    with pytest.raises(InputError, match="none of the ground truth's predicates"):
        scored([truth], [truth], hierarchy=Hierarchy({"eating": ["eat"]}, ["eat"]))


def test_vrd_detection():
    # The first row is there twice, and one prediction can claim only one of them.
    first = row_of_boxes(RIDER, [(0, "ride", 1), (0, "ride", 1), (0, "on", 1), (0, "wear", 2)])
    second = row_of_boxes(RIDER, [(0, "ride", 1)], name="b.jpg")
    # The hat's IoU is 0.4, and that of the box around man and hat is 0.88.
    boxes = [[0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 44, 10]]
    relations = [(0, "ride", 1), (0, "on", 1), (0, "wear", 2)]
    graph = row_of_boxes(RIDER, relations, [0.6, 0.3, 0.5], boxes=boxes)
    train = Dataset.from_graphs([second], VOCABULARY)  # So "on" and "wear" are zero-shot.
    expected = {  # Pooled over 5 rows, or over the 2 new ones.
        "RelDet-k1@50": 20,  # ride
        "RelDet-k70@50": 40,  # ride, on
        "PhrDet-k1@50": 40,  # ride, wear
        "PhrDet-k70@50": 60,
        "zRelDet-k1@50": 0,
        "zRelDet-k70@50": 50,
        "zPhrDet-k1@50": 50,
        "zPhrDet-k70@50": 100,
    }
    assert_figures(scored([first, second], [graph, None], "vrd", train=train), expected)


def test_vrd_predicate_detection_is_given_the_pairs():
    truth = row_of_boxes(RIDER, [(0, "ride", 1), (0, "wear", 2)])
    relations = [(1, "near", 2), (2, "on", 0), (0, "on", 1), (0, "ride", 1), (0, "wear", 2)]
    graph = row_of_boxes(RIDER, relations, [0.9, 0.8, 0.5, 0.4, 0.3])
    result = scored([truth], [graph], PROTOCOLS["vrd"].with_rules(top_k="2,3"), "predcls")
    # The two best pairs are not annotated. k=1 lists on, wear; k=70 lists on, ride, wear.
    expected = {"PredDet-k1@2": 50, "PredDet-k1@3": 50, "PredDet-k70@2": 50, "PredDet-k70@3": 100}
    assert result.figures() == pytest.approx(expected)


def test_open_images():
    first = row_of_boxes(RIDER, [(0, "ride", 1), (0, "wear", 2)])
    second = row_of_boxes(RIDER, [(0, "ride", 1), (0, "has", 2)], name="b.jpg")
    # Object 3 repeats the man. The hat's IoU is exactly 0.5: enough for recall, not for AP.
    boxes = [[0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 45, 10], [0, 0, 10, 10]]
    relations = [(0, "ride", 1), (3, "ride", 1), (0, "wear", 2)]
    a = row_of_boxes([*RIDER, "man"], relations, [0.9, 0.8, 0.5], boxes=boxes)
    # "has" is its pair's third predicate, so it is not offered.
    relations = [(0, "ride", 1), (0, "on", 2), (0, "near", 2), (0, "has", 2)]
    b = row_of_boxes(RIDER, relations, [0.7, 0.4, 0.3, 0.2])
    # ride: true, false (already claimed), true, so AP = (1 + 2/3) / 2, with weight 2 of 4.
    # wear: AP = 0 on two boxes, and 1 on the enclosing box, with weight 1 of 4.
    rel, phr = 100 * (5 / 3) / 4, 100 * (5 / 3 + 1) / 4
    expected = {"R@50": 75, "wmAP_rel": rel, "wmAP_phr": phr, "score_wtd": 15 + 0.4 * (rel + phr)}
    assert_figures(scored([first, second], [a, b], "openimages"), expected)


def test_each_miss_has_its_cause():
    relations = [(0, "ride", 1), (0, "wear", 2), (1, "near", 2), (3, "on", 1), (4, "on", 3)]
    truth = row_of_boxes([*RIDER, "man", "hat"], relations)
    graph = row_of_boxes([*RIDER, "horse"], [(0, "ride", 1), (0, "has", 2), (3, "on", 1)])
    result = scored([truth], [graph], diagnose=True)
    for kept in range(1, 6):  # The rows are in the order of the outcomes.
        part = scored([truth.select_relations(slice(kept))], [graph], diagnose=True)
        assert list(count_outcomes(part, 50).values()) == [1] * kept + [0] * (5 - kept)
    ride, wear, has = 1, 2, 3
    assert confusion_matrix(result, 50, np.array([wear, ride])).tolist() == [[0, 0, 1], [0, 1, 0]]
    assert confusion_matrix(result, 50, np.array([wear, has])).tolist() == [[0, 1, 0], [0, 0, 0]]
