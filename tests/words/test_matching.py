import pytest

from hier_sgg.words import match_names, object_key, predicate_key, read_aliases, read_words


@pytest.mark.parametrize(
    ("key", "groups"),
    [
        (predicate_key, ["alongside|are alongside|alongside a|along side of", "along"]),
        (predicate_key, ["next to|next|is next to the", "by", "beside|besides", "near"]),
        (predicate_key, ["covers|covering|cover", "covered by", "covered in"]),
        (predicate_key, ["has|have|has a|having|has black", "has no", "of", "off|off of"]),
        (predicate_key, ["sits on|sitting on|Sit_On", "sitting in", "on|ON|on her"]),
        (predicate_key, ["swing|swings|swinging", "bring|bringing", "on top|on top of"]),
        (object_key, ["tree|trees|a tree", "leaf|leaves", "bus|buses", "glass", "glasses"]),
        (object_key, ["dining table|diningtable|Dining_Tables|dining-table", "cookie|cookies"]),
        (object_key, ["sky|sky-other-merged", "vitamin a", "vitamin", "Tür|Tu\u0308r"]),
        (object_key, ["कुत्ता", "कुत्ते", "犬", "猫"]),
    ],
)
def test_spellings_merge_and_meanings_stay_apart(key, groups):
    keys = [{key(name) for name in group.split("|")} for group in groups]
    assert [len(some) for some in keys] == [1] * len(groups)
    assert len(set.union(*keys)) == len(groups)


def test_the_closest_spelling_wins():
    known = ["tree", "trees", "Tree", "sofa", "couches"]
    assert match_names(["Tree", "TREES", "a tree", "couch", "bush"], known) == [2, 1, 0, 4, -1]


def test_predicates_match_in_any_form():
    names = ["wearing", "sits_on", "attached to", "to the left of", "right of", "is", "worn by"]
    known = ["wear", "sit on", "attach to", "on the left of", "is a"]
    assert match_names(names, known, "predicates") == [0, 1, 2, 3, -1, -1, -1]


def test_all_of_vocs_classes_are_found_among_cocos():
    voc = ["aeroplane", "diningtable", "motorbike", "pottedplant", "sofa", "tvmonitor", "person"]
    coco = read_words("psg", "objects")[:80]
    expected = ["airplane", "dining table", "motorcycle", "potted plant", "couch", "tv", "person"]
    assert [coco[index] for index in match_names(voc, coco)] == expected
    assert match_names(["sofa", "man"], coco, synonyms=False) == [-1, -1]


def test_aliases_come_before_synonyms_and_do_not_chain():
    aliases = [["motorcycle", "bike"], ["worker", "man"], ["man", "person"]]
    known = ["bicycle", "motorcycle", "person"]
    assert match_names(["Bikes", "men", "worker"], known, "objects", aliases) == [1, 2, -1]


def test_an_object_without_a_name_matches_nothing():
    assert match_names(["", "?"], ["", "!"]) == [-1, -1]


def test_visual_genomes_alias_file(real_data):
    aliases = read_aliases(real_data / "vg_raw" / "relationship_alias.txt")
    names = ["around", "hanging on", "on top of", "eating"]
    known = ["on", "near", "hanging from", "above"]
    assert match_names(names, known, "predicates", aliases) == [1, 2, 3, -1]
