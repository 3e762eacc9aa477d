"""The evaluation report: one HTML page, with no scripts and no outside files."""

import math
from collections.abc import Iterable, Sequence
from html import escape
from itertools import chain, groupby
from pathlib import Path

import numpy as np

from hier_sgg.files import StrPath, atomic_write

from .intervals import Bootstrap, Interval
from .misses import OUTCOMES, confusion_matrix, count_outcomes
from .result import Result
from .tables import Scored, by_length

# An open vocabulary has thousands of predicates. The page shows the most frequent.
MAX_BARS, MAX_CONFUSED = 300, 50


class Html(str):
    """Markup. `tag` escapes all other text."""


def tag(name: str, *children: object, css: str = "", **attributes: str) -> Html:
    attributes = {"class": css, **attributes}
    opening = "".join(f' {key}="{escape(value)}"' for key, value in attributes.items() if value)
    content = "".join(c if isinstance(c, Html) else escape(str(c)) for c in children)
    return Html(f"<{name}{opening}>{content}</{name}>")


def write_report(
    path: StrPath, bootstrap: Bootstrap, files: Sequence[Scored], ground_truth: str
) -> None:
    """Write the page for one or two files, whose results are diagnosed and the bootstrap's."""
    results = bootstrap.results
    protocol, task, summary = results[0].protocol, results[0].task, results[0].summary()
    k = 50 if 50 in protocol.top_k else max(protocol.top_k)
    main = f"{results[0].main.name}@{k}"
    runs = ["A", "B"] if len(results) == 2 else [""]
    title = f"Protocol {protocol.title}, task {task}"

    body = [
        tag("h1", title),
        _note(f"{ground_truth}: {summary['images']:,} images, {summary['relations']:,} relations."),
    ]
    for run, file in zip(runs, files, strict=True):
        body.append(tag("p", tag("b", f"{run or 'Predictions'}: ", css=f"run{run}"), file.file))
        body += [
            tag("p", message, css="warning") for message in (*file.caveats.values(), *file.warnings)
        ]
    marks = {
        run: [tag("mark", f"{run} {key}".strip()) for key in file.marks()]
        for run, file in zip(runs, files, strict=True)
    }

    def heading(text: str) -> Html:
        return tag("h2", text, *chain(*marks.values()))

    averaged = "all its relations" if results[0].main.pooled else "the images that have it"
    divisor = summary.get("mean_recall_predicates")
    body += [
        heading("Figures"),
        _note(
            f"In percent, with 95% intervals from {bootstrap.rounds:,} bootstrap rounds."
            + (f" Mean recall is over {divisor} predicates." if divisor else "")
            + (" A difference in bold has an interval that excludes 0." if runs[0] else "")
        ),
        *_figures(bootstrap, files),
        heading("Where misses come from"),
        _note(
            f"Every true relation, by what became of it in {main}. Shares are pooled."
            + " Masks take the place of boxes." * (protocol.instances == "masks")
        ),
        _outcomes(results, runs, k),
        heading("Recall by predicate"),
        _note(
            f"{main} of each predicate, as a mean over {averaged}. A full bar is 100%, and the "
            f"line is the interval.{_cut(results[0], MAX_BARS)}"
        ),
        _bars(bootstrap, runs, k),
    ]
    for run, result in zip(runs, results, strict=True):
        body += [
            tag("h2", f"Confusion matrix {run}", *marks[run]),
            _note(
                f"Relations whose pair is in the top {k}: the true predicate by row, the predicted "
                f"one by column. A number counts relations.{_cut(result, MAX_CONFUSED)}"
            ),
            _shade_key(),
            _confusion(result, k),
        ]
    rules = ", ".join(f"{rule}={value}" for rule, value in protocol.rules.items())
    body += [tag("h2", "Rules"), _note(rules)]

    style = Html(Path(__file__).with_name("report.css").read_text(encoding="utf-8"))
    meta = Html('<meta charset="utf-8"><meta name="viewport" content="width=device-width">')
    head = tag("head", meta, tag("title", title), tag("style", style))
    page = f"<!doctype html>\n{tag('html', head, tag('body', *body), lang='en')}\n"
    with atomic_write(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")


def _figures(bootstrap: Bootstrap, files: Sequence[Scored]) -> list[Html]:
    def cell(interval: Interval, signed: bool = False) -> Html:
        value, _, ends = interval.text(signed).partition(" ")
        clear = signed and (interval.low > 0 or interval.high < 0)
        return tag("td", value, " ", tag("small", ends), css="clear" if clear else "")

    first, boxes = bootstrap.figures(), [file.box_figures() for file in files]
    box_rows = {name: [tag("td", f"{own[name]:.2f}") for own in boxes] for name in boxes[0]}
    if len(files) == 2:
        second, difference = bootstrap.figures(1), bootstrap.difference()
        rows = {n: [cell(first[n]), cell(second[n]), cell(difference[n], True)] for n in first}
        for name, cells in box_rows.items():
            rows[name] = [*cells, tag("td", f"{boxes[1][name] - boxes[0][name]:+z.2f}")]
        tables = [_table(["", "A", "B", "B − A"], rows.items(), "figures")]
    else:
        headings, rows, others = by_length({name: cell(x) for name, x in first.items()})
        tables = [_table(["", *headings], rows.items(), "figures")]
        if single := {name: [own] for name, own in others.items()} | box_rows:
            tables.append(_table(["", "percent"], single.items(), "figures"))
    if not box_rows and files[0].result.task == "sgdet":
        tables.append(_note("--box-ap adds COCO's AP of the objects."))
    return tables


def _outcomes(results: Sequence[Result], runs: list[str], k: int) -> Html:
    counts = [count_outcomes(result, k) for result in results]
    bars = []
    for run, count in zip(runs, counts, strict=True):
        parts = [tag("i", css=name, style=f"flex:{n}", title=name) for name, n in count.items()]
        bars.append(tag("div", *([tag("b", run)] if run else []), *parts, css="stack"))

    def cell(count: dict[str, int], name: str) -> Html:
        share = count.get(name, 0) / max(sum(count.values()), 1)
        return tag("td", f"{count.get(name, 0):,} ", tag("small", f"({share:.1%})"))

    rows = [
        (
            tag("span", tag("i", css=f"key {name}"), name, " ", tag("small", meaning)),
            [cell(count, name) for count in counts],
        )
        for name, meaning in OUTCOMES.items()
        if any(name in count for count in counts)
    ]
    headings = ["", *(run or "relations" for run in runs)]
    return tag("div", *bars, _table(headings, rows, "outcomes"))


def _bars(bootstrap: Bootstrap, runs: list[str], k: int) -> Html:
    def bar(interval: Interval, run: str) -> Html:
        number = "n/a" if math.isnan(interval.value) else f"{interval.value:.1f}"
        value, low, high = np.nan_to_num(interval)
        fill = tag("i", css=f"run{run}", style=f"width:{value:.1f}%")
        whisker = tag("u", style=f"left:{low:.1f}%;right:{100 - high:.1f}%")
        drawn = tag("div", fill, whisker, css="bar", title=interval.text())
        return tag("div", tag("b", run, css=f"run{run}"), tag("span", number), drawn, css="recall")

    result = bootstrap.results[0]
    recalls = [bootstrap.recall_by_predicate(which, k) for which in range(len(runs))]
    rows: list[tuple[str, list[Html]]] = []
    for parent, members in _by_parent(result, MAX_BARS):
        if parent:
            rows.append((tag("span", parent, css="parent"), []))
        for p in members:
            bars = [bar(each[p], run) for each, run in zip(recalls, runs, strict=True)]
            cells = [tag("td", f"{result.relations[p]:,}"), tag("td", *bars)]
            rows.append((result.truth.vocabulary.predicates[p], cells))
    return _table(["", "relations", "recall"], rows, "bars")


def _shade(share: float) -> str:
    """The root lets small shares show."""
    return f"--shade:{0.8 * share**0.5:.2f}"


def _shade_key() -> Html:
    def scale(name: str, css: str) -> Html:
        steps = (tag("i", f"{x:.0%}", css=css, style=_shade(x)) for x in (0.05, 0.25, 0.5, 1))
        return tag("span", name, *steps)

    scales = scale("right", "same"), scale("wrong", "")
    return tag("p", tag("span", "Share of the row:"), *scales, css="shades")


def _confusion(result: Result, k: int) -> Html:
    groups = [members for _, members in _by_parent(result, MAX_CONFUSED)]
    predicates = [p for members in groups for p in members]
    names = [result.truth.vocabulary.predicates[p] for p in predicates]
    edges = ["edge" if p == members[0] else "" for members in groups for p in members]
    columns = list(zip([*names, "(another)"], [*edges, "edge"], strict=True))
    rows = [tag("tr", tag("th"), *(tag("th", tag("span", name)) for name, _ in columns))]
    matrix = confusion_matrix(result, k, np.array(predicates, np.int64))
    for name, row_edge, counts in zip(names, edges, matrix, strict=True):
        cells = []
        for (said, edge), count in zip(columns, counts, strict=True):
            share = count / max(counts.sum(), 1)
            label = f"{name} → {said}: {count:,} ({share:.0%})"
            shading = {"style": _shade(share), "title": label} if count else {}
            css = f"{edge} same" if said == name else edge
            cells.append(tag("td", f"{count:,}" if count else "", css=css, **shading))
        rows.append(tag("tr", tag("th", name), *cells, css=row_edge))
    return tag("div", tag("table", *rows, css="matrix"), css="scroll")


def _by_parent(result: Result, limit: int) -> list[tuple[str, list[int]]]:
    """The most frequent predicates that have relations, under their parents, or under ""."""
    truth = result.truth
    chosen = [
        p for p in np.argsort(-result.relations, kind="stable")[:limit] if result.relations[p]
    ]
    if not truth.parents:
        return [("", chosen)]
    sizes = np.bincount(truth.parent_index, result.relations)
    chosen.sort(key=lambda p: (-sizes[truth.parent_index[p]], truth.parent_index[p]))
    return [(truth.parents[g], list(ps)) for g, ps in groupby(chosen, truth.parent_index.item)]


def _cut(result: Result, limit: int) -> str:
    present = np.count_nonzero(result.relations)
    return f" The {limit} most frequent of {present:,} predicates are shown." * bool(
        present > limit
    )


def _note(text: str) -> Html:
    return tag("p", text, css="note")


def _table(headings: list[str], rows: Iterable[tuple[str, list[Html]]], css: str) -> Html:
    head = tag("tr", *(tag("th", heading) for heading in headings), css="headings")
    lines = (tag("tr", tag("th", name), *cells) for name, cells in rows)
    return tag("div", tag("table", head, *lines, css=css), css="scroll")
