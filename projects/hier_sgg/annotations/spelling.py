"""Which of Visual Genome's free-text names are spellings of one class or one predicate.

Names with the same key merge. A key forgets only grammar, so "are alongside", "alongside a" and
"along side of" are one predicate, while "next to" and "by", or "covers" and "covered by", are not.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from hier_sgg.structures import Vocabulary


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_ARTICLES = _set("a an the")
_AUXILIARIES = _set("is are was were be being been that")
# The start of the object's name, written into the predicate: "on her", "wearing black".
_MODIFIERS = _set(
    "her his its their mans womans boys girls one two three four many some "
    "black blue brown gray green grey orange pink purple red white yellow"
)
_PREPOSITIONS = _set(
    "above across after against along alongside among around at atop before behind below beneath "
    "beside between beyond by down during for from in inside into near next of off on onto out "
    "outside over past through to toward towards under underneath up upon with within without"
)
_SAME = {"besides": "beside", "towards": "toward"}
_IRREGULAR = {
    **{"has": "have", "lies": "ly", "lie": "ly"},
    **{"men": "man", "women": "woman", "children": "child", "feet": "foot", "teeth": "tooth"},
    **{"leaves": "leaf", "knives": "knife", "shelves": "shelf", "buses": "bus"},
}
_NOT_PLURALS = _set("glasses shorts")  # Of "glass" and "short".


def _words(name: str) -> list[str]:
    words = re.findall(r"\w+", name.lower().replace("'", ""))
    return [word for word in words if word not in _ARTICLES]


def tidy_predicate(name: str) -> str:
    """Without articles, leading auxiliaries and trailing modifiers."""
    words = _words(name)
    while words and words[0] in _AUXILIARIES:
        del words[0]
    while words and words[-1] in _MODIFIERS:
        del words[-1]
    return " ".join(words)


def predicate_key(name: str) -> str:
    """Also forgets spaces, a verb's -s or -ing, and the last word of "inside of" or "next to"."""
    words = [_SAME.get(word, word) for word in tidy_predicate(name).split()]
    if not words:
        return ""
    if words[0] not in _PREPOSITIONS:
        words[0] = _verb_stem(words[0]) + " "
    elif len(words) > 1 and words[-1] in ("of", "to"):
        del words[-1]
    return "".join(words)


def _verb_stem(word: str) -> str:
    word = re.sub(r"ies$", "y", _IRREGULAR.get(word, word))
    return re.sub(r"(.)\1$", r"\1", re.sub(r"(?<=..)(ing|es|e|(?<!s)s)$", "", word))


def is_relation(predicate: str) -> bool:
    """Whether a tidy predicate can join two things: unlike "and", "no", "white" or "parked"."""
    words = predicate.split()
    is_verb = len(words) == 1 and words[0].endswith(("ing", "s"))
    return is_verb or (bool(words) and words[-1] in _PREPOSITIONS)


def tidy_object(name: str) -> str:
    return " ".join(_words(name))


def object_key(name: str) -> str:
    """Forgets articles, spaces and the plural."""
    *words, last = _words(name) or [""]
    if last in _IRREGULAR:
        last = _IRREGULAR[last]
    elif last not in _NOT_PLURALS:
        last = re.sub(r"(?<=ch|sh|ss|.x)es$|(?<![su])s$", "", re.sub(r"(?<=..)ies$", "y", last))
    return "".join([*words, last])


def match_names(
    theirs: Iterable[str], ours: Sequence[str], key: Callable[[str], str] = object_key
) -> list[int]:
    """Each of their names' index among ours, or -1. The same name comes before the same key."""
    exact = {name: index for index, name in enumerate(ours)}
    alike = {key(name): index for name, index in reversed(exact.items()) if key(name)}
    return [exact.get(name, alike.get(key(name), -1)) for name in theirs]


def match_classes(theirs: Sequence[str], ours: Sequence[str], aliases: dict[str, str]) -> list[int]:
    """As `match_names`, and else through `aliases`, from their name to ours."""
    other = {object_key(name): alias for name, alias in aliases.items()}
    by_alias = match_names([other.get(object_key(name), name) for name in theirs], ours)
    return [i if i >= 0 else j for i, j in zip(match_names(theirs, ours), by_alias, strict=True)]


def derive_vocabulary(
    object_counts: Mapping[str, int],
    predicate_counts: Mapping[str, int],
    objects: int,
    predicates: int,
) -> Vocabulary:
    """The most frequent classes and meaningful predicates once merged, most frequent first.

    A predicate is called by its commonest spelling, and a class by its singular unless, as with
    "pants", that is under a fifth of its uses.
    """
    classes = [_class_name(group) for group in _merged(object_counts, tidy_object, object_key)]
    commonest = [
        group.most_common(1)[0][0]
        for group in _merged(predicate_counts, tidy_predicate, predicate_key)
    ]
    return Vocabulary(
        tuple(filter(None, classes))[:objects], tuple(filter(is_relation, commonest))[:predicates]
    )


def _class_name(group: Counter[str]) -> str:
    for name, count in group.most_common():
        if name.replace(" ", "") == object_key(name) and 5 * count >= group.total():
            return name
    return group.most_common(1)[0][0]


def _merged(
    counts: Mapping[str, int], tidy: Callable[[str], str], key: Callable[[str], str]
) -> list[Counter[str]]:
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for name in sorted(counts):
        groups[key(name)][tidy(name)] += counts[name]
    return sorted(groups.values(), key=lambda group: -group.total())
