"""The user's words: reading them, matching them with known names, and their vectors."""

from .encoder import DEFAULT_ENCODER, MULTILINGUAL_ENCODER, embed
from .lists import MAX_WORDS, WORD_LISTS, Words, read_aliases, read_words
from .matching import Aliases, Kind, match_names
from .nearness import closest_names, word_of_each
from .spelling import object_key, plain_name, predicate_key

__all__ = [
    "DEFAULT_ENCODER",
    "MAX_WORDS",
    "MULTILINGUAL_ENCODER",
    "WORD_LISTS",
    "Aliases",
    "Kind",
    "Words",
    "closest_names",
    "embed",
    "match_names",
    "object_key",
    "plain_name",
    "predicate_key",
    "read_aliases",
    "read_words",
    "word_of_each",
]
