"""What the words between two phrases say: "is sitting quietly on" gives "sitting on"."""

import re
from functools import lru_cache
from typing import NamedTuple

from . import lexicon


class Link(NamedTuple):
    """The words between two phrases.

    Attributes:
        verb: the last verb, in its -ing form or as a passive participle; or empty.
        preposition: the one that leads to the second phrase; or empty.
        finite: there is a main verb ("sits", "is sitting"), which belongs to the clause's subject.
        passive: `verb` is a passive participle.
        joined: they begin with "and", "while" or the like, and so leave the first phrase behind.
        clause: they end with such a word, so that the second phrase may start a clause.
        understood: False for a denial, an intention ("tries to catch") and unknown words.
    """

    verb: str = ""
    preposition: str = ""
    finite: bool = False
    passive: bool = False
    joined: bool = False
    clause: bool = False
    understood: bool = True

    @property
    def predicate(self) -> str:
        return f"{self.verb} {self.preposition}".strip()


def _ing_form(verb: str) -> str:
    if re.fullmatch(r"[^aeiou]*(qu)?[aeiou][^aeiouwxy]", verb):
        return f"{verb}{verb[-1]}ing"
    return re.sub(r"ie$", "y", verb).removesuffix("e") + "ing"


def _s_form(verb: str) -> str:
    return re.sub(r"(?<=[^aeiou])y$", "ie", re.sub(r"(s|x|ch|sh)$", r"\1e", verb)) + "s"


_FINITE = {form: _ing_form(verb) for verb in lexicon.VERBS for form in (verb, _s_form(verb))}
_FINITE |= {"has": "having"}
_VERBS = _FINITE | {form: form for form in _FINITE.values()} | lexicon.VERB_SPELLINGS
_PARTICIPLES = {passive.split()[0] for passive in lexicon.PASSIVES}
_PREPOSITIONS = {name: name for name in lexicon.PREPOSITIONS} | lexicon.PREPOSITION_SPELLINGS
_JOINTS = lexicon.CLAUSE_STARTS | {"and", ","}
_SKIPPED = lexicon.AUXILIARIES | lexicon.ADVERBS | lexicon.PREPOSITIONS


@lru_cache(maxsize=2**16)
def link_of(text: str) -> Link:
    """`text` is in lower case, with spaces around its punctuation."""
    words = [word for word in text.split() if word in _VERBS or not word.endswith("ly")]
    finite = any(word in _FINITE or word in lexicon.AUXILIARIES for word in words)
    joined = bool(words) and words[0] in _JOINTS and words[0] != ","
    joined |= words[:1] == ["by"] and words[-1].endswith("ing")  # "Helps a runner by holding".
    if not words:
        return Link(understood=False)
    if words[-1] in _JOINTS:
        clause = finite or not _JOINTS.issuperset(words) or bool(lexicon.CLAUSE_STARTS & {*words})
        return Link(finite=finite, joined=joined, clause=clause)

    preposition = ""
    for length in (3, 2, 1):
        if (ending := " ".join(words[-length:])) in _PREPOSITIONS:
            preposition, words = _PREPOSITIONS[ending], words[:-length]
            break
    while words and words[-1] in _SKIPPED:
        del words[-1]  # As "down" in "sits down next to".
    verb = words.pop() if words and words[-1] not in _JOINTS else ""
    passive = verb in _PARTICIPLES
    if passive:
        known = f"{verb} {preposition}" in lexicon.PASSIVES
    else:
        known = verb in _VERBS if verb else bool(preposition) or finite
        if verb in lexicon.VERBS and not lexicon.AUXILIARIES.isdisjoint(words[-2:]):
            known = False  # A passive that looks like the plain verb: "is hit by".
        verb = _VERBS.get(verb, verb)
    understood = known and not any(word == "to" or word in lexicon.NEGATIONS for word in words)
    return Link(verb, preposition, finite, passive, joined, understood=understood)
