"""The names that a model knows, and the words that it answers in."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from detectron2.config import CfgNode

from hier_sgg.errors import InputError, some_of
from hier_sgg.hierarchy import Hierarchy, hierarchy_for
from hier_sgg.structures import Vocabulary
from hier_sgg.words import WORD_LISTS, Kind, match_names, read_words, word_of_each
from hier_sgg.words.kinds import lineage

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class LabelSpace:
    """What a model was built for. A config and a model file hold it as MODEL.DATA.

    Attributes:
        parent_index: each predicate's place in `parents`.
        object_counts, predicate_counts: how often training saw each name.
        detected: the classes of the source of objects, if they are not all of `objects`.
        synonyms: whether a pretrained detector's classes meet these by synonyms too.
        origins: for each class, the place of the one that fine-tuning started it from, or -1.
            Empty if there is none.
    """

    objects: tuple[str, ...]
    predicates: tuple[str, ...]
    parents: tuple[str, ...]
    parent_index: tuple[int, ...]
    object_counts: tuple[int, ...]
    predicate_counts: tuple[int, ...]
    detected: tuple[str, ...] = ()
    synonyms: bool = field(default=False, compare=False)
    origins: tuple[int, ...] = ()

    @classmethod
    def of(cls, cfg: CfgNode) -> "LabelSpace":
        if not cfg.MODEL.DATA.OBJECTS:
            raise InputError(
                "the config has no classes yet: call hier_sgg.configure_from_data(cfg)"
            )
        return cls.from_settings(cfg.MODEL.DATA)

    @classmethod
    def from_settings(cls, data: Mapping[str, Any]) -> "LabelSpace":
        values: dict[str, Any] = {
            key.lower(): x if isinstance(x, bool) else tuple(x) for key, x in data.items()
        }
        return cls(**values)

    def settings(self) -> dict[str, Any]:
        """The content of MODEL.DATA."""
        values = {name.upper(): getattr(self, name) for name in self.__dataclass_fields__}
        return {key: x if isinstance(x, bool) else list(x) for key, x in values.items()}

    def write_to(self, cfg: CfgNode) -> None:
        if cfg.is_frozen():
            raise InputError("the config is frozen: fill in its classes before cfg.freeze()")
        cfg.MODEL.DATA.update(self.settings())

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.objects, self.predicates)

    @cached_property
    def hierarchy(self) -> Hierarchy:
        groups: dict[str, list[str]] = {parent: [] for parent in self.parents}
        for predicate, parent in zip(self.predicates, self.parent_index, strict=True):
            groups[self.parents[parent]].append(predicate)
        return Hierarchy(groups, self.predicates)

    @property
    def source_classes(self) -> tuple[str, ...]:
        return self.detected or self.objects

    @cached_property
    def origin_of(self) -> dict[str, str]:
        """Such as {"man": "person"}."""
        return {self.objects[i]: self.objects[j] for i, j in enumerate(self.origins) if j >= 0}

    def founder_of(self, name: str) -> str:
        """The class at the end of that class's chain of origins."""
        return self.founder_of(self.origin_of[name]) if name in self.origin_of else name


@dataclass(frozen=True, eq=False)
class OutputWords:
    """The words of a model's output: TEST.OBJECTS and TEST.PREDICATES, or else its own.

    Attributes:
        of_class: (C,) for each of the model's classes, its word in `vocabulary`, or -1.
        detected_as: for each object word that was asked for, the detector's classes that take it.
        kinds: for a detected class that several words stand for, as "man" and "woman" do for
            "person", the classes of those words. The relation head chooses among them.
    """

    vocabulary: Vocabulary
    hierarchy: Hierarchy
    of_class: np.ndarray
    detected_as: Mapping[str, list[str]] = field(default_factory=dict)
    kinds: Mapping[int, list[int]] = field(default_factory=dict)

    @classmethod
    def of(cls, cfg: CfgNode) -> "OutputWords":
        objects = listed_words(cfg.TEST.OBJECTS, "objects")
        return _output_words(
            LabelSpace.of(cfg), objects, listed_words(cfg.TEST.PREDICATES, "predicates")
        )

    def log_detection(self) -> None:
        """Say which words the model's own detector finds under other names, and which it cannot."""
        for word, classes in self.detected_as.items():
            if classes and match_names(classes, [word]).count(-1):
                logger.info(f"{word!r} is found as the model's {some_of(list(map(repr, classes)))}")
        if lacking := [repr(word) for word, classes in self.detected_as.items() if not classes]:
            logger.warning(
                f"The model's own detector cannot find {some_of(lacking)}. "
                "Give their boxes, or use a detector that knows them"
            )


def listed_words(words: Sequence[str], kind: Kind) -> tuple[str, ...]:
    """The words of a setting, which lists them or names a shipped list, as [vrd] does."""
    if len(words) == 1 and words[0] in WORD_LISTS:
        return read_words(words[0], kind)
    return read_words(list(words), kind) if words else ()


@lru_cache(maxsize=8)  # The model, its evaluator and its pictures all ask.
def _output_words(
    labels: LabelSpace, objects: tuple[str, ...], predicates: tuple[str, ...]
) -> OutputWords:
    of_class, kinds = np.arange(len(labels.objects)), {}
    detected_as: dict[str, list[str]] = {word: [] for word in objects}
    if objects:
        own_word = np.array(match_names(labels.objects, objects))
        detectable = np.flatnonzero(
            np.array(match_names(labels.objects, labels.source_classes)) >= 0
        )
        # Only a class that the detector finds may stand in for a word that is not its name.
        of_class = own_word.copy()
        of_class[detectable] = word_of_each([labels.objects[row] for row in detectable], objects)
        kinds = _kinds_to_tell_apart(labels, detectable.tolist(), own_word, of_class)
        for row in detectable.tolist():
            for word in set(of_class[kinds.get(row, [row])].tolist()) - {-1}:
                detected_as[objects[word]].append(labels.objects[row])
    return OutputWords(
        Vocabulary(objects or labels.objects, predicates or labels.predicates),
        hierarchy_for(predicates, labels.hierarchy) if predicates else labels.hierarchy,
        of_class,
        detected_as,
        kinds,
    )


def _kinds_to_tell_apart(
    labels: LabelSpace, detectable: list[int], own_word: np.ndarray, of_class: np.ndarray
) -> dict[int, list[int]]:
    """Only classes that photos have shown can be told apart."""
    shown = np.flatnonzero((of_class >= 0) & (np.array(labels.object_counts) > 0)).tolist()
    special = {row: lineage(labels.objects[row]) for row in shown if row not in detectable}
    kinds = {}
    for row in (row for row in detectable if own_word[row] < 0 <= of_class[row]):
        general = lineage(labels.objects[row])
        rows = [other for other, kind in special.items() if (kind.steps_to(general) or 0) > 0]
        if of_class[row] in of_class[rows] and len(set(of_class[rows])) > 1:
            kinds[row] = rows
    return kinds
