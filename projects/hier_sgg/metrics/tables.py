"""Figures as tables: for a terminal, and for a paper in Markdown or LaTeX."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from .result import THIRDS, Result

T = TypeVar("T")

# A paper's table has no room for the figures whose names start like this.
_SECONDARY = ("ng-", "A@", "parent-", "within-parent", *THIRDS)
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "--": "-{}-"}
_LATEX |= {sign: f"\\{sign}" for sign in "&%$#_{}"} | {sign: f"{{{sign}}}" for sign in "[*"}


class Scored(NamedTuple):
    """A predictions file, and all that is shown of it.

    Attributes:
        box_ap: `Scorer.box_ap`, or nothing.
        caveats: what a reader of the figures must know, by its key in JSON.
        warnings: `Scorer.warnings`.
    """

    file: str
    result: Result
    box_ap: dict[str, float]
    caveats: dict[str, str]
    warnings: list[str]

    def marks(self) -> list[str]:
        """The caveats that a heading names."""
        return [key for key in ("approximate", "trimmed") if key in self.caveats]

    def box_figures(self) -> dict[str, float]:
        return {f"box {name}": value for name, value in self.box_ap.items()}

    def figures(self) -> dict[str, float]:
        return self.result.figures() | self.box_figures()


def by_length(cells: Mapping[str, T]) -> tuple[list[str], dict[str, list[T]], dict[str, T]]:
    """Headings such as "@50", a row under them for each recall, and the figures without a K."""
    rows: dict[str, list[T]] = {}
    for name, cell in cells.items():
        if "@" in name:
            rows.setdefault(name.partition("@")[0], []).append(cell)
    headings = list(dict.fromkeys(name[name.index("@") :] for name in cells if "@" in name))
    return headings, rows, {name: cell for name, cell in cells.items() if "@" not in name}


def grid(cells: Mapping[str, str]) -> str:
    """A row for each recall and a column for each K, then the other figures."""
    headings, rows, others = by_length(cells)
    left, width = max(map(len, [*rows, *others])), 3 + max(map(len, [*headings, *cells.values()]))

    def line(name: str, texts: Iterable[str]) -> str:
        return name.ljust(left) + "".join(text.rjust(width) for text in texts)

    lines = [line("", headings), *(line(name, row) for name, row in rows.items())]
    if others:
        lines += ["", *(line(name, [text]) for name, text in others.items())]
    return "\n".join(lines)


def text_table(scored: Scored) -> str:
    summary = scored.result.summary()
    title = f"{scored.file}: protocol {summary['protocol']}, task {summary['task']}, in percent"
    title += "".join(f" ({key})" for key in scored.marks())
    cells = {name: _number(value, 2) for name, value in scored.figures().items()}
    return "\n".join([title, _counts(summary), *scored.caveats.values(), grid(cells)])


def markdown_table(files: Sequence[Scored]) -> str:
    def plain(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&$~]", r"\\\g<0>", " ".join(text.split()))

    rows, caption = _for_paper(files)
    lines = [f"| {' | '.join(map(plain, row))} |" for row in rows]
    lines.insert(1, "|---|" + "--:|" * len(rows[0][1:]))
    return "\n".join([*lines, "", plain(caption)])


def latex_table(files: Sequence[Scored]) -> str:
    """It needs the package booktabs."""

    def plain(text: str) -> str:
        return re.sub(r"--|.", lambda sign: _LATEX.get(sign[0], sign[0]), " ".join(text.split()))

    rows, caption = _for_paper(files)
    head, *body = (f"    {' & '.join(map(plain, row))} \\\\" for row in rows)
    return "\n".join(
        [
            r"\begin{table}",
            r"  \centering",
            rf"  \caption{{{plain(caption)}}}",
            rf"  \begin{{tabular}}{{l{'r' * len(rows[0][1:])}}}",
            r"    \toprule",
            head,
            r"    \midrule",
            *body,
            r"    \bottomrule",
            r"  \end{tabular}",
            r"\end{table}",
        ]
    )


def _for_paper(files: Sequence[Scored]) -> tuple[list[list[str]], str]:
    """The headings and a row for each file, and the caption."""
    names = [name for name in files[0].figures() if not name.startswith(_SECONDARY)]
    rows, summary = [["Predictions", *names]], files[0].result.summary()
    caption = [f"Protocol {summary['protocol']}, task {summary['task']}, in percent."]
    caption.append(f"{_counts(summary)}.")
    for scored in files:
        figures = scored.figures()
        rows.append([scored.file, *(_number(figures[name], 1) for name in names)])
        caption += [f"{scored.file}: {sentence}" for sentence in scored.caveats.values()]
    return rows, " ".join(caption)


def _counts(summary: dict[str, Any]) -> str:
    counts = f"{summary['images']:,} images, {summary['relations']:,} relations"
    if "mean_recall_predicates" in summary:
        counts += f"; mR is over {summary['mean_recall_predicates']} predicates"
    return counts


def _number(value: float, decimals: int) -> str:
    return "n/a" if math.isnan(value) else f"{value:.{decimals}f}"
