"""How well a stored predicate answers one that is asked for.

A fit is a number from 0, for no answer, to 1, for the same words. The lists are model-labelled.
"""

import re
from functools import cache
from typing import NamedTuple

from hier_sgg.annotations.readers.flickr.lexicon import VERBS
from hier_sgg.hierarchy.lexicon import (
    SENSES,
    Sense,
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


class Meaning(NamedTuple):
    """A predicate in the active voice.

    Attributes:
        stems: those of its words, with one stem for all verbs that mean the same.
        verb: the first of them, unless that says where; else "".
        is_passive: it was written the other way round, as "chased by" is.
    """

    stems: tuple[str, ...]
    verb: str
    sense: Sense | None
    is_passive: bool

    @property
    def is_general(self) -> bool:
        """Whether it stands for its whole sense, as "beneath" and "holding" do."""
        return self.sense is not None and (not self.verb or self.stems == _stems(self.sense.name))

    @property
    def is_listed(self) -> bool:
        """Whether the tables know it. The lexicon gives any word in -ing a sense."""
        is_denial = self.sense == SENSES["without"]
        return self.sense is not None and (is_denial or not self.verb or self.verb in verb_stems())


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
    has_verb = bool(words) and words[0] not in PREPOSITIONS | PLACE_WORDS
    if has_verb:  # The lexicon may know only the usual verb: "chasing", and not "pursuing".
        active = " ".join([_usual_verbs().get(stem(words[0]), words[0]), *words[1:]])
    return Meaning(stems, stems[0] if has_verb else "", known_sense(active), is_passive)


def _is_participle(word: str, predicate: str) -> bool:
    """Not in "parked by", where the lexicon takes "by" for a place."""
    looks_so = word in PARTICIPLES or bool(re.search(r"\w\wed$", word))
    return looks_so and (word in PARTICIPLES or known_sense(predicate) != SENSES["near"])


def fit(asked: Meaning, stored: Meaning) -> float:
    """For two predicates between the same subject and the same object."""
    if asked.stems == stored.stems:
        return 1.0
    ours, other = asked.sense, stored.sense
    if ours is None or other is None or exclude_each_other(asked, stored):
        return 0.0
    if asked.verb and asked.verb == stored.verb:
        if ours == other:
            return IMPLIES
        if 1 in (len(asked.stems), len(stored.stems)):  # "jumping" and "jumping over"
            return IMPLIES if len(asked.stems) == 1 and ours.family == "action" else MAY_BE
    if _covers(asked, stored):
        return IMPLIES
    if _covers(stored, asked):
        return MAY_BE
    if ours == other:
        return AKIN if ours.name not in ("interacting with", "moving") else 0.0
    return AKIN if {ours.name, other.name} == {"on", "above"} else 0.0


def converse_fit(asked: Meaning, stored: Meaning) -> float:
    """For a stored predicate whose subject is the asked one's object, and the other way round."""
    if asked.sense is None:
        return 0.0
    fits = (fit(converse, stored) for converse in _converses(asked.sense))
    best = max((value for value in fits if value >= IMPLIES), default=0.0)
    if asked.is_general:
        return IMPLIES * best
    return MAY_BE * best if not stored.verb else 0.0


def exclude_each_other(first: Meaning, second: Meaning) -> bool:
    if first.sense and second.sense:
        is_denied = SENSES["without"] in (first.sense, second.sense)
        if is_denied or are_opposite(first.sense, second.sense):
            return True
    return any(_contrasts().get(word, set()).intersection(second.stems) for word in first.stems)


def _covers(general: Meaning, special: Meaning) -> bool:
    """Whether `special` is a case of `general`, by its sense or by the kind of its sense."""
    if not (general.sense and special.sense and general.is_general):
        return False
    if general.stems == ("with",) and special.stems[-1:] == ("with",):
        return True
    is_beside = general.sense.name == "near" and special.sense.family == "beside"
    return is_beside or general.sense.name in (special.sense.name, special.sense.kind)


@cache
def _converses(sense: Sense) -> list[Meaning]:
    pairs = [*_CONVERSES, *(pair[::-1] for pair in _CONVERSES)]
    return [
        Meaning(_stems(other), "", SENSES[other], False)
        for name, other in pairs
        if name == sense.name
    ]


@cache
def _stems(predicate: str) -> tuple[str, ...]:
    stems = stems_of(predicate)
    return (stem(_usual_verbs().get(stems[0], stems[0])), *stems[1:]) if stems else ()


@cache
def _usual_verbs() -> dict[str, str]:
    groups = map(str.split, _SAME_VERBS.split(", "))
    return {stem(verb): group[0] for group in groups for verb in group}


@cache
def _contrasts() -> dict[str, set[str]]:
    groups = (set(stems_of(group)) for group in _CONTRASTS.split(", "))
    return {word: group - {word} for group in groups for word in group}
