"""From any names to a model's classes."""

from collections.abc import Sequence

from hier_sgg.words import Aliases, match_names

_MAX_REMEMBERED = 100_000


class ClassMatcher:
    """Matches names with a model's C `classes`, and remembers them. Threads may share it."""

    def __init__(self, classes: tuple[str, ...], aliases: Aliases = ()) -> None:
        self.classes, self.aliases = classes, aliases
        self._rows: dict[str, int] = {}

    def rows(self, names: Sequence[str]) -> list[int]:
        """Each name's class, or C for one that the model does not know."""
        rows = self._rows  # Another thread may start a new table, but none removes from this one.
        if new := [name for name in names if name not in rows]:
            matches = match_names(new, self.classes, "objects", self.aliases)
            rows.update(zip(new, [i % (len(self.classes) + 1) for i in matches], strict=True))
        if len(rows) > _MAX_REMEMBERED:
            self._rows = {}
        return [rows[name] for name in names]
