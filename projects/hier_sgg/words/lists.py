"""Lists of words and of aliases, as users type and save them."""

import csv
import json
import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain, compress, repeat
from pathlib import Path
from typing import Any

import msgspec

from hier_sgg.errors import InputError, did_you_mean
from hier_sgg.files import StrPath

from .matching import Kind
from .spelling import plain_name

Words = StrPath | Iterable[str]

WORD_LISTS = ("vrd", "vg150", "psg")
MAX_WORDS = 50_000
MAX_WORD_LENGTH = 200

_TEXT = r"[^,;\t|，、\n]"  # Anything but a separator
_CELL = re.compile(rf""" *(?:(["'])(.*?)\1 *(?!{_TEXT})|({_TEXT}+))""")  # Quoted or bare
_FILE_NAME = re.compile(r"\.(txt|lst|list|names|csv|tsv|json|ya?ml)$", re.IGNORECASE)
# Column titles. Only those that are no object's name show that a row is a header.
_HEADER = re.compile(r"alias|synonym|^(remarks?|comments?)$", re.IGNORECASE)
_ASIDE = re.compile(r"\b(remark|comment|note|description|source|count|id)s?\b", re.IGNORECASE)


def read_words(words: Words, kind: Kind) -> tuple[str, ...]:
    """The user's names for objects or predicates, in their order and letter for letter.

    Args:
        words: a comma-separated list, a text file with one a line, one of `WORD_LISTS`, a JSON
            file with a list or a vocabulary, or the names themselves.
    """
    if isinstance(words, str) and words.lower() in WORD_LISTS:
        words = Path(__file__).with_name("shipped") / f"{words.lower()}.json"
    if not isinstance(words, str | os.PathLike):
        return _checked(list(words), f"the list of {kind}")
    path = Path(os.path.expanduser(words))
    if os.path.exists(path) and not path.is_dir():  # A pipe counts too.
        return _checked(_listed_in(path, kind), str(words))
    typed = _cells(str(words))
    is_path = len(typed) == 1 and "," not in str(words) and re.search(r"[/\\]", typed[0])
    if is_path or not isinstance(words, str) or any(map(_FILE_NAME.search, typed)):
        neighbours = os.listdir(path.parent) if os.path.isdir(path.parent) else ()
        raise InputError(f"{words} is not a file of {kind}.{did_you_mean(path.name, neighbours)}")
    return _checked(typed, f"the list of {kind}")


def _listed_in(path: Path, kind: Kind) -> list[str]:
    if path.suffix.lower() == ".json":
        listed = _read_json(path, list[str] | dict[str, Any], "a list of names or a vocabulary")
        if isinstance(listed, dict) and not isinstance(listed := listed.get(kind), list):
            raise InputError(f'{path} has no list under "{kind}"')
        return listed
    if path.suffix.lower() in (".yaml", ".yml"):
        raise InputError(f"{path} is YAML: list the {kind} in a text file, one a line")
    return [name for _, name in names_by_line(path)]


def _checked(words: list[str], source: str) -> tuple[str, ...]:
    if not words:
        raise InputError(f"{source} has no words")
    if len(words) > MAX_WORDS:
        raise InputError(f"{source} has {len(words):,} words, and the limit is {MAX_WORDS:,}")
    earlier: dict[str, str] = {}
    for word in words:
        if not isinstance(word, str) or not plain_name(word):
            raise InputError(f"{source} holds {word!r}, which is not a word")
        if len(word) > MAX_WORD_LENGTH:
            raise InputError(f"{source}: {word[:40]!r}… has over {MAX_WORD_LENGTH} characters")
        if (first := earlier.get(plain_name(word))) is not None:
            again = "" if first == word else f", the second time as {word!r}"
            raise InputError(f"{source} has {first!r} twice{again}")
        earlier[plain_name(word)] = word
    return tuple(map(str, words))


def read_aliases(path: StrPath) -> list[list[str]]:
    """Groups of names that mean the same, for `match_names`.

    A text file has a group on each line, with commas between its names, as Visual Genome's alias
    files do. A JSON file has a list of groups, or gives each name an alias or a list of them.
    """
    if Path(path).suffix.lower() == ".json":
        shape = list[list[str]] | dict[str, str | list[str]]
        groups = _read_json(path, shape, '{"name": ["alias", …], …} or a list of lists of names')
        if isinstance(groups, dict):  # A name may be there twice.
            pairs = json.loads(read_text(path), object_pairs_hook=list)
            groups = [[k, *([v] if isinstance(v, str) else v)] for k, v in pairs]
    else:
        groups = list(_alias_rows(path))
    if not (groups := [group for group in groups if len(group) > 1]):
        raise InputError(f"{path} has no aliases: expected lines such as 'couch,sofa'")
    return groups


def _alias_rows(path: StrPath) -> Iterator[list[str]]:
    """Under a header, such as `Name,Alias,Remarks`, only the columns that hold names count."""
    rows = [(number, cells) for number, cells in _rows(path) if len(cells) > 1]
    if not rows or not any(map(_HEADER.search, rows[0][1])):
        yield from (cells for _, cells in rows)
        return
    lines = read_text(path).split("\n")[rows[0][0] - 1 :]
    separator = max(",;\t|", key=lines[0].count)
    titles, *table = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    has_names = [not _ASIDE.search(title) for title in titles]
    for row in table:  # It may have more aliases than the header has titles.
        cells = _cells("\n".join(compress(row, chain(has_names, repeat(has_names[-1])))))
        if cells and not cells[0].startswith("#"):
            yield cells


def names_by_line(path: StrPath) -> Iterator[tuple[int, str]]:
    """Each line's number and name, from a text file with one name a line, or all on one line."""
    rows = list(_rows(path))
    for number, cells in rows:
        if len(cells) > 1 and len(rows) > 1:
            raise InputError(
                f"{path}, line {number}: expected one name a line, "
                f"but {cells[0][:40]!r} is followed by {cells[1][:40]!r}"
            )
        yield from ((number, cell) for cell in cells)


def read_text(path: StrPath) -> str:
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text: {error}") from None
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text: it holds a zero byte, as UTF-16 does")
    return text


def _rows(path: StrPath) -> Iterator[tuple[int, list[str]]]:
    """The numbers and cells of the lines that are neither empty nor a `#` comment."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if (cells := _cells(line)) and not cells[0].startswith("#"):
            yield number, cells


def _cells(text: str) -> list[str]:
    """The names between separators and line ends, without white space or quotes around them."""
    cells = ((quoted or bare).strip() for _, quoted, bare in _CELL.findall(text))
    return list(filter(None, cells))


def _read_json(path: StrPath, shape: Any, expected: str) -> Any:
    try:
        return msgspec.json.decode(read_text(path), type=shape)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is not {expected}: {error}") from None
