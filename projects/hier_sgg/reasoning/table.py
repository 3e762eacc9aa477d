"""A table of things and their yes/no attributes: read from a CSV file, or generated."""

import csv
import io
import logging
import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from itertools import zip_longest
from pathlib import Path

import numpy as np

from hier_sgg.errors import InputError, did_you_mean
from hier_sgg.files import StrPath

logger = logging.getLogger(__name__)

MAX_BYTES, MAX_ATTRIBUTES = 50 * 2**20, 500
_YES, _NO = ("yes", "y", "true", "t"), ("no", "n", "false", "f")
_CLASS_HEADINGS = ("class", "classtype", "classname", "category", "type", "label")
_MISSING = ("", "?", "-", "na", "n/a", "nan", "null")
_SUMMARY = re.compile(r"\b((grand |sub)?totals?|sum|average|mean|count)\b:?", re.IGNORECASE)

_Row = tuple[int, list[str]]  # The line number and the cells.


@dataclass(frozen=True)
class Table:
    """N rows and A attributes. Rows are told apart by position, so names may repeat."""

    names: list[str]
    attributes: list[str]
    values: np.ndarray
    """(N, A) bool."""
    classes: np.ndarray | None = None
    """(N,) indices into `class_names`, and -1 for a row without a class."""
    class_names: tuple[str, ...] = ()


def generate_table(rows: int = 100, attributes: int = 15, classes: int = 7, seed: int = 0) -> Table:
    """Each class has a random prototype, from which its rows differ in a tenth of the places."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(rows) % classes
    prototypes = rng.random((classes, attributes)) < 0.45
    return Table(
        names=[f"thing{i + 1}" for i in range(rows)],
        attributes=[f"trait{i + 1}" for i in range(attributes)],
        values=prototypes[labels] ^ (rng.random((rows, attributes)) < 0.1),
        classes=labels,
        class_names=tuple(f"kind{i + 1}" for i in range(classes)),
    )


def read_table(path: StrPath, class_column: str | None = None) -> Table:
    """Read a CSV file with a header. Columns of yes and no are the attributes.

    The class column is `class_column`, or one with a heading such as "class". Of the other columns,
    the first with text names the rows, and the rest, such as counts, are left out with a notice.
    """
    try:
        header, rows = _split_header(_read_rows(Path(path)))
        return _build(header, _without_summaries(rows), class_column)
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None


def _read_rows(path: Path) -> list[_Row]:
    """The rows that are not empty, split at the separator that the file has most of."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"the file is larger than {MAX_BYTES >> 20} MB")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text: save the table as CSV in UTF-8") from None
    reader = csv.reader(
        io.StringIO(text), delimiter=max("\t;|,", key=text.count), skipinitialspace=True
    )
    rows = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    return [(line, cells) for line, cells in rows if any(cells)]


def _split_header(rows: list[_Row]) -> tuple[list[str], list[_Row]]:
    """The header is the most varied row above the first that is plainly data."""
    first = next((i for i, (_, cells) in enumerate(rows) if _is_data(cells)), None)
    if first is None:
        raise InputError("no row has three yes/no cells (1/0, yes/no or true/false)")
    variety = [len(set(cells).difference(_MISSING)) for _, cells in rows[:first]]
    if max(variety, default=0) < 3:
        raise InputError(f"line {rows[first][0]} holds values, but no header names the columns")
    (_, header), *below = rows[variety.index(max(variety)) :]
    body = []
    for line, cells in below:
        if cells == header:  # Two files joined.
            continue
        if sum(map(bool, cells)) == 1 and _truth("".join(cells)) is None:
            logger.info("Skipped line %d, which holds only %r.", line, "".join(cells))
        elif any(cells[len(header) :]) or any(header[len(cells) :]):
            raise InputError(f"line {line} has {len(cells)} cells and the header {len(header)}")
        else:
            body.append((line, cells + [""] * (len(header) - len(cells))))
    return header, body


