"""How well a stored predicate answers one that is asked for.

A fit is a number from 0, for no answer, to 1, for the same words. The lists are model-labelled.
"""

import re
from functools import cache, lru_cache

import msgspec

from hier_sgg.annotations.readers.flickr.lexicon import VERBS
from hier_sgg.hierarchy.lexicon import (
    SENSES,
    are_opposite,
    known_sense,
    stem,
    stems_of,
    verb_phrases,
)
from hier_sgg.hierarchy.names import words_of
from hier_sgg.words.spelling import FILLERS, PREPOSITIONS

IMPLIES = 0.9  # What is stored makes the query true: "riding" for "on", or "girl" for "child".
MAY_BE = 0.5  # It is more general than the query, and so may be what is meant.
AKIN = 0.25  # It is another case of the same thing: "sitting on" for "riding".

# With a preposition, these say where: "on top of", "close to".
PLACE_WORDS = frozenset(
    words_of(
        "adjacent ahead away back bottom center centre close edge end front higher left lower "
        "middle nearby opposite right shorter side taller than top"
    )
)
_SAME_VERBS = (
    "cut slice chop, throw toss, pull drag tow, talk speak chat, hold grip grasp clutch, "
    "hug embrace cuddle, pet stroke pat, look watch stare gaze observe, jump leap hop, "
    "lie lay lying, wash clean, fix repair mend, chase pursue, hit strike, eat munch, drink sip, "
    "run jog, walk stroll, sit seat perch, lead guide, help assist, exit leave, climb scale"
)
# Words that share a sense, or have close vectors, and yet exclude each other.
_CONTRASTS = (
    "up down, push pull, open close, throw catch, enter exit, load unload, buy sell, eat drink, "
    "sit stand lie"
)
_PARTICIPLES = (
    "bitten bite, caught catch, cut cut, drawn draw, driven drive, eaten eat, fed feed, flown fly, "
    "held hold, hit hit, led lead, read read, ridden ride, seen see, struck strike, swung swing, "
    "taken take, thrown throw, worn wear"
)
PARTICIPLES = dict(pair.split() for pair in _PARTICIPLES.split(", "))
# If A stands in the one relation to B, then B stands in the other to A.
_CONVERSES = (
    ("on", "under"),
    ("above", "under"),
    ("behind", "in front of"),
    ("left of", "right of"),
    ("in", "around"),
    ("has", "of"),
    ("covering", "covered by"),
    ("near", "near"),
    ("against", "against"),
)


