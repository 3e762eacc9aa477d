import numpy as np
import pytest

from hier_sgg.graphs import choose_relations
from hier_sgg.graphs.short_graph import distinct_things, without_strays
from hier_sgg.hierarchy import hierarchy_for
from hier_sgg.structures import Candidates, SceneGraph, Vocabulary

NAMES = Vocabulary(("person", "shirt", "hat", "jacket"), ("wear", "on"))
SURE = (0.3, 0.1)


def graph(objects, relations):
    labels, boxes, scores = zip(*objects, strict=True)
    rows, chances = [row[:3] for row in relations], [row[3] for row in relations]
    labels = [NAMES.object_index[label] for label in labels]
    found = SceneGraph.build(
        NAMES, "", boxes, labels, rows, scores=scores, predicate_scores=chances
    )
    return found.select_relations(found.rank_order())


def short_graph(ranked, min_score=None, sure=(0.0, 0.0)):
    scores = np.eye(2, dtype=np.float32)[ranked.predicates] * ranked.predicate_scores[:, None]
    candidates = Candidates(ranked.select_relations(slice(0)), ranked.pairs, scores)
    hierarchy = hierarchy_for(NAMES.predicates)
    return choose_relations(
        candidates, hierarchy, detected=True, min_score=min_score, sure_scores=sure
    )


HEDGED = graph(
    [
        ("person", [0, 0, 100, 200], 0.9),
        ("shirt", [10, 50, 90, 110], 0.8),
        ("jacket", [10, 50, 90, 110], 0.4),  # The same box.
        ("shirt", [20, 60, 50, 100], 0.4),  # A part of it.
        ("shirt", [10, 120, 90, 150], 0.4),  # A second one, at 0.18 halved.
        ("hat", [30, 0, 70, 20], 0.25),  # Not sure.
    ],
    [(0, 1, 0, 0.9), (1, 0, 1, 0.5), *((0, other, 0, 0.5) for other in range(2, 6))],
)


def test_repeats_and_guesses_go():
    assert short_graph(HEDGED, sure=SURE).to_sentences() == ["person wear shirt"]


def test_a_doubtful_second_class_for_a_box_goes_but_a_confident_one_stays():
    box = [0, 0, 100, 100]
    objects = [("person", box, 0.9), ("shirt", box, 0.8), ("hat", box, 0.3)]
    hedged = graph(objects, [(1, 0, 1, 0.5), (2, 0, 1, 0.9)])
    assert short_graph(hedged).to_sentences() == ["shirt on person"]


def test_with_a_lowest_score_only_repeats_go():
    kept = short_graph(HEDGED, 0.01, SURE)
    assert sorted(kept.scores[kept.pairs[:, 1]]) == pytest.approx([0.25, 0.4, 0.8])


@pytest.mark.parametrize(("chance", "kept"), [(0.01, ["shirt"]), (0.2, ["shirt", "jacket"])])
def test_two_sure_names_for_one_box_both_stay_only_if_they_are_related(chance, kept):
    objects = [
        ("person", [0, 0, 100, 200], 0.9),
        ("shirt", [10, 50, 90, 110], 0.8),
        ("jacket", [10, 50, 90, 130], 0.7),
    ]
    found = graph(objects, [(0, 1, 0, 0.6), (0, 2, 0, 0.6), (2, 1, 1, chance)])
    assert short_graph(found, sure=SURE).label_names[1:] == kept
    stepped_back = found.select_relations(slice(2))
    assert distinct_things(stepped_back, found).label_names[1:] == kept


@pytest.mark.parametrize(("chance", "count"), [(0.05, 1), (0.03, 0)])
def test_an_image_with_nothing_sure_keeps_its_best_down_to_a_third(chance, count):
    objects = [("person", [0, 0, 9, 9], 0.99), ("hat", [20, 0, 29, 9], 0.99)]
    assert len(short_graph(graph(objects, [(0, 1, 0, chance)]), sure=SURE).pairs) == count


def test_a_lone_object_must_be_sure_and_clear_of_a_better_one():
    boxes = [[0, 0, 10, 10], [4, 0, 14, 10], [50, 0, 60, 10], [80, 0, 90, 10]]
    people = graph(list(zip(["person"] * 4, boxes, [0.9, 0.8, 0.6, 0.4], strict=True)), [])
    assert without_strays(people).boxes.tolist() == [boxes[0], boxes[2]]
