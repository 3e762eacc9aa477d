"""The settings in a YAML file and its bases, as text. Nothing in the file is run.

YAML's own guesses, such as that `on` is True and `1e-3` a word, are not made: each setting's
default says what its text means.
"""

import os
from collections.abc import Iterator
from itertools import count
from typing import Any

import yaml
from detectron2.utils.file_io import PathManager

from hier_sgg.errors import InputError

MAX_VALUES = 1_000_000  # In a file, with its aliases written out.
_STANDARD = "tag:yaml.org,2002:"
_PLAIN_TAGS = {
    _STANDARD + tag
    for tag in ("map", "seq", "python/tuple", "str", "int", "float", "bool", "null", "timestamp")
}


class Unquoted(str):
    """Text that may stand for a number."""


def read_with_bases(path: str, below: tuple[str, ...] = ()) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each file's name and its settings under dotted keys, a `_BASE_` before the file itself."""
    local = os.path.realpath(PathManager.get_local_path(path))
    if local in below:
        raise InputError(f"{path} is its own _BASE_")
    with open(local, "rb") as file:
        settings = _settings(file.read(), path)
    bases = settings.pop("_BASE_", None) or []
    for name in map(str, bases if isinstance(bases, list) else [bases]):
        base = (
            name if "://" in name else os.path.join(os.path.dirname(path), os.path.expanduser(name))
        )
        if "://" not in base and not os.path.isfile(base):
            raise InputError(f"{path}: its _BASE_ {name} is not there, as {base}")
        yield from read_with_bases(base, (*below, local))
    yield path, settings


def _settings(text: bytes, path: str) -> dict[str, Any]:
    try:
        root = yaml.compose(text, yaml.SafeLoader)
        if root is None or root.tag == f"{_STANDARD}null":
            return {}
        if not isinstance(root, yaml.MappingNode):
            raise InputError(f"{path} is not a config: it must have lines of KEY: VALUE")
        return _Walk(path).section(root)
    except yaml.MarkedYAMLError as error:
        mark, cause = error.problem_mark, ", ".join(filter(None, (error.context, error.problem)))
        assert mark is not None
        line = "".join((mark.buffer or "").splitlines()[mark.line :][:1]).rstrip("\0")[:80]
        raise InputError(
            f"{path}, line {mark.line + 1} is not valid YAML: {cause}: {line!r}"
        ) from None
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not text in UTF-8: {str(error).splitlines()[0]}") from None
    except RecursionError:
        raise InputError(f"{path} has a value that contains itself") from None


class _Walk:
    def __init__(self, path: str) -> None:
        self.path, self._values = path, count()

    def section(self, node: yaml.Node) -> dict[str, Any]:
        """A section that comes twice is joined. A setting that comes twice must agree."""
        self._check(node)
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            if key.tag == f"{_STANDARD}merge":  # "<<: *anchor"
                for other in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    inherited = self.section(self._mapping(other)) | inherited
                continue
            name = str(self._value(key))
            if isinstance(value, yaml.MappingNode):
                settings = {f"{name}.{inner}": x for inner, x in self.section(value).items()}
            else:
                settings = {name: self._value(value)}
            for dotted, setting in settings.items():
                if own.setdefault(dotted, setting) != setting:
                    raise self._error(key, f"{dotted} is set twice, to {own[dotted]} and {setting}")
        return inherited | own

    def _mapping(self, node: yaml.Node) -> yaml.Node:
        if not isinstance(node, yaml.MappingNode):
            raise self._error(node, "<< needs a section")
        return node

    def _value(self, node: yaml.Node) -> Any:
        self._check(node)
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item) for item in node.value]
        if not isinstance(node, yaml.ScalarNode):
            raise self._error(node, "a list cannot hold KEY: VALUE")
        if node.tag == f"{_STANDARD}null":
            return None
        return node.value if node.style else Unquoted(node.value)

    def _check(self, node: yaml.Node) -> None:
        if node.tag not in _PLAIN_TAGS:
            tag, line = node.tag.replace(_STANDARD, "!!"), node.start_mark.line + 1
            raise InputError(
                f"{self.path} is not a YAML config of plain values: line {line} has {tag}, "
                "which could run code. Write the value out"
            )
        if next(self._values) > MAX_VALUES:
            raise self._error(node, f"the file has over {MAX_VALUES:,} values")

    def _error(self, node: yaml.Node, cause: str) -> InputError:
        return InputError(f"{self.path}, line {node.start_mark.line + 1}: {cause}")
