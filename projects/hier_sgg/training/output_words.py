"""The words of a model that knows more than its data has: those to score it in, and to save.

In the figures of a set that says "man", the model's "person" and its hundreds of other predicates
would only take places in the ranking. Its file, though, answers in old and new words alike.
"""

from collections.abc import Iterator

from detectron2.config import CfgNode

from hier_sgg.checkpoint.weights import Weights
from hier_sgg.data import LabelSpace, OutputWords, load_dataset
from hier_sgg.structures import Vocabulary
from hier_sgg.words import Kind, match_names

_KINDS: tuple[Kind, ...] = ("objects", "predicates")


def score_in_data_words(cfg: CfgNode, train: Vocabulary, weights: Weights) -> None:
    """Set TEST.OBJECTS and PREDICATES to the known words of `train` and the config's other sets."""
    labels, others = LabelSpace.of(cfg), (*cfg.DATASETS.TEST, *cfg.DATASETS.VAL)
    sets = [train, *(load_dataset(name).vocabulary for name in others)]
    for kind in _not_chosen(cfg, weights):
        names, words = [name for one in sets for name in getattr(one, kind)], dict[int, str]()
        for name, row in zip(names, match_names(names, getattr(labels, kind), kind), strict=True):
            words.setdefault(row, name)
        cfg.TEST[kind.upper()] = [name for row, name in words.items() if row >= 0]


def answer_in_all_words(cfg: CfgNode, data: Vocabulary, start: Weights) -> None:
    """Set them to the words of `data`, and those that `start` answered in."""
    labels = LabelSpace.of(cfg)
    earlier = OutputWords.of(start.info.cfg).vocabulary if start.info else labels.vocabulary
    for kind in _not_chosen(cfg, start):
        known, new, old = (getattr(words, kind) for words in (labels, data, earlier))
        rows = zip(old, match_names(old, known, kind), strict=True)
        kept = [name for name, row in rows if row < 0 or known[row] not in new]
        cfg.TEST[kind.upper()] = [*new, *kept]


def has_output_words(weights: Weights) -> bool:
    """Whether their file lists the words to answer in, as that of a fine-tuned model does."""
    info = weights.info
    return info is not None and bool(info.cfg.TEST.OBJECTS or info.cfg.TEST.PREDICATES)


def _not_chosen(cfg: CfgNode, weights: Weights) -> Iterator[Kind]:
    """The kinds for which the config asks for no words, or only for those that `weights` have."""
    for kind in _KINDS:
        asked = list(cfg.TEST[kind.upper()])
        if not asked or (weights.info and asked == list(weights.info.cfg.TEST[kind.upper()])):
            yield kind
