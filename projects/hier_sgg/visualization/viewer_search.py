"""What a page must know beyond its own images: names' spellings, and the other pages' content."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from hier_sgg.words.spelling import spellings

# The subject's class, the predicate (None if it stepped back), its parent, the object's class.
Names = tuple[str, str | None, str, str]
LEVELS = ("fine", "parent")


def names_in(panel: dict[str, Any]) -> Iterator[Names]:
    for relation in panel["relations"]:
        subject, target = (panel["objects"][end]["label"] for end in relation["pair"])
        yield subject, relation["fine"], relation["parent"], target


def spellings_of(relations: Iterable[Names]) -> dict[str, list[tuple[str, list[str]]]]:
    """For each class and each predicate or parent, the ways in which a user may type it."""
    names: dict[str, set[str]] = {"objects": set(), "predicates": set()}
    for subject, predicate, parent, target in relations:
        names["objects"] |= {subject, target}
        names["predicates"] |= {predicate or parent, parent}
    return {
        kind: [(name, spellings(name, verb=kind == "predicates")) for name in sorted(own)]
        for kind, own in names.items()
    }


class PageContent:
    """The kinds of relation that a page has, and its totals.

    Attributes:
        best: each kind's best score; infinite if it is a true relation, which no score hides.
        totals: the number of "true" relations that were compared, and of hits at each level.
    """

    def __init__(self) -> None:
        self.best: dict[Names, float] = {}
        self.totals = Counter(dict.fromkeys(("true", *LEVELS), 0))

    def add(self, record: dict[str, Any]) -> None:
        for side in record.keys() & {"prediction", "truth"}:
            panel = record[side]
            for names, relation in zip(names_in(panel), panel["relations"], strict=True):
                score = relation["score"] if side == "prediction" else float("inf")
                self.best[names] = max(score, self.best.get(names, 0))
                if outcome := relation.get("outcome"):
                    self.totals.update(["true", *(x for x in LEVELS if outcome[x] == "hit")])

    def describe(self) -> dict[str, Any]:
        """A score of None is infinite."""
        rows = [(*names, None if s == float("inf") else s) for names, s in self.best.items()]
        return {"relations": rows, "totals": self.totals}
