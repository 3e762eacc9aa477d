"""The list of names beside a file that only numbers its classes."""

from typing import Any

from hier_sgg.errors import InputError

from ..problems import Kind, Problem
from ..records import numbered
from ..source import Source

NAME_FILES = ("data.yaml", "data.yml", "dataset.yaml", "classes.txt", "labels.txt", "obj.names")


def class_names(source: Source, *folders: str) -> dict[int, str] | None:
    """Names by number from 0, from the first of these folders that has a list, if any has."""
    file = source.beside(*(f"{folder}/{name}" for folder in folders for name in NAME_FILES))
    if file is None:
        return None
    if file.path.suffix in (".yaml", ".yml"):
        return _from_yaml(file)
    lines = [line.strip() for line in "".join(file.lines()).strip().splitlines()]
    if not lines:
        raise InputError(f"{file.path} is empty; it should name the classes, one a line")
    if "" in lines:
        raise InputError(
            f"{file.path}, line {lines.index('') + 1} is empty, "
            "so it is unclear which numbers the names after it have"
        )
    return numbered(lines)


def names_assumed(source: Source, assumption: str) -> Problem:
    cause = f"there is no classes.txt or data.yaml, so {assumption}"
    return Problem(Kind.NO_NAMES, source.path.name, cause)


def _from_yaml(file: Source) -> dict[int, str]:
    import yaml

    try:  # This loader leaves every value a text, so that a class may be called `no` or `on`.
        content: Any = yaml.load("".join(file.lines()), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{file.path}: {' '.join(str(error).split())}") from None
    names = content.get("names") if isinstance(content, dict) else None
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    if not isinstance(names, dict) or not all(
        key.isdecimal() and isinstance(name, str) for key, name in names.items()
    ):
        raise InputError(f"{file.path}: expected `names`, a list or a map from number to name")
    return dict(sorted((int(key), name) for key, name in names.items()))
