"""Which names are spellings of one class or one predicate: those with the same key.

A key forgets only grammar, so "are alongside", "alongside a" and "along side of" are one predicate,
while "next to" and "by", or "covers" and "covered by", are not.
"""

import re
import string
import unicodedata
from functools import lru_cache


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_ARTICLES = _set("a an the")
_AUXILIARIES = _set("is are was were be being been that")
FILLERS = _ARTICLES | _AUXILIARIES
# The start of the object's name, written into the predicate: "on her", "wearing black".
_MODIFIERS = _set(
    "her his its their mans womans boys girls one two three four many some "
    "black blue brown gray green grey orange pink purple red white yellow"
)
PREPOSITIONS = _set(
    "above across after against along alongside among around at atop before behind below beneath "
    "beside between beyond by down during for from in inside into near next of off on onto out "
    "outside over past through to toward towards under underneath up upon with within without"
)
_SAME = {"besides": "beside", "towards": "toward"}
_IRREGULAR = {
    **{"has": "have", "lies": "ly", "lie": "ly"},
    **{"men": "man", "women": "woman", "children": "child", "feet": "foot", "teeth": "tooth"},
    **{"leaves": "leaf", "knives": "knife", "shelves": "shelf", "buses": "bus"},
    **{"mice": "mouse", "geese": "goose", "scarves": "scarf", "calves": "calf", "wolves": "wolf"},
    **{"tomatoes": "tomato", "potatoes": "potato", "mangoes": "mango", "cookies": "cookie"},
}
_NOT_PLURALS = _set("glasses shorts")  # Of "glass" and "short".
# Listed, since the signs that mark vowels in many scripts are no letters to a regular expression.
_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}‐-‧]")
_PANOPTIC_SUFFIXES = re.compile(r"(-other|-merged|-stuff)+$")  # COCO's "sky-other-merged"


def plain_name(name: str) -> str:
    """Lower case, with single spaces for underscores and any other white space."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("_", " ").lower().split())


def _words(name: str) -> list[str]:
    """Without punctuation and articles. A last "a" is a letter, as in "vitamin A"."""
    words = _PUNCTUATION.sub(" ", re.sub("['’]", "", plain_name(name))).split()
    return [word for word in words[:-1] if word not in _ARTICLES] + words[-1:]


def tidy_predicate(name: str) -> str:
    """Without articles, leading auxiliaries and trailing modifiers."""
    words = _words(name)
    while words and words[0] in _AUXILIARIES:
        del words[0]
    while words and (words[-1] in _MODIFIERS or words[-1] in _ARTICLES):
        del words[-1]
    return " ".join(words)


def predicate_key(name: str) -> str:
    """Also forgets spaces, a verb's -s or -ing, and the last word of "inside of" or "next to"."""
    words = [_SAME.get(word, word) for word in tidy_predicate(name).split()]
    if not words:
        return ""
    if words[0] not in PREPOSITIONS:
        words[0] = _verb_stem(words[0]) + " "
    elif len(words) > 1 and words[-1] in ("of", "to"):
        del words[-1]
    return "".join(words)


def _verb_stem(word: str) -> str:
    word = re.sub(r"ies$", "y", _IRREGULAR.get(word, word))
    if re.search(r"[aeiouy].*ing$", word):  # Not "swing"
        word = word.removesuffix("ing")
    else:
        word = re.sub(r"(?<=..)(es|e|(?<!s)s)$", "", word)
    return re.sub(r"(.)\1$", r"\1", word)


def tidy_object(name: str) -> str:
    return " ".join(_words(name))


@lru_cache(maxsize=4096)  # Loading a model asks for each of its names many times.
def object_key(name: str) -> str:
    """Forgets articles, spaces and the plural."""
    *words, last = _words(_PANOPTIC_SUFFIXES.sub("", name)) or [""]
    if last in _IRREGULAR:
        last = _IRREGULAR[last]
    elif last not in _NOT_PLURALS:
        last = re.sub(r"(?<=ch|sh|ss|.x)es$|(?<![su])s$", "", re.sub(r"(?<=..)ies$", "y", last))
    return "".join([*words, last])


def spellings(name: str, *, verb: bool) -> list[str]:
    """The plain name, and its inflections that have its key, for a program that has no keys.

    Args:
        verb: whether the name is a predicate, whose first word is inflected, and not its last.
    """
    key = predicate_key if verb else object_key
    words = (tidy_predicate(name) if verb else tidy_object(name)).split() or [""]
    place = 0 if verb else len(words) - 1
    word = words[place]
    forms = {form for pair in _IRREGULAR.items() if word in pair for form in pair}
    for stem in {word[: len(word) - cut] for cut in range(5)}:
        forms |= {stem + end for end in ("", "e", "s", "es", "y", "ies", "ing", stem[-1:] + "ing")}
    names = {" ".join([*words[:place], form, *words[place + 1 :]]) for form in forms}
    own = key(name)
    return sorted({plain_name(name), *(other for other in names if own and key(other) == own)})
