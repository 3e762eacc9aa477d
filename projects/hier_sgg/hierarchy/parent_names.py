"""Names for the parents of groups of predicates."""

from collections import Counter
from collections.abc import Collection, Mapping

from hier_sgg.words import plain_name

from .lexicon import Sense


def name_groups(
    groups: list[list[str]], english: Mapping[str, Sense], taken: Collection[str] = ()
) -> dict[str, list[str]]:
    """Give each group a distinct name that is not `taken`. The largest group comes first.

    A group is named for what its members mean, as far as `english` has their senses, and else
    after the member that most others contain: "neben" for "bei", "neben" and "sitzt neben".
    A second group of one meaning has both, as in "on (riding)".
    """
    named: dict[str, list[str]] = {}
    for members in sorted(groups, key=lambda names: (-len(names), min(map(plain_name, names)))):
        senses = sorted(english[name] for name in members if name in english)
        meaning = _meaning(senses) if len(members) > 1 else ""
        typical = _most_typical(list(map(plain_name, members)))
        own = f"{meaning} ({typical})" if meaning and meaning != typical else typical
        choices = (meaning, own, f"{own} ({len(taken) + len(named) + 1})")
        named[next(name for name in choices if name and name not in (*taken, *named))] = members
    return named


def _most_typical(names: list[str]) -> str:
    uses = Counter(word for name in names for word in name.split())
    return min(names, key=lambda name: (-uses[name], len(name), name))


def _meaning(senses: list[Sense]) -> str:
    """The most common kinds, as in "on / above", or the senses if those are few."""
    if len(set(senses)) <= 3 and all(sense.name != sense.kind for sense in senses):
        return " / ".join(sense.name for sense, _ in Counter(senses).most_common())
    has_near = any(sense.kind == "near" for sense in senses)  # It covers every side.
    kinds = Counter("near" if has_near and s.family == "beside" else s.kind for s in senses)
    return " / ".join(kind for kind, _ in kinds.most_common(3))
