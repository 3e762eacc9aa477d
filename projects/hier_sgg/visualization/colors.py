"""Relations take deep colours, by parent predicate. Objects take pale ones."""

import zlib
from collections import Counter
from collections.abc import Iterable

from hier_sgg.hierarchy import Hierarchy

INK = "#1d2433"
MUTED = "#667085"
PAPER = "#ffffff"
BACKDROP = "#39414f"  # In place of a photo, and around a narrow one.

# Each carries white text. The most common parents have one of their own, so that they differ
# and look the same under every hierarchy.
_COMMON = {
    "on": "#1f66e0",
    "near": "#7a3fe0",
    "has": "#0e8a3e",
    "in": "#d95b00",
    "interacting with": "#d6249f",
    "behind": "#d7263d",
    "above": "#008799",
    "under": "#8a5a2b",
    "in front of": "#23307a",
    "of": "#8c8000",
    "left of": "#5f7186",
    "right of": "#86184b",
    "wearing": "#14543f",
    "holding": "#c4666b",
    "looking at": "#a86ac0",
    "at": "#4f8a78",
}
PARENT_COLORS = tuple(_COMMON.values())
OBJECT_COLORS = (
    *("#ffe066", "#8ce9ff", "#ffb3c7", "#a5f29b", "#d5bfff", "#ffc48a", "#ffffff"),
    *("#8ff5d8", "#aac6ff", "#e4f77c", "#f9b4ff", "#e3d3b8", "#ff9f94", "#cbd5dc"),
)


def object_color(index: int, track: int | None = None) -> str:
    """An object's track decides, so that it has one colour in every frame."""
    return OBJECT_COLORS[(index if track is None else track - 1) % len(OBJECT_COLORS)]


class Palette:
    """The colour of each parent predicate, which never depends on the picture at hand.

    `parents`, and then the hierarchy's from the largest group down, get different colours for as
    long as there are any left. Any other parent's colour follows from its name alone.
    """

    def __init__(self, hierarchy: Hierarchy | None = None, parents: Iterable[str] = ()) -> None:
        groups = {} if hierarchy is None else hierarchy.groups
        largest_first = sorted(groups, key=lambda parent: -len(groups[parent]))
        self._colors: dict[str, str] = {}
        uses: Counter[str] = Counter()
        for names in (sorted(parents), largest_first):
            for parent in sorted(names, key=lambda name: name not in _COMMON):
                if parent not in self._colors:
                    color = min((self[parent], *PARENT_COLORS), key=uses.__getitem__)
                    self._colors[parent] = color
                    uses[color] += 1

    def __getitem__(self, parent: str) -> str:
        by_name = PARENT_COLORS[zlib.crc32(ascii(parent).encode()) % len(PARENT_COLORS)]
        return self._colors.get(parent) or _COMMON.get(parent, by_name)
