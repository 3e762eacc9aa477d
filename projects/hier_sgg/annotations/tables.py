"""Rows of text, as programs write them and as spreadsheets save them again."""

import csv
import re
from collections.abc import Iterator, Sequence

from hier_sgg.errors import InputError

from .source import Source

Row = tuple[int, list[str]]  # The line's number, and its cells.


def rows(source: Source) -> Iterator[Row]:
    """The rows that are not empty or comments. Tabs, semicolons, commas or spaces divide cells."""
    for number, line in enumerate(source.lines(), 1):
        if (cells := split(line)) and not cells[0].startswith("#"):
            yield number, cells


def split(line: str) -> list[str]:
    """A line's cells, without the empty ones at its end."""
    line = line.strip(" \r\n")
    separator = next((mark for mark in "\t;|," if mark in line), None)
    if separator and '"' in line:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(separator)
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def numbers(source: Source, line: int, cells: Sequence[str]) -> list[float]:
    """A comma that is left in a cell is a decimal one, since it did not divide the cells."""
    try:
        return [float(cell.replace(",", ".")) for cell in cells]
    except ValueError:
        text = next(cell for cell in cells if not is_number(cell))
        raise InputError(f"{source.path}, line {line}: {text!r} is not a number") from None


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", cell))


def whole(source: Source, line: int, value: float, what: str) -> int:
    if not value.is_integer():
        raise InputError(f"{source.path}, line {line}: the {what} {value:g} is not a whole number")
    return int(value)
