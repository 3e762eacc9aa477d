from dataclasses import replace

import numpy as np
import pytest
from tests.visualization.scenes import noisy_prediction, random_scene, scene

from hier_sgg.errors import InputError
from hier_sgg.hierarchy import Hierarchy
from hier_sgg.visualization import select
from hier_sgg.visualization.diagram import caption

RANCH = scene(
    [
        ("person", [400, 50, 500, 300]),
        ("horse", [300, 200, 620, 460]),
        ("person", [20, 100, 120, 400]),
        ("hat", [420, 40, 480, 80]),
    ],
    [(0, "ride", 1), (0, "wear", 3), (2, "next to", 1)],
)


def sentences(selection):
    names = [f"{node.label} {node.number or ''}".strip() for node in selection.nodes]
    return [f"{names[e.subject]} {e.predicate} {names[e.object]}" for e in selection.edges]


def row_of(count):
    return [(f"thing{i}", [20 * i, 0, 20 * i + 15, 15]) for i in range(count)]


def test_objects_of_one_class_are_numbered_from_the_left():
    expected = ["person 2 ride horse", "person 2 wear hat", "person 1 next to horse"]
    assert sentences(select(RANCH)) == expected


@pytest.mark.parametrize("seed", range(10))
def test_a_noisy_prediction_comes_down_to_the_true_graph(seed):
    selection = select(noisy_prediction(RANCH, seed))
    assert sorted(sentences(selection)) == sorted(sentences(select(RANCH)))
    assert len(selection.nodes) == 4


def test_predictions_show_the_best_relation_of_each_pair_best_first():
    objects = [(*item, 0.5) for item in row_of(3)]
    relations = [(0, "by", 1, 0.4), (0, "on", 1, 0.6), (1, "under", 0, 0.5), (1, "in", 2, 0.8)]
    selection = select(scene(objects, relations))
    assert sentences(selection) == ["thing1 in thing2", "thing0 on thing1"]
    assert [edge.score for edge in selection.edges] == pytest.approx([0.2, 0.15])


@pytest.mark.parametrize(("min_score", "shown"), [(None, 2), (0, 3), (0.015, 1), (0.5, 0)])
def test_a_weak_model_still_shows_its_best_unless_a_score_is_asked_for(min_score, shown):
    graph = scene(row_of(4), [(0, "on", 1, 0.02), (1, "on", 2, 0.01), (2, "on", 3, 0.001)])
    assert len(select(graph, min_score=min_score).edges) == shown


@pytest.mark.parametrize(
    ("count", "fields", "nodes"),
    [
        (100, {}, 1),
        (20, {}, 2),
        (100, {"trimmed": True}, 2),
        (100, {"extras": {"given_objects": True}}, 2),
    ],
)
def test_only_a_detectors_full_ranked_list_has_objects_merged(count, fields, nodes):
    people = [("person", [0, 0, 100, 100], 0.9), ("person", [20, 0, 120, 100], 0.8)]
    relations = [(0, f"p{number}", 1, 0.5) for number in range(count)]
    assert len(select(scene(people, relations, **fields)).nodes) == nodes


@pytest.mark.parametrize("scores", [(1, 1), (0.9, 0.4)])
def test_given_boxes_stay_apart_even_where_they_coincide(scores):
    people = [("person", [0, 0, 100, 100], score) for score in scores]
    assert sentences(select(scene(people, [(0, "hug", 1)]))) == ["person 1 hug person 2"]


def test_ground_truth_keeps_neighbours_self_relations_and_lone_objects():
    objects = [("person", [0, 0, 100, 100]), ("person", [20, 0, 120, 100]), ("sky", [0, 0, 9, 9])]
    relations = [(0, "hug", 1), (0, "hug", 1), (0, "near", 1), (1, "wash", 1)]
    selection = select(scene(objects, relations))
    expected = ["person 1 hug person 2", "person 1 near person 2", "person 2 wash person 2"]
    assert sentences(selection) == expected
    assert caption(selection) == "3 relations shown, 1 repeat merged  ·  3 objects shown"


def test_crowded_ground_truth_prefers_variety_to_left_and_right():
    sides = [
        (a, "to the left of" if a < b else "to the right of", b)
        for a in range(20)
        for b in range(20)
        if a != b
    ]
    graph = scene(row_of(20), [*sides, (18, "holding", 19), (3, "wearing", 9)])
    selection = select(graph)
    assert {edge.predicate for edge in selection.edges[:2]} == {"holding", "wearing"}
    assert len({frozenset((edge.subject, edge.object)) for edge in selection.edges}) == 6
    assert caption(selection).startswith("6 relations shown, 376 left out")


@pytest.mark.parametrize("seed", range(20))
def test_the_counts_agree_with_the_plain_rules(seed):
    rng = np.random.default_rng(seed)
    relations = [(a, f"p{p}", b) for a, p, b in rng.integers(6, size=(rng.integers(40), 3))]
    selection = select(scene(row_of(20), relations), max_relations=7)
    assert selection.repeats == len(relations) - len(set(relations))
    assert len(selection.edges) == min(7, len(set(relations)))
    assert selection.left_out == len(set(relations)) - len(selection.edges)
    assert (len(selection.nodes), selection.objects_left_out) == (12, 8)
    assert set(sentences(selection)) <= {f"thing{a} {p} thing{b}" for a, p, b in relations}


def test_a_parent_is_the_graphs_else_the_hierarchys_else_the_predicate():
    hierarchy = Hierarchy({"on": ["ride"], "has": ["wear"]}, ["ride", "wear"])
    graph = replace(RANCH, parents=np.array(["astride", None, None], object))
    assert [edge.parent for edge in select(graph, hierarchy).edges] == ["astride", "has", "next to"]


def test_a_relation_that_stepped_back_is_named_by_its_parent():
    parents = np.array(["on", "has", "near"], object)
    edges = select(replace(RANCH, predicates=np.array([-1, 1, 2]), parents=parents)).edges
    assert [(e.predicate, e.stepped_back) for e in edges[:2]] == [("on", True), ("wear", False)]


def test_what_a_diverged_model_emits_is_left_out():
    objects = [("a", [0, 0, np.nan, 5], 0.9), *row_of(3)]
    selection = select(scene(objects, [(0, "on", 1, 0.9), (1, "on", 2, np.nan), (2, "on", 3, 0.5)]))
    assert (sentences(selection), selection.left_out) == (["thing1 on thing2"], 2)


@pytest.mark.parametrize(
    "option",
    [{"max_relations": -1}, {"max_relations": 101}, {"min_score": 50}, {"min_score": np.nan}],
)
def test_options_out_of_range_are_refused(option):
    with pytest.raises(InputError, match=f"not {next(iter(option.values()))}"):
        select(random_scene(0), **option)
