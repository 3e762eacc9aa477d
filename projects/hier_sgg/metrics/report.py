"""The evaluation report: one HTML page, with no scripts and no outside files."""

import math
from collections.abc import Iterable, Sequence
from html import escape
from itertools import groupby
from pathlib import Path

import numpy as np

from hier_sgg.files import StrPath, atomic_write

from .intervals import Bootstrap, Interval
from .misses import OUTCOMES, confusion_matrix, count_outcomes
from .result import Result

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
    path: StrPath,
    bootstrap: Bootstrap,
    files: Sequence[str],
    ground_truth: str,
    warnings: Sequence[Sequence[str]],
) -> None:
    """Write the page for one or two diagnosed results, each with its file's name and warnings."""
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
    for run, file, messages in zip(runs, files, warnings, strict=True):
        body.append(tag("p", tag("b", f"{run or 'Predictions'}: ", css=f"run{run}"), file))
        body += [tag("p", message, css="warning") for message in messages]
    divisor = summary.get("mean_recall_predicates")
    body += [
        tag("h2", "Figures"),
        _note(
            f"In percent, with 95% intervals from {bootstrap.rounds:,} bootstrap rounds."
            + (f" Mean recall is over {divisor} predicates." if divisor else "")
            + (" A difference in bold has an interval that excludes 0." if runs[0] else "")
        ),
        _figures(bootstrap),
        tag("h2", "Where misses come from"),
        _note(f"Every true relation, by what became of it in {main}. Shares are pooled."),
        _outcomes(results, runs, k),
        tag("h2", "Recall by predicate"),
        _note(f"{main} of each predicate; the line is its interval.{_cut(results[0], MAX_BARS)}"),
        _bars(bootstrap, runs, k),
    ]
    for run, result in zip(runs, results, strict=True):
        body += [
            tag("h2", f"Confusion matrix {run}"),
            _note(
                f"Relations whose pair is in the top {k}: the true predicate by row, the predicted "
                f"one by column. Shade is the share of the row.{_cut(result, MAX_CONFUSED)}"
            ),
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


def _figures(bootstrap: Bootstrap) -> Html:
    def cell(interval: Interval, signed: bool = False) -> Html:
        value, _, ends = interval.text(signed).partition(" ")
        clear = signed and (interval.low > 0 or interval.high < 0)
        return tag("td", value, " ", tag("small", ends), css="clear" if clear else "")

    first = bootstrap.figures()
    if len(bootstrap.results) == 2:
        second, difference = bootstrap.figures(1), bootstrap.difference()
        rows = {n: [cell(first[n]), cell(second[n]), cell(difference[n], True)] for n in first}
        return _table(["", "A", "B", "B − A"], rows.items())
    rows = {}
    for name, interval in first.items():
        rows.setdefault(name.partition("@")[0], []).append(cell(interval))
    return _table(["", *(f"@{k}" for k in bootstrap.results[0].protocol.top_k)], rows.items())


def _outcomes(results: Sequence[Result], runs: list[str], k: int) -> Html:
    counts = [count_outcomes(result, k) for result in results]
    bars = []
    for run, count in zip(runs, counts, strict=True):
        parts = [tag("i", css=name, style=f"flex:{n}", title=name) for name, n in count.items()]
        bars.append(tag("div", *([tag("b", run)] if run else []), *parts, css="stack"))
    rows = [
        (
            tag("span", tag("i", css=f"key {name}"), name, " ", tag("small", meaning)),
            [tag("td", f"{c[name]:,} ({c[name] / max(sum(c.values()), 1):.1%})") for c in counts],
        )
        for name, meaning in OUTCOMES.items()
    ]
    return tag("div", *bars, _table(["", *(run or "relations" for run in runs)], rows))


def _bars(bootstrap: Bootstrap, runs: list[str], k: int) -> Html:
    def bar(interval: Interval, run: str) -> list[Html]:
        if math.isnan(interval.value):
            return [tag("td", "n/a"), tag("td")]
        fill = tag("i", css=f"run{run}", style=f"width:{interval.value:.1f}%")
        whisker = tag("u", style=f"left:{interval.low:.1f}%;right:{100 - interval.high:.1f}%")
        drawn = tag("div", fill, whisker, css="bar", title=interval.text())
        return [tag("td", f"{interval.value:.1f}"), tag("td", drawn)]

    result = bootstrap.results[0]
    recalls = [bootstrap.recall_by_predicate(which, k) for which in range(len(runs))]
    rows: list[tuple[str, list[Html]]] = []
    for parent, members in _by_parent(result, MAX_BARS):
        if parent:
            rows.append((tag("span", parent, css="parent"), []))
        for p in members:
            cells = [c for each, run in zip(recalls, runs, strict=True) for c in bar(each[p], run)]
            count = tag("td", f"{result.relations[p]:,}")
            rows.append((result.truth.vocabulary.predicates[p], [count, *cells]))
    return _table(["", "relations", *(x for run in runs for x in (run or "recall", ""))], rows)


def _confusion(result: Result, k: int) -> Html:
    groups = [members for _, members in _by_parent(result, MAX_CONFUSED)]
    predicates = [p for members in groups for p in members]
    names = [result.truth.vocabulary.predicates[p] for p in predicates]
    edges = ["edge" if p == members[0] else "" for members in groups for p in members]
    columns = list(zip([*names, "(another)"], [*edges, "edge"], strict=True))
    rows = [tag("tr", tag("td"), *(tag("th", tag("span", name)) for name, _ in columns))]
    matrix = confusion_matrix(result, k, np.array(predicates, np.int64))
    for name, row_edge, counts in zip(names, edges, matrix, strict=True):
        cells = []
        for (said, edge), count in zip(columns, counts, strict=True):
            share = count / max(counts.sum(), 1)
            label = f"{name} → {said}: {count:,} ({share:.0%})"
            shading = {"style": f"--share:{share**0.5:.2f}", "title": label} if count else {}
            cells.append(tag("td", css=f"{edge} same" if said == name else edge, **shading))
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


def _table(headings: list[str], rows: Iterable[tuple[str, list[Html]]]) -> Html:
    head = tag("tr", *(tag("th", heading) for heading in headings), css="headings")
    lines = (tag("tr", tag("th", name), *cells) for name, cells in rows)
    return tag("div", tag("table", head, *lines), css="scroll")
