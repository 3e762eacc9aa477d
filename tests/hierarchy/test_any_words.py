import numpy as np
import pytest

from hier_sgg.errors import InputError
from hier_sgg.hierarchy import Hierarchy, build_hierarchy, hierarchy_for, shipped_hierarchies

NO_ENCODER = "./absent"  # Loading it fails.
GERMAN = {
    "auf": ["auf", "sitzt auf", "steht auf"],
    "neben": ["neben", "bei", "sitzt neben"],
    "unter": ["unter", "liegt unter"],
}
SWEDISH = [["på", "sitter på"], ["under", "ligger under"], ["bredvid", "sitter bredvid"]]


def flat(groups):
    return [name for names in groups for name in names]


def members(groups):
    return sorted(map(sorted, groups))


@pytest.mark.parametrize("method", ["keyword", "embedding"])
@pytest.mark.parametrize("count", [None, 3])
def test_german(multilingual_encoder, method, count):
    assert build_hierarchy(flat(GERMAN.values()), count, method).groups == GERMAN


def test_a_language_that_has_no_examples(multilingual_encoder):
    assert members(hierarchy_for(flat(SWEDISH)).groups.values()) == members(SWEDISH)


def test_german_words_join_an_english_hierarchy(multilingual_encoder):
    known = Hierarchy(
        {"top": ["on"], "bottom": ["below"], "side": ["beside"]}, ["on", "below", "beside"]
    )
    groups = hierarchy_for(flat(GERMAN.values()), known).groups
    assert groups == {"top": GERMAN["auf"], "bottom": GERMAN["unter"], "side": GERMAN["neben"]}


def test_an_english_word_that_the_rule_lacks_goes_by_its_vector(real_encoder):
    parent = build_hierarchy(["on", "under", "has", "eating", "possesses", "gazes"]).parent_of
    assert (parent("possesses"), parent("gazes")) == (parent("has"), parent("eating"))


def test_vectors_split_a_kind_by_meaning(real_encoder):
    groups = [["above"], ["below"], ["kissing", "petting"], ["cutting", "slicing", "chopping"]]
    hierarchy = build_hierarchy(flat(groups), 4, "embedding")
    assert members(hierarchy.groups.values()) == members(groups)


@pytest.mark.parametrize("count", [4, 8, 30])
def test_opposites_part_whatever_the_vectors(tiny_encoder, count):
    names = Hierarchy.load("vrd").predicates
    hierarchy = build_hierarchy(names, count, "embedding", encoder=tiny_encoder)
    assert len(hierarchy.parents) == count
    for one, other in [
        ("above", "below"),
        ("on", "under"),
        ("behind", "in the front of"),
        ("on the left of", "on the right of"),
        ("inside", "outside of"),
    ]:
        assert hierarchy.parent_of(one) != hierarchy.parent_of(other)


def test_english_lists_need_no_encoder_and_others_say_that_they_do():
    names = {n for name in shipped_hierarchies() for n in Hierarchy.load(name).predicates}
    names = sorted(names | {"welding", "lasso", "brush with", "supervised by"})
    assert build_hierarchy(names, 8, encoder=NO_ENCODER).predicates == tuple(names)
    assert hierarchy_for(names, encoder=NO_ENCODER).predicates == tuple(names)
    with pytest.raises(InputError, match=r"'auf', 'unter' takes a text encoder.*absent"):
        build_hierarchy(["auf", "unter"], encoder=NO_ENCODER)


def test_known_words_keep_their_parents_and_new_ones_join_their_kin():
    groups = {"top": ["on", "wear"], "odd": ["zork", "near"], "unused": ["eat"], "in": ["behind"]}
    known = Hierarchy(groups, flat(groups.values()))
    names = ["Wearing", "zork", "perched on", "beside", "inside", "within", "under"]
    hierarchy = hierarchy_for(names, known, encoder=NO_ENCODER)
    assert hierarchy.predicates == tuple(names)
    assert hierarchy.groups == {
        "top": ["Wearing", "perched on"],
        "odd": ["zork", "beside"],
        "in (inside)": ["inside", "within"],
        "under": ["under"],
    }


@pytest.mark.parametrize("name", list(shipped_hierarchies()))
def test_a_hierarchys_own_words_give_it_back(name):
    known = Hierarchy.load(name)
    assert hierarchy_for(known.predicates, known, encoder=NO_ENCODER) == known


def test_a_new_word_never_joins_its_opposite():
    known = Hierarchy({"vertical": ["above", "under"]}, ["above", "under"])
    assert hierarchy_for(["above", "lying under"], known).parents == ("vertical", "lying under")


def test_ready_vectors_stand_in_for_the_encoder():
    names = ["on", "under", "zork", "blip", "quux"]
    vectors = dict(zip(names, np.array([[1, 0], [0, 1], [0.2, 0.9], [0.8, 0.3]]), strict=False))
    groups = hierarchy_for(names, vectors=vectors, encoder=NO_ENCODER).groups
    assert members(groups.values()) == [["blip", "on"], ["quux"], ["under", "zork"]]
    groups = hierarchy_for(["on", "sit on", *names[2:]], vectors={}, encoder=NO_ENCODER).groups
    assert members(groups.values()) == [["blip"], ["on", "sit on"], ["quux"], ["zork"]]
