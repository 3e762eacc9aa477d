from hier_sgg.graphs.telling import most_telling
from hier_sgg.structures import SceneGraph, Vocabulary

NAMES = Vocabulary(
    ("person", "horse", "shirt", "hat", "sky", "dog"), ("riding", "wearing", "above", "near")
)
BOXES = [
    *([30, 10, 60, 70], [20, 40, 90, 95], [35, 20, 55, 45], [40, 10, 50, 18]),
    *([0, 0, 100, 40], [0, 60, 30, 95], [35, 45, 55, 60]),
]


def told(relations, floor=0.1, limit=20):
    rows, chances = [row[:3] for row in relations], [row[3] for row in relations]
    graph = SceneGraph.build(NAMES, "", BOXES, [*range(6), 2], rows, predicate_scores=chances)
    return most_telling(graph, limit, floor).to_sentences()


def test_doing_comes_before_wearing_and_that_before_the_sky():
    order = told([(4, 3, 2, 0.9), (0, 2, 1, 0.9), (0, 1, 0, 0.5)])
    assert [next(x for x in NAMES.predicates if x in line) for line in order] == [
        *("riding", "wearing", "above")
    ]


def test_a_thing_not_yet_spoken_of_goes_before_more_about_the_same():
    relations = [(0, 1, 0, 0.9), (0, 2, 1, 0.9), (0, 3, 1, 0.9), (5, 1, 3, 0.5)]
    assert told(relations, limit=2) == ["person riding horse", "dog near horse"]


def test_two_things_get_one_relation_and_unlikely_ones_none():
    assert told([(1, 0, 3, 0.9), (0, 1, 0, 0.8), (5, 1, 3, 0.09)]) == ["person riding horse"]


def test_a_second_shirt_needs_twice_the_score():
    assert len(told([(0, 2, 1, 0.9), (0, 6, 1, 0.19)])) == 1
    assert len(told([(0, 2, 1, 0.9), (0, 6, 1, 0.21)])) == 2


def test_the_sky_is_above_one_thing():
    assert told([(4, 0, 2, 0.9), (4, 1, 2, 0.9), (4, 5, 2, 0.9)]) == ["sky above horse"]


def test_a_second_place_for_one_thing_needs_twice_the_score():
    assert len(told([(5, 1, 3, 0.9), (5, 0, 3, 0.19)])) == 1
    assert len(told([(5, 1, 3, 0.9), (5, 0, 3, 0.21)])) == 2
