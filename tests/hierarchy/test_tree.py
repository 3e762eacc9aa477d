import numpy as np
import pytest

from hier_sgg.annotations.vg_h import vg_h_vocabulary
from hier_sgg.errors import InputError
from hier_sgg.hierarchy import Hierarchy, build_hierarchy, shipped_hierarchies
from hier_sgg.structures import Candidates, SceneGraph, Vocabulary

PREDICATES = ("on", "under", "sit on")
HIERARCHY = Hierarchy({"top": ["sit on", "on"], "bottom": ["under"]}, PREDICATES)


def graph_of(relations, predicates=PREDICATES):
    vocabulary = Vocabulary(("cat",), predicates)
    return SceneGraph.build(vocabulary, "a.jpg", [[0, 0, 1, 1]] * 2, [0, 0], relations)


def test_round_trip(tmp_path):
    HIERARCHY.save(tmp_path / "h.json")
    assert Hierarchy.load(tmp_path / "h.json", PREDICATES) == HIERARCHY
    assert Hierarchy.load(tmp_path / "h.json").groups == HIERARCHY.groups


def test_an_edited_file_may_spell_names_differently(tmp_path):
    path = tmp_path / "h.json"
    path.write_bytes('\ufeff{"top": ["Sit_On", "ON "],\r\n"bottom": ["under"]}'.encode())
    assert Hierarchy.load(path, PREDICATES) == HIERARCHY


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": ["on", "under"]}', "missing.*'sit on'"),
        ('{"a": ["on", "sit on"], "b": ["under", "On"]}', "'On' is repeated.*'a'.*'b'"),
        ('{"a": ["on", "sit on", "undr"]}', "unknown predicate 'undr'.*mean 'under'"),
        ('{"a": ["on"], "b": ["sit on"], "c": ["under"], "d": []}', "4 groups for 3.*'d'"),
        ('{"a": ["on"], "a": ["sit on", "under"]}', "parent 'a' is listed more than once"),
        ('{" ": ["on", "sit on", "under"]}', "group 1 has no name"),
        ('{"a": "on"}', "'a' must be a list"),
        ('["on"]', "expected"),
        ("{}", "at least one group"),
        ('{"a": ["on",\n]}', "line [12]"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, text, message):
    (tmp_path / "h.json").write_text(text)
    with pytest.raises(InputError, match=f"h.json: .*{message}"):
        Hierarchy.load(tmp_path / "h.json", PREDICATES)


def test_a_parent_has_the_sum_of_its_childrens_probabilities():
    scores = np.array([[0.1, 0.2, 0.3], [0.5, 0.25, 0.125]], np.float32)
    candidates = Candidates(graph_of([]), np.array([[1, 0], [0, 1]]), scores)
    graph = HIERARCHY.add_parents(graph_of([[0, 1, 2], [1, 0, 1], [1, 0, 0]]), candidates)
    assert graph.parents.tolist() == ["top", "bottom", "top"]
    assert graph.parent_scores.dtype == np.float32
    assert graph.parent_scores == pytest.approx([0.625, 0.2, 0.4])

    other = Hierarchy({"top": ["on", "sit on"], "below": ["under"]}, PREDICATES)
    assert np.isnan(other.add_parents(graph).parent_scores).tolist() == [False, True, False]


def test_parents_go_by_name():
    graph = HIERARCHY.add_parents(graph_of([[0, 1, 0], [0, 1, 1]], ("under", "eat")))
    assert graph.parents.tolist() == ["bottom", None]
    assert graph.parent_scores is None


@pytest.mark.parametrize(
    ("name", "predicates", "groups"),
    [
        ("vg_h", 275, 30),
        ("vg_msdn", 50, 8),
        ("vg150", 50, 8),
        ("vrd", 70, 8),
        ("psg", 56, 8),
        ("open_images", 30, 8),
    ],
)
def test_shipped_files_are_what_their_method_builds(name, predicates, groups):
    hierarchy = Hierarchy.load(name)
    assert len(hierarchy.predicates) == predicates
    method = shipped_hierarchies()[name]["method"]
    assert hierarchy == build_hierarchy(hierarchy.predicates, groups, method)
    assert len(Hierarchy.load(f"{name}_word2vec", hierarchy.predicates).parents) == groups


def test_the_shipped_vg_h_file_follows_its_vocabulary():
    assert sorted(Hierarchy.load("vg_h").predicates) == sorted(vg_h_vocabulary().predicates)


def test_an_unknown_name_lists_the_shipped_ones():
    with pytest.raises(InputError, match="vg150"):
        Hierarchy.load("vg15")
