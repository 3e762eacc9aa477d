"""The `embedding` method: predicates in any language, grouped by their sentence vectors.

Opposites such as "above" and "below" lie close in such vectors, so plain clustering would join
them. Each predicate therefore first takes the sense of its nearest example, and vectors are
clustered only within one kind of sense. Shape letters: K predicates, E examples, D channels.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from hier_sgg.errors import InputError, some_of
from hier_sgg.files import StrPath
from hier_sgg.words import DEFAULT_ENCODER, MULTILINGUAL_ENCODER, embed, plain_name

from .kmeans import kmeans_groups
from .lexicon import SENSES, Sense, english_senses, known_sense, sense_of, verb_phrases

# An encoder reads a preposition better between two names than alone. Any language can use these.
_FRAME = "Tom {} Anna"

_PLACES = "on, above, under, in, next to, left of, right of, in front of, behind"
_ENGLISH = (
    f"{_PLACES}, on top of, upon, rides, attached to, mounted on, hangs from, printed on, covers, "
    "over, higher than, below, beneath, inside, within, through, near, beside, close to, at, "
    "touches, against, along, across, between, around, outside, toward, to the left of, "
    "to the right of, before, ahead of, in back of, follows, has, with, owns, contains, wears, "
    "holds, carries, covered by, shows, of, part of, belongs to, worn by, for, from, without, "
    "looks at, watches, eats, drinks, uses, plays with, pulls, pushes, throws, hits, talks to, "
    "cuts, opens"
)
# The encoder takes the shortest prepositions for one another, so those of German, French, Spanish,
# Italian, Portuguese and Dutch are examples too. The table is model-labelled.
_OTHER_LANGUAGES = {
    "on": "auf, sur, sobre, su, op",
    "above": "über, au-dessus de, por encima de, sopra, acima de, boven",
    "under": "unter, sous, bajo, sotto, sob, onder",
    "in": "dans, en, dentro, em",
    "near": "neben, bei, près de, junto a, accanto a, perto de, naast, bij",
    "left of": "links von, links van",
    "right of": "rechts von, rechts van",
    "in front of": "vor, devant, delante de, davanti a, voor",
    "behind": "hinter, derrière, detrás de, dietro, atrás de, achter",
    "has": "mit, avec, con, com, met",
    "of": "von, de, di, van",
}


def senses_of(
    predicates: Sequence[str],
    encoder: StrPath | None = None,
    vectors: Mapping[str, np.ndarray] | None = None,
) -> dict[str, Sense]:
    """Each predicate's sense: by the keyword rule where that knows it, and else by its vector.

    Args:
        vectors: (D,) for each name, in place of an encoder's. Their names that the rule knows
            are then the examples. A name that has no vector, or no example, is a sense of its own.
    """
    senses = english_senses(predicates)
    unknown = [name for name in predicates if name not in senses]
    if unknown and vectors is None:
        senses |= senses_by_encoder(unknown, encoder or default_encoder(predicates), bool(senses))
    elif unknown and vectors is not None:
        examples = [name for name in vectors if known_sense(name)]
        if examples and (given := [name for name in unknown if name in vectors]):
            points, anchors = (np.stack([vectors[n] for n in some]) for some in (given, examples))
            nearest = _nearest(points, anchors, list(map(sense_of, examples)))
            senses |= zip(given, nearest, strict=True)
    return {n: senses.get(n) or known_sense(n) or Sense(n, n, n) for n in predicates}


def senses_by_encoder(
    predicates: Sequence[str], encoder: StrPath, is_english: bool
) -> dict[str, Sense]:
    points, examples = sentence_vectors(predicates, encoder), _examples(str(encoder), is_english)
    nearest = _nearest(points, examples, list(example_senses(is_english).values()))
    return dict(zip(predicates, nearest, strict=True))


def default_encoder(predicates: Sequence[str]) -> str:
    """The small English encoder for an English list, and the multilingual one for any other."""
    return DEFAULT_ENCODER if english_senses(predicates) else MULTILINGUAL_ENCODER


def sentence_vectors(predicates: Sequence[str], encoder: StrPath) -> np.ndarray:
    """(K, D) unit vectors of the predicates in a short sentence."""
    try:
        return embed([_FRAME.format(plain_name(name)) for name in predicates], encoder)
    except InputError as error:
        names = some_of([repr(name) for name in predicates], 3)
        raise InputError(
            f"finding a parent for {names} takes a text encoder, or a hierarchy file: "
            f"{error.__cause__ or error}"
        ) from None


def example_senses(is_english: bool) -> dict[str, Sense]:
    if is_english:  # The rule has the prepositions, so a word that it lacks is a verb.
        return {name: sense_of(name) for name in verb_phrases()}
    verbs = "sits", "stands", "lies", "walks"
    postures = [f"{verb} {place}" for verb in verbs for place in _PLACES.split(", ")]
    senses = {name: sense_of(name) for name in [*_ENGLISH.split(", "), *postures]}
    for sense, names in _OTHER_LANGUAGES.items():
        senses |= dict.fromkeys(names.split(", "), SENSES[sense])
    return senses


@lru_cache(maxsize=2)
def _examples(encoder: str, is_english: bool) -> np.ndarray:
    return sentence_vectors(list(example_senses(is_english)), encoder)


def _nearest(points: np.ndarray, examples: np.ndarray, senses: list[Sense]) -> list[Sense]:
    """The sense of each point's nearest example: by the cosine, seen from the examples' mean."""
    centre = examples.mean(0)
    directions = examples - centre
    directions /= np.linalg.norm(directions, axis=1, keepdims=True).clip(min=1e-12)
    return [senses[index] for index in ((points - centre) @ directions.T).argmax(1)]


def split_by_vectors(
    groups: list[list[str]], count: int, encoder: StrPath, seed: int
) -> list[list[str]]:
    """Cut the most scattered group in two by k-means, until there are `count` or none can be."""
    if len(groups) >= count:
        return groups
    names = [name for group in groups for name in group]
    vectors = dict(zip(names, sentence_vectors(names, encoder), strict=True))

    def points(group: list[str]) -> np.ndarray:
        return np.array([vectors[name] for name in group], np.float64)

    def with_scatter(group: list[str]) -> tuple[float, list[str]]:
        return points(group).var(0).sum() * len(group), group

    scattered = sorted(map(with_scatter, groups))
    while len(scattered) < count:
        _, widest = scattered[-1]
        if len(halves := kmeans_groups(widest, points(widest), 2, seed)) < 2:
            break
        scattered = sorted([*scattered[:-1], *map(with_scatter, halves)])
    return [group for _, group in scattered]
