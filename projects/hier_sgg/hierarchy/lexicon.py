"""What a predicate's keyword means: a small lexicon of English relations. It is model-labelled."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple

from hier_sgg.words.spelling import FILLERS

from .names import side_of, words_of
from .verbs import VERBS


class Sense(NamedTuple):
    """One meaning. Senses of a `kind` can all be called by it; kinds of a `family` are close."""

    family: str
    kind: str
    name: str


# Each sense's phrases, by the rank they have in `known_sense`:
#   fixed  stative verbs and set phrases at the start of a predicate ("covered by", "look at")
#   place  prepositions of place ("riding in")
#   verb   verbs that count only if no place is named ("riding")
#   weak   prepositions that count only if no action is named ("with", but "playing with")
_LEXICON = {
    Sense("top", "on", "on"): {
        "place": "on, onto, upon, atop, top of, on top, at top, on back of, on front, on edge of",
        "verb": "ride, drive, straddle, sit, stand, lie, lay, perch, rest",
    },
    Sense("top", "on", "attached to"): {
        "fixed": "attach, mount, connect, tie to, fasten, fix to, stuck, plug, built into, "
        "hang from, hang on, hang off, hung, dangle, suspend, grow from",
        "verb": "hang",
    },
    Sense("top", "on", "printed on"): {
        "fixed": "print on, paint on, written, drawn on, sewn, engrave, display on",
    },
    Sense("top", "on", "covering"): {"fixed": "cover, top, coat, adorn, decorate, drape"},
    Sense("top", "above", "above"): {"place": "above, over, taller than, higher than, overhang"},
    Sense("bottom", "under", "under"): {
        "fixed": "support",
        "place": "under, underneath, below, beneath, bottom of, at bottom, on bottom, "
        "lower than, shorter than",
    },
    Sense("inside", "in", "in"): {
        "fixed": "surrounded by, enclosed by, contained in",
        "place": "in, inside, into, within, middle of, center of, centre of",
        "verb": "enter, fill, board",
    },
    Sense("inside", "in", "through"): {"place": "through, throughout"},
    Sense("beside", "near", "near"): {
        "place": "near, nearby, next, beside, by, close to, adjacent, alongside, along side, "
        "side of, on side, at side, at edge of, at end of",
        "verb": "border, adjoin",
        "weak": "and",
    },
    Sense("beside", "near", "at"): {"place": "at"},
    Sense("beside", "near", "against"): {"place": "against", "verb": "touch, lean"},
    Sense("beside", "near", "along"): {"place": "along, down, up, past", "verb": "line, pass"},
    Sense("beside", "near", "across"): {"place": "across, opposite", "verb": "cross"},
    Sense("beside", "near", "between"): {"place": "between, in between, among, amongst, amid"},
    Sense("beside", "near", "around"): {
        "fixed": "surround, enclose, encircle",
        "place": "around, round",
    },
    Sense("beside", "near", "outside"): {
        "place": "outside, out of, out, off, away from",
        "verb": "leave, exit",
    },
    Sense("beside", "near", "toward"): {"place": "toward", "verb": "approach", "weak": "to"},
    Sense("beside", "left of", "left of"): {},
    Sense("beside", "right of", "right of"): {},
    Sense("beside", "in front of", "in front of"): {"place": "front of, in front, before, ahead"},
    Sense("beside", "behind", "behind"): {
        "place": "behind, in back, at back, beyond, after",
        "verb": "follow, chase",
    },
    Sense("owner", "has", "has"): {
        "fixed": "have, own, contain, include, made of, made from, consist of",
        "weak": "with",
    },
    Sense("owner", "has", "wearing"): {"fixed": "wear, have on, dressed in"},
    Sense("owner", "has", "holding"): {"fixed": "hold, carry, grip, grab, grasp, clutch, hug"},
    Sense("owner", "has", "covered by"): {
        "fixed": "covered by, covered in, covered with, topped with, topped by, filled with, "
        "full of, coated in, coated with, decorated with, adorned with, lined with, wrapped in",
    },
    Sense("owner", "has", "showing"): {"verb": "show, say, display, depict, reflect, cast"},
    Sense("owned", "of", "of"): {"fixed": "belong, part of, apart of", "weak": "of"},
    Sense("owned", "of", "worn by"): {
        "fixed": "worn, held, carried by, owned by, cast by, made by"
    },
    Sense("owned", "of", "for"): {"weak": "for"},
    Sense("owned", "of", "from"): {"weak": "from"},
    Sense("action", "interacting with", "interacting with"): {"fixed": "talk on, work on"},
    Sense("action", "interacting with", "looking at"): {
        "fixed": "look at, stare at, gaze at, smile at, point at, watch",
        "verb": "look, see, face, read, observe, overlook",
    },
    Sense("action", "interacting with", "eating"): {"verb": "eat, drink, bite, chew, lick, graze"},
    Sense("action", "interacting with", "using"): {"verb": "use, play, operate"},
    Sense("action", "interacting with", "moving"): {
        "verb": "pull, push, drag, tow, lift, throw, catch, kick, hit, swing",
    },
    Sense("absence", "without", "without"): {},
}
SENSES = {sense.name: sense for sense in _LEXICON}
PLACES = frozenset({"top", "bottom", "inside", "beside"})  # The families that say where.

# Kinds and senses that contradict each other.
_OPPOSITES = (
    ("on", "under"),
    ("above", "under"),
    ("behind", "in front of"),
    ("left of", "right of"),
    ("in", "outside"),
    ("has", "of"),
    ("has", "without"),
)

_PARTICIPLE = re.compile(r"\b[a-z]{3,}(ing|ed)\b")
_IRREGULAR = {"has": "hav", "had": "hav", "one": "one", "toe": "toe"}
# These verbs say what the subject does by itself, so the preposition after them is the relation.
_POSTURES = "sit stand lie lay rest sleep park stop walk run go come grow lead seat locate place"


def are_opposite(first: Sense, second: Sense) -> bool:
    pairs = product((first.kind, first.name), (second.kind, second.name))
    return any(pair in _OPPOSITES or pair[::-1] in _OPPOSITES for pair in pairs)


@cache
def stem(word: str) -> str:
    """One form for "ride", "rides" and "riding". It need not be a word."""
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    if match := re.fullmatch(r"(.*[aeiouy].*?)(ing|(?<!e)ed)", word):
        word = re.sub(r"([^aeioulsfz])\1$", r"\1", match[1])
    elif len(word) > 3:
        word = re.sub(r"(?<!s)s$", "", word)
    return re.sub(r"y$", "i", re.sub(r"(?<=..)e$", "", word))


def stems_of(name: str) -> tuple[str, ...]:
    """The stems of a name's words, without articles and forms of "be"."""
    return tuple(stem(word) for word in words_of(name) if word not in FILLERS)