class Meaning(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A predicate in the active voice.

    Attributes:
        stems: those of its words, with one stem for all verbs that mean the same.
        verb: the first of them, unless that says where; else "".
        sense: its name in the lexicon's `SENSES`, or "".
        is_general: it stands for its whole sense, as "beneath" and "holding" do.
        is_passive: it was written the other way round, as "chased by" is.
    """

    stems: tuple[str, ...]
    verb: str
    sense: str
    is_general: bool
    is_passive: bool = False

    @property
    def is_listed(self) -> bool:
        """Whether the tables know it. The lexicon gives any word in -ing a sense."""
        return bool(self.sense) and (self.sense == "without" or self.verb in verb_stems() | {""})


@cache
def verb_stems() -> frozenset[str]:
    """Those of all common English verbs that the project lists."""
    phrases = *verb_phrases(), *VERBS, *_usual_verbs().values()
    return frozenset({stem(phrase.split()[0]) for phrase in phrases} | _usual_verbs().keys())


def meaning_of(predicate: str) -> Meaning:
    words = [word for word in words_of(predicate) if word not in FILLERS]
    is_passive = len(words) > 1 and words[-1] == "by" and _is_participle(words[0], predicate)
    if is_passive:
        words = [PARTICIPLES.get(words[0], words[0]), *words[1:-1]]
    active = " ".join(words)
    stems = _stems(active)
    has_verb = bool(words) and words[0] not in PREPOSITIONS and words[0] not in PLACE_WORDS
    if has_verb:  # The lexicon may know only the usual verb: "chasing", and not "pursuing".
        active = " ".join([_usual_verbs().get(stem(words[0]), words[0]), *words[1:]])
    sense = known.name if (known := known_sense(active)) else ""
    is_general = bool(sense) and (not has_verb or stems == _stems(sense))
    return Meaning(stems, stems[0] if has_verb else "", sense, is_general, is_passive)


def _is_participle(word: str, predicate: str) -> bool:
    """Not in "parked by", where the lexicon takes "by" for a place."""
    looks_so = word in PARTICIPLES or bool(re.search(r"\w\wed$", word))
    return looks_so and (word in PARTICIPLES or known_sense(predicate) != SENSES["near"])


def fit(asked: Meaning, stored: Meaning) -> float:
    """For two predicates between the same subject and the same object."""
    if asked.stems == stored.stems:
        return 1.0
    value = _sense_fit(asked.sense, asked.is_general, stored.sense, stored.is_general)
    if asked.verb and asked.verb == stored.verb:
        is_bare_action = len(asked.stems) == 1 and asked.sense == "interacting with"
        if asked.sense == stored.sense or is_bare_action:  # "jumping" finds "jumping over"
            value = IMPLIES
        elif 1 in (len(asked.stems), len(stored.stems)):
            value = max(value, MAY_BE)
    elif asked.stems == stored.stems[-1:] == ("with",):
        value = IMPLIES
    return value if value and not exclude_each_other(asked, stored) else 0.0


def converse_fit(asked: Meaning, stored: Meaning) -> float:
    """For a stored predicate whose subject is the asked one's object, and the other way round."""
    best = 0.0
    for converse in _converses(asked.sense):
        best = max(best, _sense_fit(converse, True, stored.sense, False))
    if best < IMPLIES or (stored.verb and not asked.is_general):
        return 0.0
    return best * (IMPLIES if asked.is_general else MAY_BE)


def exclude_each_other(first: Meaning, second: Meaning) -> bool:
    return _are_opposite(first.sense, second.sense) or not _contrasts(first.stems).isdisjoint(
        second.stems
    )


@cache
def _sense_fit(asked: str, asked_is_general: bool, stored: str, stored_is_general: bool) -> float:
    if not asked or not stored or _are_opposite(asked, stored):
        return 0.0
    if asked_is_general and _covers(asked, stored):
        return IMPLIES
    if stored_is_general and _covers(stored, asked):
        is_direct = asked_is_general or stored in (asked, SENSES[asked].kind)
        return MAY_BE if is_direct else 0.0  # "Near" is too far from "chasing", by way of "behind".
    are_alike = asked == stored and asked not in ("interacting with", "moving")  # Too wide.
    return AKIN if are_alike or {asked, stored} == {"on", "above"} else 0.0


def _covers(general: str, special: str) -> bool:
    sense = SENSES[special]
    return general in (sense.name, sense.kind) or (general, sense.family) == ("near", "beside")


@cache
def _are_opposite(first: str, second: str) -> bool:
    """A denial agrees with nothing but its own words."""
    if "without" in (first, second):
        return True
    return bool(first and second) and are_opposite(SENSES[first], SENSES[second])


@cache
def _converses(sense: str) -> set[str]:
    return {b for pair in _CONVERSES for a, b in (pair, pair[::-1]) if a == sense}


def _stems(predicate: str) -> tuple[str, ...]:
    stems = stems_of(predicate)
    return (stem(_usual_verbs().get(stems[0], stems[0])), *stems[1:]) if stems else ()


@cache
def _usual_verbs() -> dict[str, str]:
    groups = map(str.split, _SAME_VERBS.split(", "))
    return {stem(verb): group[0] for group in groups for verb in group}


@lru_cache(maxsize=256)
def _contrasts(stems: tuple[str, ...]) -> set[str]:
    groups = (set(stems_of(group)) for group in _CONTRASTS.split(", "))
    return {word for group in groups if group.intersection(stems) for word in group} - {*stems}
