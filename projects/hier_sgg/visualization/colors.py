"""Relations take deep colours, by parent predicate. Objects take pale ones."""

import zlib
from collections import Counter
from collections.abc import Iterable

from hier_sgg.hierarchy import Hierarchy

INK = "#1d2433"
MUTED = "#667085"
RULE = "#e4e7ec"
PAPER = "#ffffff"
BACKDROP = "#39414f"  # In place of a photo, and around a narrow one.

# Each carries white text. The most common parents have one of their own, so that they differ
# and look the same under every hierarchy.
_COMMON = {
    "on": "#1f66e0",
    "wear": "#d6249f",
    "have": "#0e8a3e",
    "in": "#d95b00",
    "next": "#7a3fe0",
    "behind": "#d7263d",
    "above": "#008799",
    "under": "#8a5a2b",
    "front": "#7a8000",
    "hold": "#23307a",
    "left": "#5f7186",
    "right": "#86184b",
    "near": "#a86ac0",
    "with": "#14543f",
    "of": "#b08300",
    "by": "#c4666b",
}
PARENT_COLORS = tuple(_COMMON.values())
_OBJECT_COLORS = (
    *("#ffe066", "#8ce9ff", "#ffb3c7", "#a5f29b", "#d5bfff", "#ffc48a", "#ffffff"),
    *("#8ff5d8", "#aac6ff", "#e4f77c", "#f9b4ff", "#e3d3b8", "#ff9f94", "#cbd5dc"),
)


def object_color(index: int) -> str:
    return _OBJECT_COLORS[index % len(_OBJECT_COLORS)]


class Palette:
    """The colour of each parent predicate, which never depends on the picture at hand.

    A colour follows from the parent's name, so two names may get the same. Reserved parents, such
    as the hierarchy's, are kept apart for as long as there are colours left.
    """

    def __init__(self, hierarchy: Hierarchy | None = None) -> None:
        self._reserved: dict[str, str] = {}
        groups = {} if hierarchy is None else hierarchy.groups
        self.reserve(sorted(groups, key=lambda parent: -len(groups[parent])))

    def reserve(self, parents: Iterable[str]) -> None:
        """Give each new parent a least used colour. Those reserved before keep theirs."""
        uses = Counter(self._reserved.values())
        for parent in sorted(parents, key=lambda parent: parent not in _COMMON):
            if parent not in self._reserved:
                choices = (self[parent], *reversed(PARENT_COLORS))
                self._reserved[parent] = color = min(choices, key=uses.__getitem__)
                uses[color] += 1

    def __getitem__(self, parent: str) -> str:
        by_name = PARENT_COLORS[zlib.crc32(ascii(parent).encode()) % len(PARENT_COLORS)]
        return self._reserved.get(parent) or _COMMON.get(parent, by_name)