@cache
def _phrases(rank: str) -> dict[tuple[str, ...], Sense]:
    return {
        stems_of(phrase): sense
        for sense, ranks in _LEXICON.items()
        if rank in ranks
        for phrase in ranks[rank].split(", ")
    }


def _matches(stems: tuple[str, ...], rank: str, starts: Sequence[int]) -> Iterator[Sense]:
    """The senses of the phrases that begin at one of `starts`, longest first."""
    for length in (3, 2, 1):
        for start in starts:
            phrase = stems[start : start + length]
            if len(phrase) == length and phrase in _phrases(rank):
                yield _phrases(rank)[phrase]


def english_senses(predicates: Sequence[str]) -> dict[str, Sense]:
    """The senses of those predicates that the rule knows, if that is most of them.

    If not, the list is in another language, where "in" or "no" may mean something else.
    """
    senses = {name: sense for name in predicates if (sense := known_sense(name))}
    return senses if 2 * len(senses) > len(predicates) else {}


def sense_of(predicate: str) -> Sense:
    """As `known_sense`, with any unknown word taken for an interaction."""
    return known_sense(predicate) or SENSES["interacting with"]


def verb_phrases() -> list[str]:
    """Every verb and set phrase that the rule knows."""
    lists = (ranks.get(rank) for ranks in _LEXICON.values() for rank in ("fixed", "verb"))
    return sorted({*VERBS, *(phrase for text in lists if text for phrase in text.split(", "))})


@cache
def _action_stems() -> frozenset[str]:
    return frozenset(map(stem, VERBS))


@lru_cache(maxsize=1 << 16)
def known_sense(predicate: str) -> Sense | None:
    """The meaning of a predicate's keyword, or None if it has none and no English verb either."""
    words, stems = words_of(predicate), stems_of(predicate)
    if {"no", "not", "without"}.intersection(words):
        return SENSES["without"]
    if side := side_of(words):
        return SENSES[f"{side} of"]
    if not stems:  # "is", "is a"
        return SENSES["of"]

    backwards = range(len(stems))[::-1]  # Of two prepositions, the second says more: "up on".
    fixed, verb = (next(_matches(stems, rank, [0]), None) for rank in ("fixed", "verb"))
    place, weak = (next(_matches(stems, rank, backwards), None) for rank in ("place", "weak"))
    is_posture = stems[0] in stems_of(_POSTURES)
    if not is_posture and re.search(r"\w(ed|en|wn) by$", " ".join(words)):  # "pulled by"
        place = None
    if weak and is_posture:  # "standing with" is no possession
        verb = SENSES["near"] if weak.name == "has" else weak
    alone = weak if len(stems) == 1 else None
    is_action = weak or stems[0] in _action_stems() or _PARTICIPLE.search(" ".join(words))
    return fixed or place or verb or alone or (SENSES["interacting with"] if is_action else None)
