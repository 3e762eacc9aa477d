"""Scoring every relation of a data set against a query. It has I images and R relations."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hier_sgg.annotations import Dataset, open_dataset
from hier_sgg.errors import at_least_one
from hier_sgg.files import StrPath
from hier_sgg.structures.scene_graph import UNNAMED, triplet_score
from hier_sgg.words import DEFAULT_ENCODER

from .moments import moments
from .query import ANY, Pattern
from .wording import Wording

LIMIT = 20
_ALL = slice(None)
_PREDICTIONS = "predictions.jsonl", "inference/predictions.jsonl"


@dataclass(frozen=True)
class Relation:
    """A stored relation, in the data's own words. `index` is its place in its graph.

    Where a closest match has only the things, the other parts are "" and `index` is None.
    """

    subject: str
    predicate: str
    object: str
    index: int | None = None

    def __str__(self) -> str:
        parts = filter(None, (self.subject, self.predicate, self.object))
        return (" " if self.predicate else " and ").join(parts)


@dataclass(frozen=True)
class Match:
    """A photo, or a stretch of a video, that answers a query.

    Attributes:
        subject, predicate, object: the first of `relations`.
        score: the triplet's score times how well its words fit. For several, the geometric mean.
        relations: the best answer to each relation of the query.
        index: the graph's place in the data set.
        frame, time: in a video, the stretch's best frame, and its time in seconds.
        start, end: the times of the stretch's first and last frame.
    """

    file_name: str
    subject: str
    predicate: str
    object: str
    score: float
    relations: tuple[Relation, ...]
    index: int
    frame: int | None = None
    time: float | None = None
    start: float | None = None
    end: float | None = None


def search(
    query: str,
    source: StrPath | Dataset,
    limit: int | None = LIMIT,
    *,
    closest: bool = False,
    encoder: StrPath = DEFAULT_ENCODER,
) -> list[Match]:
    """The photos and moments that show `query`, such as "person on a horse", best first.

    Args:
        source: a predictions file, its folder or any data set.
        limit: the most matches to return; None for all.
        closest: also return those that have only a part of the query, such as its things. The
            score is then a mean over the parts.
        encoder: asked only about words that neither the data nor the built-in tables have.
    """
    return SearchIndex(source, encoder=encoder).search(query, limit, closest=closest)


class SearchIndex:
    """A data set as it was when it was opened, ready for many queries.

    Args:
        images: as in `open_dataset`. The others are as in `search`.
    """

    def __init__(
        self,
        source: StrPath | Dataset,
        images: StrPath | None = None,
        *,
        encoder: StrPath = DEFAULT_ENCODER,
    ) -> None:
        if not isinstance(source, Dataset):
            files = (Path(source, name).expanduser() for name in _PREDICTIONS)
            source = open_dataset(next(filter(Path.is_file, files), source), images)
        self.dataset = dataset = source
        relations, labels = dataset.relations(), dataset.labels()
        first, second, predicates = np.ascontiguousarray(relations.T)
        self._subjects, self._objects = labels[first], labels[second]
        starts = np.vstack([(0, 0), dataset.counts().cumsum(0)])
        self._object_starts, self._starts = np.ascontiguousarray(starts.T)

        scores, chances = dataset.column("scores"), dataset.column("predicate_scores")
        scores = np.ones(len(labels), np.float32) if scores is None else scores
        self._labels, self._object_scores = labels, scores
        self._scores = triplet_score(
            scores[first], scores[second], 1 if chances is None else chances
        )

        # Parents follow the predicates, so that a relation that stepped back has a name too.
        names = [*dataset.vocabulary.predicates, *dataset.parents]
        parent_of = np.full(len(names), -1)
        if (parents := dataset.column("parents")) is not None:
            parents = np.where(parents >= 0, parents + len(dataset.vocabulary.predicates), -1)
            predicates = np.where(predicates >= 0, predicates, parents)
            parent_of[predicates[parents >= 0]] = parents[parents >= 0]
        self._predicates = predicates
        self.wording = Wording(dataset.vocabulary.objects, names, parent_of, encoder)

    def search(
        self, query: str, limit: int | None = LIMIT, *, closest: bool = False
    ) -> list[Match]:
        """As the function `search`."""
        if limit is not None:
            at_least_one("limit", limit)
        patterns = self.wording.parse(query)
        scores = self.scores(patterns, closest=closest)
        frames, matches = self.dataset.frames(), []
        for image, first, last in moments(self.dataset, scores).T[:limit].tolist():
            answers = (self._best_answer(pattern, image) for pattern in patterns)
            relations = tuple(dict.fromkeys(filter(str, answers)))
            matches.append(
                Match(
                    self.dataset.file_name(image),
                    relations[0].subject,
                    relations[0].predicate,
                    relations[0].object,
                    float(scores[image]),
                    relations,
                    image,
                    None if frames[image] < 0 else int(frames[image]),
                    *(self.dataset.time(index) for index in (image, first, last)),
                )
            )
        return matches

    def scores(self, patterns: Sequence[Pattern], *, closest: bool = False) -> np.ndarray:
        """(I,) each image's score, or 0 if it is no match."""
        each = [_best_of_each(self._relation_scores(one), self._starts) for one in patterns]
        if closest:
            parts = [self.name_scores(names) for one in patterns for names in one.named_ends()]
            return np.mean(parts + each, axis=0)
        return np.prod(np.power(each, 1 / len(patterns)), axis=0)

    def name_scores(self, names: Sequence[str]) -> np.ndarray:
        """(I,) the score of each image's best object of any of these names, related or not."""
        scores = self.wording.name_fits(*names)[self._labels] * self._object_scores
        return _best_of_each(scores, self._object_starts)

    def commonest(self, pattern: Pattern, count: int = 5) -> list[tuple[str, int]]:
        """The wordings of the relations that answer a pattern most often, with their counts."""
        rows = np.flatnonzero(self._relation_scores(pattern))
        names, predicates = len(self.wording.names) + 1, len(self.wording.predicates)
        codes = (self._subjects * predicates + self._predicates)[rows] * names + self._objects[rows]
        _, places, counts = np.unique(codes, return_index=True, return_counts=True)
        order = np.argsort(-counts, kind="stable")[:count]
        return [(str(self._relation(rows[places[i]], 0)), int(counts[i])) for i in order]

    def _relation_scores(self, pattern: Pattern, rows: slice = _ALL) -> np.ndarray:
        subjects, objects = self._subjects[rows], self._objects[rows]
        predicates, fits = self._predicates[rows], np.zeros(len(subjects), np.float32)
        for reading in self.wording.readings(pattern):
            if reading.predicates.any():
                ends = reading.subjects[subjects] * reading.objects[objects]
                np.maximum(fits, ends * reading.predicates[predicates], out=fits)
        return fits * self._scores[rows]

    def _best_answer(self, pattern: Pattern, image: int) -> Relation:
        """The image's best relation for the pattern, or else its things."""
        start, end = self._starts[image : image + 2].tolist()
        if (scores := self._relation_scores(pattern, slice(start, end))).any():
            return self._relation(start + int(scores.argmax()), int(scores.argmax()))
        labels = self._labels[slice(*self._object_starts[image : image + 2])]
        subject, target = (self._best_name(names, labels) for names in pattern.ends())
        return Relation(subject, "", target)

    def _best_name(self, names: Sequence[str], labels: np.ndarray) -> str:
        fits = self.wording.name_fits(*names)[labels]
        return self.wording.names[labels[fits.argmax()]] if ANY not in names and fits.any() else ""

    def _relation(self, row: int, index: int) -> Relation:
        names = self.wording.names
        labels = self._subjects[row], self._objects[row]
        subject, target = (names[label] if label >= 0 else UNNAMED for label in labels)
        return Relation(subject, self.wording.predicates[self._predicates[row]], target, index)


def _best_of_each(scores: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """(I,) the highest of each image's scores, given (I + 1,) where those start; 0 for none."""
    best, has_any = np.zeros(len(starts) - 1), np.diff(starts) > 0
    best[has_any] = np.maximum.reduceat(scores, starts[:-1][has_any])
    return best
