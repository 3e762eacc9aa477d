from xml.etree import ElementTree

import pytest
from PIL import Image

from hier_sgg.errors import InputError
from hier_sgg.hierarchy import Hierarchy
from hier_sgg.hierarchy.display import draw_comparison, draw_tree, format_tree


def test_the_tree_counts_and_puts_frequent_predicates_first():
    hierarchy = Hierarchy({"top": ["sit on", "on"], "low": ["under"]}, ["sit on", "on", "under"])
    assert format_tree(hierarchy, {"on": 1200, "sit on": 3, "under": 0}).splitlines() == [
        "3 predicates in 2 groups",
        "├─ top (2 predicates, 1,203 annotated)",
        "│    on (1,200), sit on (3)",
        "└─ low (1 predicate, 0 annotated)",
        "     under (0)",
    ]


def test_names_stay_text_in_pictures(tmp_path):
    names = ['<b>"on"</b>', r"\N &lt; $\x$"]
    hierarchy = Hierarchy({name: [name] for name in names}, names)
    draw_tree(hierarchy, tmp_path / "tree.svg")
    texts = [node.text for node in ElementTree.parse(tmp_path / "tree.svg").findall(".//{*}text")]
    assert [texts.count(name) for name in names] == [2, 2]
    draw_comparison({names[1]: hierarchy}, tmp_path / "rows.png")
    with Image.open(tmp_path / "rows.png") as picture:
        assert picture.format == "PNG"


def test_unknown_format(tmp_path):
    with pytest.raises(InputError, match="must end in"):
        draw_tree(Hierarchy.load("vrd"), tmp_path / "tree.json")
