"""A scene graph in other tools' forms. `SceneGraph`'s `to_*` methods call these."""

import re
from typing import TYPE_CHECKING, Any

from .scene_graph import SceneGraph

if TYPE_CHECKING:
    import networkx as nx

# Graphviz reads backslash escapes and HTML entities even in a quoted label.
_DOT_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\n"})
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")


def to_networkx(graph: SceneGraph) -> "nx.MultiDiGraph":
    import networkx as nx

    about = _known(
        file_name=graph.file_name, frame=graph.frame, width=graph.width, height=graph.height
    )
    network = nx.MultiDiGraph(**about)
    nodes = _by_row(
        label=graph.label_names,
        name=graph.object_names,
        **dict(zip(("x1", "y1", "x2", "y2"), graph.boxes.T.tolist(), strict=True)),
        score=graph.scores.tolist(),
        features=graph.object_features,
    )
    network.add_nodes_from(enumerate(nodes))
    edges = _by_row(
        predicate=graph.predicate_names,
        score=graph.predicate_scores.tolist(),
        triplet_score=graph.triplet_scores.tolist(),
        parent=graph.parents,
        parent_score=None if graph.parent_scores is None else graph.parent_scores.tolist(),
        level=["parent" if predicate < 0 else None for predicate in graph.predicates],
        features=graph.relation_features,
    )
    for row, (pair, edge) in enumerate(zip(graph.pairs.tolist(), edges, strict=True)):
        network.add_edge(*pair, key=row, **edge)
    return network


def _known(**values: Any) -> dict[str, Any]:
    """Without None and NaN, which networkx's writers refuse or write as invalid JSON."""
    return {
        key: value
        for key, value in values.items()
        if value is not None and not (isinstance(value, float) and value != value)
    }


def _by_row(**columns: Any) -> list[dict[str, Any]]:
    columns = _known(**columns)
    rows = zip(*columns.values(), strict=True)
    return [_known(**dict(zip(columns, row, strict=True))) for row in rows]


def to_dot(graph: SceneGraph) -> str:
    lines = ["rankdir=LR", "node [shape=box, style=rounded]"]
    lines += [f"{index} [label={_quote(name)}]" for index, name in enumerate(graph.object_names)]
    for (subject, target), name in zip(graph.pairs, graph.predicate_names, strict=True):
        lines.append(f"{subject} -> {target} [label={_quote(name)}]")
    return "digraph {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _quote(text: str) -> str:
    return f'"{_UNPRINTABLE.sub(" ", text.translate(_DOT_ESCAPES))}"'
