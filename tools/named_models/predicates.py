"""One plain English spelling for the predicates of all the data sets, and their parents."""

import re
from collections.abc import Sequence

from hier_sgg.hierarchy import Hierarchy
from hier_sgg.hierarchy.lexicon import sense_of
from hier_sgg.hierarchy.specific import verb_of
from hier_sgg.words.spelling import tidy_predicate

_SPELLINGS = {
    **{"have": "has", "rid": "riding", "look": "looking at", "talk": "talking to"},
    **{"lay on": "lying on", "attach to": "attached to", "inside of": "inside"},
    **{"park on": "parked on", "park next": "parked next to", "park behind": "parked behind"},
    **{"on left of": "to the left of", "on right of": "to the right of", "outside of": "outside"},
    **{"on side of": "on the side of", "on front of": "on the front of"},
    **{"leaping over": "jumping over", "chasing after": "chasing", "running after": "chasing"},
    **{"riding on": "riding", "holding onto": "holding", "holding up": "holding"},
    **{"control": "controlling", "hanging onto": "holding", "watching behind": "watching"},
}
# The keyword rule takes these for places.
_ACTIONS = re.compile(
    r"^(looking|watching|picking|kicking|chewing|pulling|typing|texting|showing) |^fighting over"
)
_UNDERFOOT = re.compile(r" (down|up|along|across)$|^crossing")  # As in "walking down a street".
PLACES = ("on", "in", "near", "under", "above", "behind", "in front of")


def plain_predicate(name: str) -> str:
    """Such as "sitting on" for "sit on a"."""
    name = tidy_predicate(name)
    if name in _SPELLINGS or not verb_of(name):
        return _SPELLINGS.get(name, name)
    verb, *rest = name.split()
    if not re.search(r"[aeiouy].*(ing|(?<!e)ed)$|^(has|held|worn)$", verb):
        verb = re.sub(r"^([^aeiou]*[aeiou])([^aeiouwxy])$", r"\1\2\2", verb)
        verb = re.sub(r"(?<=[^e])e$", "", re.sub(r"ie$", "y", verb)) + "ing"
    return " ".join([verb, *rest])


def parent_of(predicate: str) -> str:
    if _ACTIONS.search(predicate):
        return "interacting with"
    return "on" if _UNDERFOOT.search(predicate) else sense_of(predicate).kind


def general_word(predicate: str) -> str | None:
    """What a terse annotator would write for a verb of place, as "on" for "riding"."""
    parent, place = parent_of(predicate), predicate.partition(" ")[2]
    if parent not in PLACES or not verb_of(predicate):
        return None
    return place if place in ("next to", "at", "against", "around", "over") else parent


def hierarchy_of(predicates: Sequence[str]) -> Hierarchy:
    groups: dict[str, list[str]] = {}
    for predicate in predicates:
        groups.setdefault(parent_of(predicate), []).append(predicate)
    return Hierarchy(groups, predicates)
