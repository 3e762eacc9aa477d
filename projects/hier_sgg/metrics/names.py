"""Which of the ground truth's names another name counts as."""

import unicodedata
from collections.abc import Sequence

from hier_sgg.structures import Vocabulary
from hier_sgg.words import Aliases, Kind, match_names, object_key, predicate_key


class TrueNames:
    """Without aliases, a name counts only as itself, however its accents are stored. With them,
    it counts as `match_names` says.

    Attributes:
        vocabulary: the ground truth's. Its names that count as each other are merged, so that a
            prediction hits both.
    """

    def __init__(self, vocabulary: Vocabulary, aliases: Aliases | None) -> None:
        self._aliases = aliases
        self._merged = {
            "objects": self._merge(vocabulary.objects, "objects"),
            "predicates": self._merge(vocabulary.predicates, "predicates"),
        }
        objects, predicates = (tuple(dict.fromkeys(x.values())) for x in self._merged.values())
        self.vocabulary = vocabulary if aliases is None else Vocabulary(objects, predicates)

    def rename(self, names: Sequence[str], kind: Kind) -> Sequence[str]:
        """Each name as `vocabulary` has it, or else unchanged."""
        merged = self._merged[kind]
        if self._aliases is None:
            own = {_composed(name): name for name in merged if not name.isascii()}
            return [x if x in merged else own.get(_composed(x), x) for x in names] if own else names
        known = list(merged)
        indices = match_names(names, known, kind, self._aliases, synonyms=False)
        return [
            merged[known[i]] if i >= 0 else name for name, i in zip(names, indices, strict=True)
        ]

    def _merge(self, names: Sequence[str], kind: Kind) -> dict[str, str]:
        """The name that each is merged into. Of two groups that have a name, the first takes it."""
        if self._aliases is None:
            return dict(zip(names, names, strict=True))
        key = object_key if kind == "objects" else predicate_key
        keys = {name: key(name) or name for name in names}
        spelling = {own: name for name, own in reversed(keys.items())}
        taken: dict[str, str] = {}
        for group in self._aliases:
            members = [own for own in map(key, group) if own in spelling]
            for own in members:
                taken.setdefault(own, taken.get(members[0], members[0]))
        return {name: spelling[taken.get(own, own)] for name, own in keys.items()}


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)
