"""From "a man in a hat riding a horse" to the relations that it asks for."""

import re
from collections.abc import Container
from typing import NamedTuple

from hier_sgg.annotations.readers.flickr import lexicon
from hier_sgg.errors import InputError
from hier_sgg.hierarchy.lexicon import stem, stems_of
from hier_sgg.words import object_key, plain_name
from hier_sgg.words.kinds import is_a, is_in_table
from hier_sgg.words.spelling import FILLERS, PREPOSITIONS

from .meanings import PARTICIPLES, PLACE_WORDS, verb_stems

ANY = "*"
ALIVE = "person", "animal"
MAX_WORDS = 200

_LONGEST_NAME = 6  # Words.
_WILDCARDS = {ANY, "?", "something", "anything", "thing", "things"}
_DETERMINERS = {"a", "an", "the", "her", "his", "its", "their", "my", "some", "two", "three"}
_SKIPPED = FILLERS | _DETERMINERS | {"who", "which", "there"}
_JOINTS = {",", ";", "&", "and", "while"}
_AMOUNTS = lexicon.PARTITIVES - PLACE_WORDS - {"part", "body"} | {"photo", "picture", "image"}
_QUALITIES = lexicon.NOT_NOUNS - _WILDCARDS
_LINKS = PREPOSITIONS | lexicon.NEGATIONS | {"for", "than"}


class Pattern(NamedTuple):
    """One relation that is asked for. Any part may be `ANY`.

    Attributes:
        subjects: one of these. What is near the window in "cup on table near window" may be either.
    """

    subjects: tuple[str, ...]
    predicate: str
    object: str

    def __str__(self) -> str:
        return f"({' or '.join(self.subjects)}, {self.predicate}, {self.object})"

    def ends(self) -> list[tuple[str, ...]]:
        return [self.subjects, (self.object,)]

    def named_ends(self) -> list[tuple[str, ...]]:
        return [names for names in self.ends() if ANY not in names]


def parse(query: str, names: Container[str], predicates: Container[str]) -> list[Pattern]:
    """A clause without a subject, as in "man on horse and wearing hat", has the one before.

    Args:
        names: the `object_key` of each name in the data.
        predicates: the data's predicates, each as its stems with spaces between.
    """
    tokens = re.findall(r"[*?,;&]|[^\s*?,;&.!\"“”()]+", re.sub(r"(?<=\w)\?", "", plain_name(query)))
    if len(tokens) > MAX_WORDS:
        raise InputError(f"the query has {len(tokens):,} words; the most is {MAX_WORDS}")
    patterns: list[Pattern] = []
    subject = ANY
    for first, *rest in _Reader(tokens, names, predicates).clauses():
        subject = first or subject
        nouns = [subject, *(noun or ANY for noun in rest[1::2]), ANY]
        for place, predicate in enumerate(rest[::2] or [ANY]):
            subjects = tuple(dict.fromkeys([subject, nouns[place]]))
            patterns.append(Pattern(subjects, predicate, nouns[place + 1]))
    if not patterns:
        raise InputError(f'the query {query!r} names nothing; try one such as "person on a horse"')
    return patterns


