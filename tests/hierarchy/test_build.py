import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hier_sgg.annotations import open_dataset
from hier_sgg.errors import InputError
from hier_sgg.hierarchy import Hierarchy, build_hierarchy
from hier_sgg.hierarchy.lexicon import sense_of

VRD = Hierarchy.load("vrd").predicates


@pytest.mark.parametrize(
    ("predicate", "sense"),
    [
        ("riding in", "in"),
        ("sitting at", "at"),
        ("covered by", "covered by"),
        ("topped with", "covered by"),
        ("covers", "covering"),
        ("in between", "between"),
        ("out of", "outside"),
        ("inside of", "in"),
        ("on side of", "near"),
        ("parked by", "near"),
        ("pulled by", "moving"),
        ("standing with", "near"),
        ("interacting with", "interacting with"),
        ("with a", "has"),
        ("has no", "without"),
        ("are on top of", "on"),
        ("hanging over", "above"),
        ("on the left side of", "left of"),
        ("right behind", "behind"),
        ("juggling", "interacting with"),
    ],
)
def test_keywords(predicate, sense):
    assert sense_of(predicate).name == sense


def assert_sensible(hierarchy, in_front_of):
    parent = hierarchy.parent_of
    assert len(hierarchy.parents) == 8
    for one, other in [("on", "under"), ("above", "below"), ("behind", in_front_of)]:
        assert None not in (parent(one), parent(other))
        assert parent(one) != parent(other)
    assert parent("on") == parent("sit on") == parent("stand on")


def test_opposites_part_and_synonyms_join():
    assert_sensible(build_hierarchy(VRD, 8), "in the front of")
    assert_sensible(build_hierarchy(Hierarchy.load("vg_msdn").predicates, 8), "in front of")


def test_opposites_part_on_visual_genome(real_data):
    predicates = open_dataset(real_data / "vg_layouts/val.jsonl").vocabulary.predicates
    assert_sensible(build_hierarchy(predicates, 8), "in front of")


def test_without_a_count_each_kind_is_a_group():
    names = ["on", "sitting on", "attached to", "left of", "right of", "by", "beside"]
    assert build_hierarchy(names).groups == {
        "on": ["on", "sitting on", "attached to"],
        "near": ["by", "beside"],
        "left of": ["left of"],
        "right of": ["right of"],
    }


def test_a_merged_group_is_named_for_all_of_it():
    assert build_hierarchy(["on", "sit on", "above", "under"], 2).parents == ("on / above", "under")
    assert build_hierarchy(["of", "part of", "for", "from"], 3).parents == ("of", "for", "from")
    assert build_hierarchy(["wear", "hold", "carry", "on"], 2).parents == (
        "holding / wearing",
        "on",
    )


@pytest.mark.parametrize("method", ["keyword", "random"])
@pytest.mark.parametrize("groups", [1, 3, 8, 30, 70])
def test_order_and_spelling_do_not_matter(method, groups):
    typed = [name.title().replace(" ", "_") for name in random.Random(0).sample(VRD, len(VRD))]
    plain, other = build_hierarchy(VRD, groups, method), build_hierarchy(typed, groups, method)
    assert len(plain.parents) == groups
    assert [plain.parent_of(name) for name in VRD] == [other.parent_of(name) for name in VRD]


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(
    names=st.lists(st.text("onONa _左-", max_size=5), min_size=1, max_size=12, unique=True),
    data=st.data(),
)
def test_any_names_reach_any_count(tiny_encoder, names, data):
    groups = data.draw(st.integers(1, len(names)))
    assert len(build_hierarchy(names, groups, encoder=tiny_encoder).parents) == groups


def test_a_sense_is_split_by_verb_and_not_by_the_alphabet():
    names = ["kissing", "cutting", "juggling", "cuts", "washing", "brushing"]
    assert ["cutting", "cuts"] in build_hierarchy(names, 2).groups.values()


def test_inside_and_outside_are_opposites():
    parent = build_hierarchy(["inside", "outside", "has"], 2).parent_of
    assert parent("inside") != parent("outside")


def test_random_keeps_the_defaults_sizes():
    first, second = (build_hierarchy(VRD, 8, "random", seed=seed) for seed in (0, 1))
    sizes = [list(map(len, h.groups.values())) for h in (first, second, build_hierarchy(VRD, 8))]
    assert sizes[0] == sizes[1] == sizes[2]
    assert first != second


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["on", "in"], 3), "3 groups of 2 predicates"),
        ((["on", "in"], 0), "0 groups"),
        (([], None), "no predicates"),
        ((["on"], 1, "keywords"), "mean 'keyword'"),
        ((["on"], 1, "usage"), "needs a data set"),
    ],
)
def test_bad_requests(arguments, message):
    with pytest.raises(InputError, match=message):
        build_hierarchy(*arguments)
