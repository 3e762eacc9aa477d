"""What a caption's phrase calls its box: "two yellow hard hats" gives "hard hat"."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from . import lexicon

# What to call a box whose phrases hold no noun ("another", "red"), by the phrase's kind.
_GENERAL_NAMES = {
    "people": "person",
    "clothing": "clothing",
    "bodyparts": "body part",
    "animals": "animal",
    "vehicles": "vehicle",
    "instruments": "instrument",
}
_PLURAL_ENDING = re.compile(r"(?<=ch|sh|ss|.x)es$|(?<=\w\w)(?<![sui])s$")


class Noun(NamedTuple):
    """`name` is singular, and empty if the phrase has no noun. `plural` is how it was written."""

    name: str
    plural: bool


@lru_cache(maxsize=2**16)
def noun_of(phrase: str) -> Noun:
    """The head noun of a lower-case phrase, with the word before it if the two are a compound."""
    parts = [part.split() for part in phrase.split(" of ")]
    while len(parts) > 1 and parts[0] and singular(parts[0][-1]) in lexicon.PARTITIVES:
        del parts[0]  # "A group of men" are men, while "a cup of tea" is a cup.
    words = [word for word in parts[0] if word[0].isalpha()]
    while words and words[-1] in lexicon.ADVERBS:
        del words[-1]
    if not words or words[-1] in lexicon.NOT_NOUNS:
        return Noun("", False)
    head = singular(words[-1])
    compound = " ".join([*words[-2:-1], head])
    name = compound if compound in lexicon.COMPOUNDS else head
    return Noun(lexicon.SPELLINGS.get(name, name), head != words[-1])


def singular(word: str) -> str:
    if word in lexicon.UNCHANGED:
        return word
    if word in lexicon.IRREGULAR_PLURALS:
        return lexicon.IRREGULAR_PLURALS[word]
    if word.endswith("men"):
        return word.removesuffix("men") + "man"
    return _PLURAL_ENDING.sub("", re.sub(r"(?<=\w\w)ies$", "y", word))


def box_name(mentions: Iterable[tuple[Noun, str, int]]) -> str:
    """The commonest name of a box, and the earliest of those that tie.

    Phrases about this box alone come before those that it shares, so that "a woman" wins over
    "two people". The head noun is chosen first, so that "ball" and "soccer ball" count together.

    Args:
        mentions: each phrase's noun, its kind, and the number of boxes that it stands for.
    """
    own: Counter[str] = Counter()
    shared: Counter[str] = Counter()
    general = "object"
    for (name, plural), kind, boxes in mentions:
        general = _GENERAL_NAMES.get(kind, general)
        if name in lexicon.GROUPS and boxes > 1:
            name = ""  # One of the boxes of "a crowd" is no crowd.
        elif kind == "people" and plural and boxes == 1 and name not in lexicon.GROUPS:
            name = "people"  # One box around them all.
        if name:
            is_own = boxes == 1 and not plural and name not in lexicon.EVENTS
            (own if is_own else shared)[name] += 1
    votes = own or shared
    heads = Counter(name.split()[-1] for name in votes.elements())
    return max(votes, key=lambda name: (heads[name.split()[-1]], votes[name]), default=general)
