import base64
import io
import json
import re
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pytest
from PIL import Image
from tests.visualization.scenes import AWKWARD_NAMES, scene

from hier_sgg.structures import read_jsonl

RIDERS = scene(
    [("person", [60, 0, 90, 50], 0.5), ("horse", [0, 40, 99, 90]), ("person", [10, 5, 50, 60])],
    [(0, "ride", 1, 0.5), (2, "feed", 1, 0.25), (0, "on", 1, 0.125)],
    width=100,
    height=100,
)
RICH = replace(
    RIDERS,
    object_features=np.arange(6, dtype=np.float32).reshape(3, 2),
    relation_features=np.float32([[10], [11], [12]]),
    image=np.full((50, 50, 3), (0, 200, 0), np.uint8),
)


def test_sentences_number_a_class_from_left_to_right():
    expected = ["person 2 ride horse", "person 1 feed horse", "person 2 on horse"]
    assert RIDERS.to_sentences() == expected


def test_json_reads_back_and_holds_no_features_or_pixels(tmp_path):
    assert RICH.to_json() == RIDERS.to_json()
    (tmp_path / "a.jsonl").write_text(RICH.to_json())
    (graph,) = read_jsonl(tmp_path / "a.jsonl")
    assert graph.to_sentences() == RIDERS.to_sentences()
    assert graph.triplet_scores.tolist() == [0.25, 0.25, 0.0625]


def test_features_follow_their_rows_into_networkx():
    graph = RICH.select_objects(np.array([True, True, False])).select_relations(np.array([1, 0]))
    network = graph.to_networkx()
    assert [row.tolist() for _, row in network.nodes(data="features")] == [[0, 1], [2, 3]]
    edges = [(a, b, e["predicate"], e["features"].item()) for a, b, e in network.edges(data=True)]
    assert edges == [(0, 1, "on", 12), (0, 1, "ride", 10)]
    assert [network.nodes[0][key] for key in ("x1", "y1", "x2", "y2")] == [60, 0, 90, 50]


def test_networkx_can_save_it_as_graphml(tmp_path):
    nx.write_graphml(RIDERS.to_networkx(), tmp_path / "a.graphml")
    read = nx.read_graphml(tmp_path / "a.graphml")
    assert [label for _, label in read.nodes(data="label")] == RIDERS.label_names


def test_networkx_names_a_parent_only_where_it_is_known():
    graph = replace(
        RIDERS,
        predicates=np.array([0, -1, 2]),
        parents=np.array(["on", "near", None], object),
        parent_scores=np.float32([0.75, 0.25, np.nan]),
    )
    network = graph.to_networkx()
    assert network.edges[0, 1, 0]["parent_score"] == 0.75
    assert network.edges[2, 1, 1].items() >= {"predicate": "near", "level": "parent"}.items()
    assert network.edges[0, 1, 2] == {"predicate": "on", "score": 0.125, "triplet_score": 0.0625}
    json.dumps(nx.node_link_data(network), allow_nan=False)


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_graphviz_shows_every_name_as_it_is():
    names = [*AWKWARD_NAMES, "\\N", "ends in \\", "<<b>x</b>>", "a:b"]
    objects = [(name, [0, 0, 9, 9]) for name in names]
    graph = scene(objects, [(index, name, 0) for index, name in enumerate(names)])
    svg = subprocess.check_output(["dot", "-Tsvg"], input=graph.to_dot().encode())
    shown = [text.text for text in ElementTree.fromstring(svg).iterfind(".//{*}text")]
    assert sorted(shown) == sorted(2 * names)


def test_an_empty_graph_converts():
    graph = scene([])
    assert (graph.to_sentences(), len(graph.to_networkx())) == ([], 0)
    assert "label" not in graph.to_dot()
    assert json.loads(graph.to_json()) == {"file_name": "a.jpg", "objects": [], "relations": []}


@pytest.mark.parametrize(("graph", "over_photo"), [(RICH, True), (RIDERS, False)])
def test_a_notebook_shows_the_graph_over_its_photo(graph, over_photo):
    html = replace(graph, file_name='"><script>')._repr_html_()
    assert html.count("<") == 1
    picture = Image.open(io.BytesIO(base64.b64decode(re.search('base64,(.*)"', html)[1])))
    green = (np.abs(np.asarray(picture) - np.array([0, 200, 0])).max(2) < 8).mean()
    assert (green > 0.2) == over_photo
