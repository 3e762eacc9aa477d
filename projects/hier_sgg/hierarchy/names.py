"""Predicate names as people type them: their words, their mirror images, and lists of them."""

import logging
import re
from collections.abc import Sequence

import numpy as np

from hier_sgg.errors import InputError
from hier_sgg.files import StrPath
from hier_sgg.words import plain_name
from hier_sgg.words.lists import names_by_line
from hier_sgg.words.spelling import FILLERS

logger = logging.getLogger(__name__)

_OTHER_SIDE = {"left": "right", "right": "left"}
# Before one of these, "right" means "directly" and "left" means "abandoned".
_NOT_A_SIDE = re.compile(
    r"above|at|behind|below|beneath|beside|by|in|inside|near|next|on|over|under"
)
_AROUND_A_SIDE = FILLERS | {"to", "on", "at", "of", "side"}


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", plain_name(name))


def side_of(words: Sequence[str]) -> str | None:
    """The side that the words name, "left" or "right", if any."""
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word in _OTHER_SIDE and not _NOT_A_SIDE.fullmatch(following):
            return word
    return None


def mirrored_predicates(predicates: Sequence[str]) -> np.ndarray:
    """(K,) int64: the index of the predicate that holds after a horizontal flip.

    That is the predicate itself, its left/right counterpart, or -1 if it names a side and has no
    counterpart. The same wording is preferred; failing that, "to the left of" becomes "right of".
    """

    def gist(words: Sequence[str]) -> tuple[str, ...]:
        return tuple(word for word in words if word not in _AROUND_A_SIDE)

    phrases = [tuple(words_of(name)) for name in predicates]
    by_wording = {words: k for k, words in enumerate(phrases)}
    by_gist = {gist(words): k for words, k in reversed(by_wording.items())}
    mirrored = np.arange(len(predicates), dtype=np.int64)
    for k, words in enumerate(phrases):
        if side_of(words):
            flipped = tuple(_OTHER_SIDE.get(word, word) for word in words)
            mirrored[k] = by_wording.get(flipped, by_gist.get(gist(flipped), -1))
    return mirrored


def read_predicate_list(path: StrPath) -> list[str]:
    """The plain names in a text file with one predicate a line. `#` starts a comment line."""
    names: dict[str, int] = {}
    for number, line in names_by_line(path):
        if not words_of(name := plain_name(line)):
            continue
        if names.setdefault(name, number) != number:
            logger.warning("%s, line %d: %r repeats line %d", path, number, name, names[name])
    if not names:
        raise InputError(f"{path} lists no predicates")
    return list(names)