def _without_summaries(rows: list[_Row]) -> list[_Row]:
    """Leave out totals and averages, with a notice.

    A row with a word such as "total" in its label is one, unless it says yes or no wherever the
    other rows do, as a cereal of that name would. The last row is one if that word is its whole
    label, or if it counts the yeses above it, in whatever language.
    """

    def label(cells: list[str]) -> str:
        return next((cell for cell in cells if cell and _number(cell) is None), "")

    suspects = {line: cells for line, cells in rows if _SUMMARY.search(label(cells))}
    last_line, last = rows[-1]
    others = zip(*(cells for line, cells in rows[:-1] if line not in suspects), strict=True)
    truths = (list(map(_truth, column)) for column in others)
    yeses = {index: column.count(True) for index, column in enumerate(truths) if None not in column}
    summaries = {
        line for line, cells in suspects.items() if any(_truth(cells[i]) is None for i in yeses)
    }
    counts = max(yeses.values(), default=0) > 1 and all(_number(last[i]) == yeses[i] for i in yeses)
    if counts or _SUMMARY.fullmatch(label(last)):
        summaries.add(last_line)
    for line in sorted(summaries):
        logger.info("Skipped line %d, which sums up other rows.", line)
    return [row for row in rows if row[0] not in summaries]


def _build(header: list[str], rows: list[_Row], class_column: str | None) -> Table:
    lines = [line for line, _ in rows]
    class_index = _find_class_column(header, class_column)
    attributes: dict[str, list[bool]] = {}
    names: list[str] = []
    for index, heading in enumerate(header):
        heading = heading or f"column {index + 1}"
        cells = [row[index] for _, row in rows]
        if index == class_index or not any(cells):
            continue
        if (values := _yes_or_no(heading, cells, lines)) is not None:
            if heading in attributes:
                raise InputError(f"two columns are called {heading!r}")
            attributes[heading] = values
        elif not names and None in map(_number, filter(None, cells)):
            names = cells
        else:
            logger.info("Left out the column %r, which is not yes/no.", heading)
    if not 3 <= len(attributes) <= MAX_ATTRIBUTES:
        raise InputError(f"{len(attributes)} columns are yes/no: 3 to {MAX_ATTRIBUTES} must be")
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        logger.info("Kept every row of a repeated name, such as %r.", repeated[0])
    classes = (None, ()) if class_index is None else _classes([row[class_index] for _, row in rows])
    return Table(
        [name or f"line {line}" for line, name in zip_longest(lines, names)],
        list(attributes),
        np.array(list(attributes.values())).T.copy(),
        *classes,
    )


def _find_class_column(header: list[str], class_column: str | None) -> int | None:
    def plain(heading: str) -> str:
        return "".join(filter(str.isalnum, heading.casefold()))

    headings = [plain(heading) for heading in header]
    for heading in _CLASS_HEADINGS if class_column is None else [plain(class_column)]:
        if heading in headings:
            return headings.index(heading)
    if class_column is not None:
        raise InputError(
            f"no column is called {class_column!r}.{did_you_mean(class_column, header)}"
        )
    return None


def _yes_or_no(heading: str, cells: list[str], lines: list[int]) -> list[bool] | None:
    """None for a column of another kind. Gaps and slips in a yes/no column are errors."""
    odd = [(line, c) for line, c in zip(lines, cells, strict=True) if _truth(c) is None]
    if not odd:
        return [bool(_truth(cell)) for cell in cells]
    others = [cell for _, cell in odd if cell.lower() not in _MISSING]
    good = len(cells) - len(odd)
    # A count may well be mostly 0 or 1, so it takes fewer numbers than words to make another kind.
    if len(others) > good * (1 if None in map(_number, others) else 0.05) or not good:
        return None
    line, cell = odd[0]
    raise InputError(
        f"line {line}: {heading!r} is {repr(cell) if cell else 'empty'}, where other rows say yes "
        "or no. Write 1 or 0, or delete the row or the column"
    )


def _is_data(cells: list[str]) -> bool:
    """Of three yes/no cells two are alike, which headings such as "f", "n" and "t" are not."""
    values = [cell.lower() for cell in cells if _truth(cell) is not None]
    return len(values) >= 3 and len(set(values)) < len(values)


@lru_cache(1024)
def _truth(cell: str) -> bool | None:
    if cell.lower() in _YES + _NO:
        return cell.lower() in _YES
    return bool(number) if (number := _number(cell)) in (0, 1) else None


def _number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return None


def _classes(cells: list[str]) -> tuple[np.ndarray | None, tuple[str, ...]]:
    """Classes in order of appearance, whatever their letter case."""
    spellings: dict[str, str] = {}
    for cell in cells:
        if cell.lower() not in _MISSING:
            spellings.setdefault(cell.casefold(), cell)
    index = {key: i for i, key in enumerate(spellings)}
    classes = np.array([index.get(cell.casefold(), -1) for cell in cells])
    return classes if index else None, tuple(spellings.values())
