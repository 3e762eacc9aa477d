"""The one rule for telling which known name another name means."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from .spelling import object_key, plain_name, predicate_key
from .synonyms import SYNONYMS

Kind = Literal["objects", "predicates"]
Aliases = Sequence[Sequence[str]]  # Groups of names that mean the same.

_KEYS: dict[Kind, Callable[[str], str]] = {"objects": object_key, "predicates": predicate_key}


def match_names(
    names: Iterable[str],
    known: Sequence[str],
    kind: Kind = "objects",
    aliases: Aliases = (),
    *,
    synonyms: bool = True,
) -> list[int]:
    """For each name, the index of the `known` name that it means, or -1.

    The first of these that holds decides: the same name, the same but for case and underscores,
    the same but for grammar ("wears" and "wearing"), an alias, and a built-in synonym.

    Args:
        aliases: earlier groups win, and earlier names within a group. Groups do not chain: two
            names are aliases only if one group has both.
        synonyms: whether the built-in ones count, such as "motorbike" for "motorcycle".
    """
    key = _KEYS[kind]
    find_known = _finder(known, key)
    members, meanings = [], []  # The groups' names, and the known name that each stands for.
    for group in [*aliases, *(SYNONYMS[kind] if synonyms else ())]:
        if indices := [index for index in map(find_known, group) if index >= 0]:
            members += group
            meanings += [indices[0]] * len(group)
    by_alias = _first_indices(map(key, members))

    def match(name: str) -> int:
        index = find_known(name)
        return meanings[by_alias[key(name)]] if index < 0 and key(name) in by_alias else index

    return [match(name) for name in names]


def _finder(known: Sequence[str], key: Callable[[str], str]) -> Callable[[str], int]:
    """A function from a name to the index of its closest spelling in `known`, or -1."""
    tables = [(form, _first_indices(map(form, known))) for form in (str, plain_name, key)]

    def find(name: str) -> int:
        indices = (table.get(form(name), -1) for form, table in tables)
        return next((index for index in indices if index >= 0), -1)

    return find


def _first_indices(keys: Iterable[str]) -> dict[str, int]:
    """An empty key, which is all that is left of "is a", matches nothing."""
    return {key: index for index, key in reversed(list(enumerate(keys))) if key}
