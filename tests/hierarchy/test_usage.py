import numpy as np
import pytest

from hier_sgg.annotations import Dataset
from hier_sgg.errors import InputError
from hier_sgg.hierarchy import build_hierarchy
from hier_sgg.structures import SceneGraph, Vocabulary


def dataset_of(uses, repeats=40):
    """`uses` gives each predicate's subject: its class, and its offset from the object."""
    rng = np.random.default_rng(0)
    vocabulary = Vocabulary(("cat", "cup"), tuple(uses))
    box = np.array([50, 50, 70, 70])
    graphs = [
        SceneGraph.build(
            vocabulary,
            f"{k}_{i}.jpg",
            [box + np.tile(offset + rng.uniform(-3, 3, 2), 2), box],
            [label, 0],
            [[0, 1, k]],
        )
        for k, (label, offset) in enumerate(uses.values())
        for i in range(repeats)
    ]
    return Dataset.from_graphs(graphs, vocabulary)


def members(hierarchy):
    return sorted(map(sorted, hierarchy.groups.values()))


def test_geometry_and_classes_group_words_that_the_lexicon_lacks():
    up, down = (0, -30), (0, 30)
    uses = {"auf": (0, up), "oben": (0, up), "unter": (0, down), "tief": (0, down), "aus": (1, up)}
    hierarchy = build_hierarchy(list(uses), 3, "usage", dataset=dataset_of(uses))
    assert members(hierarchy) == [["auf", "oben"], ["aus"], ["tief", "unter"]]


def test_a_predicate_that_is_never_used_goes_by_its_meaning():
    dataset = dataset_of({"above": (0, (0, -30)), "below": (0, (0, 30))})
    names = ["above", "below", "over", "beneath"]
    hierarchy = build_hierarchy(names, 2, "usage", dataset=dataset)
    assert members(hierarchy) == [["above", "over"], ["below", "beneath"]]
    assert len(build_hierarchy(names, 4, "usage", dataset=dataset).parents) == 4


def test_no_relations():
    with pytest.raises(InputError, match="has none"):
        build_hierarchy(["in"], 1, "usage", dataset=dataset_of({"on": (0, (0, 0))}, 1))