class _Reader:
    """Tells names from predicates, by the data's own words and by common English."""

    def __init__(self, tokens: list[str], names: Container[str], predicates: Container[str]):
        self.names, self.predicates = names, predicates
        kept = [place for place, token in enumerate(tokens) if token not in _SKIPPED]
        self.words = [tokens[place] for place in kept]
        self.is_determined = [place > 0 and tokens[place - 1] in _DETERMINERS for place in kept]

    def clauses(self) -> list[list[str]]:
        """Each is a name, a predicate, a name and so on, in turn. A name may be ""."""
        clauses: list[list[str]] = [[""]]
        at = 0
        while at < len(self.words):
            parts, word = clauses[-1], self.words[at]
            noun = parts[-1]
            length = self._longest_name(at)
            if length < 2 and word in _JOINTS:
                if word != "and" or self._word(at - 1) not in _QUALITIES:  # "black and white"
                    clauses.append([""])
            elif noun and word.endswith("ly") and not length and stem(word) not in verb_stems():
                pass  # An adverb.
            elif length < 2 and (size := self._predicate_length(at, parts)):
                parts += [ANY if word in _WILDCARDS else " ".join(self.words[at : at + size]), ""]
                length = size
            elif length < 2 and object_key(word) in _AMOUNTS and self._word(at + 1) == "of":
                parts[-1], length = "", 2  # "A large group of men" are men.
            elif word in _WILDCARDS and length < 2 and not self._is_name(word, in_data=True):
                parts[-1] = ANY
            else:
                parts[-1] = " ".join([*noun.split(), *self.words[at : at + max(length, 1)]])
            at += max(length, 1)
        return [parts for parts in clauses if any(parts)]

    def _predicate_length(self, at: int, parts: list[str]) -> int:
        """How many words the predicate has that starts here, after these parts; 0 if none does."""
        word, noun = self.words[at], parts[-1]
        if word in (ANY, "?"):
            return int(bool(noun))
        if len(parts) > 1 and not noun:  # A predicate has just ended.
            return 0
        if word == "of" and is_a(noun, "container", "tableware"):  # A cup of tea is a cup.
            return 0
        stored = self._longest_predicate(at)
        if not (stored > 1 or self._is_link(at) or self._is_verb(at, noun, bool(stored))):
            return 0
        end = at + max(stored, 1)
        if word in lexicon.NEGATIONS and self._word(end).endswith("ing"):
            end += 1
        while self._is_link(end) and self._longest_name(end) < 2:
            end += 1
        return end - at

    def _is_link(self, at: int) -> bool:
        """Whether this is a preposition, or a part of one such as "on the left side of"."""
        word, following = self._word(at), self._word(at + 1)
        if word not in PLACE_WORDS:
            return word in _LINKS
        if not following:
            return word in ("left", "right", "nearby") or self._word(at - 1) in PREPOSITIONS
        return following in ("of", "to", "from", "than", "side") or word in ("opposite", "nearby")

    def _is_verb(self, at: int, noun: str, is_stored: bool) -> bool:
        """A word such as "watches" or "building" is a verb only after someone who can do it."""
        word, following = self.words[at], self._word(at + 1)
        if self.is_determined[at]:
            return False
        is_inflected = bool(re.search(r"\w\wing$", word)) or (
            (word.endswith("ed") or word in PARTICIPLES) and following in _LINKS
        )
        is_known = is_stored or is_inflected or stem(word) in verb_stems()
        has_object = bool(following) and following not in _LINKS
        if self._is_name(word):
            can_act = noun == ANY or is_a(noun, *ALIVE)
            is_used_so = (can_act and bool(following)) or (is_inflected and (can_act or has_object))
            return is_known and is_used_so
        if not noun:
            return is_stored or is_inflected
        if noun == ANY or self._is_name(noun) or self._is_name(noun.split()[-1]):
            return is_known or (has_object and self._is_name(following))
        return is_stored or is_inflected or (is_known and has_object and word.endswith("s"))

    def _longest_name(self, at: int) -> int:
        spans = self._spans(at)
        return next((len(words) for words in spans if self._is_name(" ".join(words))), 0)

    def _longest_predicate(self, at: int) -> int:
        spans = ((len(words), " ".join(stems_of(" ".join(words)))) for words in self._spans(at))
        return next((length for length, stems in spans if stems in self.predicates), 0)

    def _spans(self, at: int) -> list[list[str]]:
        """The runs of words from here, longest first. None ends on a sign, which keys forget."""
        ends = range(min(at + _LONGEST_NAME, len(self.words)), at, -1)
        runs = (self.words[at:end] for end in ends)
        return [run for run in runs if not {ANY, "?", ",", ";"} & {*run} and run[-1] != "&"]

    def _is_name(self, text: str, in_data: bool = False) -> bool:
        return object_key(text) in self.names or (not in_data and is_in_table(text))

    def _word(self, at: int) -> str:
        """Empty at the end of a clause."""
        word = self.words[at] if 0 <= at < len(self.words) else ""
        return "" if word in _JOINTS else word
