"""A vocabulary from free-text names, such as Visual Genome's, with their spellings merged."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping

from hier_sgg.structures import Vocabulary
from hier_sgg.words.spelling import (
    PREPOSITIONS,
    object_key,
    predicate_key,
    tidy_object,
    tidy_predicate,
)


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


def is_relation(predicate: str) -> bool:
    """Whether a tidy predicate can join two things: unlike "and", "no", "white" or "parked"."""
    words = predicate.split()
    is_verb = len(words) == 1 and words[0].endswith(("ing", "s"))
    return is_verb or (bool(words) and words[-1] in PREPOSITIONS)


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
