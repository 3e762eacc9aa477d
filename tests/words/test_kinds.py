import pytest

from hier_sgg.structures import COCO_NAMES
from hier_sgg.words import closest_names, word_of_each
from hier_sgg.words.kinds import lineages
from hier_sgg.words.synonyms import SYNONYMS

NO_ENCODER = "/no/such/encoder"  # Loading it would raise.


def closest(names, known, encoder=NO_ENCODER):
    return [known[i] if i >= 0 else None for i in closest_names(names, known, encoder)]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((name, "person") for name in ["man", "worker", "child", "Old_Women", "group of men"]),
        ("mug", "cup"),
        ("cup of tea", "cup"),
        ("ponies", "horse"),
        ("sofa", "couch"),
        ("desk", "dining table"),
        ("soccer ball", "sports ball"),
        ("skateboarder", "person"),
        *((name, None) for name in ["ladder", "forklift", "hard hat", "goat", "wheelchair"]),
    ],
)
def test_the_table_settles_common_names_without_an_encoder(name, expected):
    assert closest([name], COCO_NAMES) == [expected]


def test_the_nearest_general_kind_comes_before_a_special_one():
    assert closest(["hard hat"], ["clothing", "shirt", "helmet"]) == ["helmet"]
    assert closest(["hard hat"], ["hat", "shirt"]) == ["hat"]
    assert closest(["child", "animal"], ["boy", "person", "puppy", "dog"]) == ["person", "dog"]


def test_siblings_and_listed_compounds_are_no_kin():
    assert closest(["man", "hot dog", "teddy bear"], ["woman", "dog", "bear"]) == [None] * 3


def test_an_unlisted_name_is_a_kind_of_its_last_word():
    assert closest(["brass gasket"], ["gasket", "brass"]) == ["gasket"]


def test_nothing_is_close_to_an_empty_list():
    assert closest(["zorb"], []) == [None]
    assert closest([], ["zorb"]) == []


def test_vectors_decide_for_names_that_are_not_listed(real_encoder):
    names = ["sombrero", "spectrometer", "motorcycling"]
    assert closest(names, ["cow", "motorcycle", "hat"], real_encoder) == ["hat", None, "motorcycle"]


def test_the_table_agrees_with_the_synonyms():
    for group in SYNONYMS["objects"]:
        first, *others = lineages(group)
        assert all(first.steps_to(other) is not None for other in others) or "tv" in group, group


def test_a_word_takes_every_free_class_that_it_is_true_of_or_nearest_to():
    classes = ["person", "hat", "helmet", "dog", "cat", "horse", "car"]
    words = ["animal", "worker", "hard hat", "puppy", "Horses", "man", "ladder"]
    named = [words[i] if i >= 0 else None for i in word_of_each(classes, words, NO_ENCODER)]
    assert named == ["worker", "hard hat", "hard hat", "puppy", "animal", "Horses", None]
