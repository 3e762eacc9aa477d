"""A hierarchy as a text tree and as a picture."""

import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path

from hier_sgg.errors import InputError
from hier_sgg.files import StrPath, atomic_write

from .tree import Hierarchy

PICTURE_FORMATS = ("png", "svg", "pdf")
_COLOURS = ("#a9cdee", "#fbc88f", "#aedcb0", "#f2b0bb", "#cbbbe8", "#f3e58a", "#9fdfd9", "#d3c8bb")

Counts = Mapping[str, int]  # Annotated relations for each predicate.


def format_tree(hierarchy: Hierarchy, counts: Counts | None = None) -> str:
    """Each parent with its size, and its predicates below it."""
    lines = [f"{len(hierarchy.predicates)} predicates in {len(hierarchy.parents)} groups"]
    for g, (parent, size, rows) in enumerate(_branches(hierarchy, counts, width=92), 1):
        branch, trunk = ("└─", " ") if g == len(hierarchy.parents) else ("├─", "│")
        lines += [f"{branch} {parent} ({size})", *(f"{trunk}    {row}" for row in rows)]
    return "\n".join(lines)


def draw_tree(hierarchy: Hierarchy, path: StrPath, counts: Counts | None = None) -> None:
    """Draw the tree with Graphviz, in the format that the suffix of `path` names."""
    import graphviz

    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in PICTURE_FORMATS:
        raise InputError(f"{path}: a picture's name must end in .{', .'.join(PICTURE_FORMATS)}")

    def label(*rows: str, end: str) -> str:
        escaped = (graphviz.escape(row).replace("&", "&amp;") for row in rows)
        return graphviz.nohtml("".join(row + end for row in escaped))

    tree = graphviz.Digraph(
        graph_attr={"rankdir": "LR", "nodesep": "0.08", "ranksep": "0.4", "pad": "0.15"},
        node_attr={"shape": "box", "style": "rounded,filled", "fontname": "Helvetica"},
        edge_attr={"arrowhead": "none", "color": "#999999"},
    )
    branches = list(enumerate(_branches(hierarchy, counts, width=72)))
    for g, (parent, size, rows) in reversed(branches):  # Graphviz stacks from the bottom up.
        colour = _COLOURS[g % len(_COLOURS)]
        tree.node(
            f"parent{g}", label(parent, size, end=r"\n"), color=colour, width="3.0", fontsize="12"
        )
        tree.node(
            f"children{g}",
            label(*rows, end=r"\l"),
            color=colour,
            fillcolor="white",
            width="6.5",
            fontsize="12",
        )
        tree.edge(f"parent{g}", f"children{g}")
    try:
        picture = tree.pipe(format=suffix, quiet=True)
    except (graphviz.ExecutableNotFound, graphviz.CalledProcessError) as error:
        raise InputError(f"{path}: Graphviz could not draw the tree: {error}") from None
    with atomic_write(path) as temporary:
        temporary.write_bytes(picture)


def draw_comparison(hierarchies: Mapping[str, Hierarchy], path: StrPath) -> None:
    """Draw named hierarchies of one vocabulary as rows, in which siblings share a colour."""
    from matplotlib.figure import Figure

    columns = [name for names in next(iter(hierarchies.values())).groups.values() for name in names]
    figure = Figure((0.2 * len(columns), 0.26 * len(hierarchies)))
    axes = figure.add_axes((0, 0, 1, 1), frame_on=False)
    for row, hierarchy in enumerate(hierarchies.values()):
        seen: dict[str | None, int] = {}
        for column, name in enumerate(columns):
            g = seen.setdefault(hierarchy.parent_of(name), len(seen))
            axes.bar(column, 0.8, 0.92, row - 0.4, color=_COLOURS[g % len(_COLOURS)])
            axes.text(column, row, str(g + 1), ha="center", va="center", size=7)
    axes.set_xticks(range(len(columns)), columns, rotation=90, parse_math=False)
    axes.set_yticks(range(len(hierarchies)), hierarchies, parse_math=False)
    axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(hierarchies) - 0.5, -0.5))
    axes.tick_params(length=0, labelsize=9)
    with atomic_write(path) as temporary:
        figure.savefig(temporary, bbox_inches="tight", dpi=100)


def _branches(
    hierarchy: Hierarchy, counts: Counts | None, width: int
) -> Iterator[tuple[str, str, list[str]]]:
    """Each parent's name, its size in words, and its predicates wrapped into rows."""
    for parent, names in hierarchy.groups.items():
        size = f"{len(names)} predicate{'s' * (len(names) != 1)}"
        if counts is not None:
            size += f", {sum(counts[name] for name in names):,} annotated"
            names = [f"{n} ({counts[n]:,})" for n in sorted(names, key=lambda n: -counts[n])]
        # Rows break between predicates only: textwrap keeps no-break spaces.
        text = ", ".join(name.replace(" ", "\xa0") for name in names)
        rows = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
        yield parent, size, [row.replace("\xa0", " ") for row in rows]
