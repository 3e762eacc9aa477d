"""Scoring every relation of a data set against a query. It has I images and R relations."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hier_sgg.annotations import Dataset, open_dataset
from hier_sgg.errors import at_least_one
from hier_sgg.files import StrPath
from hier_sgg.structures.scene_graph import UNNAMED, triplet_score
from hier_sgg.words import DEFAULT_ENCODER

from .moments import moments
from .query import Pattern
from .wording import Wording

LIMIT = 20
_PREDICTIONS = "predictions.jsonl", "inference/predictions.jsonl"


@dataclass(frozen=True)
class Relation:
    """A stored relation, in the data's own words. `index` is its place in its graph."""

    subject: str
    predicate: str
    object: str
    index: int

    def __str__(self) -> str:
        return f"{self.subject} {self.predicate} {self.object}"


@dataclass(frozen=True)
class Match:
    """A photo, or a stretch of a video, that has all that was asked for.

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
    encoder: StrPath = DEFAULT_ENCODER,
) -> list[Match]:
    """The photos and moments that show `query`, such as "person on a horse", best first.

    Args:
        source: a predictions file, its folder or any data set.
        limit: the most matches to return; None for all.
        encoder: asked only about words that neither the data nor the built-in tables have.
    """
    return SearchIndex(source, encoder=encoder).search(query, limit)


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
        self._starts = np.append(0, dataset.counts()[:, 1].cumsum())

        scores, chances = dataset.column("scores"), dataset.column("predicate_scores")
        scores = np.ones(len(labels), np.float32) if scores is None else scores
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

    def search(self, query: str, limit: int | None = LIMIT) -> list[Match]:
        """As the function `search`."""
        if limit is not None:
            at_least_one("limit", limit)
        patterns = self.wording.parse(query)
        scores = np.ones(len(self.dataset))
        for pattern in patterns:
            scores *= self.image_scores(pattern) ** (1 / len(patterns))
        best, first, last = moments(self.dataset, scores)[:, :limit].tolist()
        answers = [self._best_relations(pattern, best) for pattern in patterns]
        matches, frames = [], self.dataset.frames()
        for image, start, end, *relations in zip(best, first, last, *answers, strict=True):
            matches.append(
                Match(
                    self.dataset.file_name(image),
                    relations[0].subject,
                    relations[0].predicate,
                    relations[0].object,
                    float(scores[image]),
                    tuple(dict.fromkeys(relations)),
                    image,
                    None if frames[image] < 0 else int(frames[image]),
                    *(self.dataset.time(index) for index in (image, start, end)),
                )
            )
        return matches

    def image_scores(self, pattern: Pattern) -> np.ndarray:
        """(I,) the score of each image's best answer, or 0 if it has none."""
        scores = np.zeros(len(self.dataset))
        has_any = np.diff(self._starts) > 0
        by_relation = self._relation_scores(pattern, slice(None))
        scores[has_any] = np.maximum.reduceat(by_relation, self._starts[:-1][has_any])
        return scores

    def commonest(self, pattern: Pattern, count: int = 5) -> list[tuple[str, int]]:
        """The wordings of the relations that answer a pattern most often, with their counts."""
        rows = np.flatnonzero(self._relation_scores(pattern, slice(None)))
        names, predicates = len(self.wording.names) + 1, len(self.wording.predicates)
        codes = (self._subjects * predicates + self._predicates)[rows] * names + self._objects[rows]
        _, places, counts = np.unique(codes, return_index=True, return_counts=True)
        order = np.argsort(-counts, kind="stable")[:count]
        return [(str(self._relation(rows[places[i]], 0)), int(counts[i])) for i in order]

    def _relation_scores(self, pattern: Pattern, rows: slice | np.ndarray) -> np.ndarray:
        subjects, objects = self._subjects[rows], self._objects[rows]
        predicates, fits = self._predicates[rows], np.zeros(len(subjects), np.float32)
        for reading in self.wording.readings(pattern):
            if all(part.any() for part in reading):
                ends = reading.subjects[subjects] * reading.objects[objects]
                np.maximum(fits, ends * reading.predicates[predicates], out=fits)
        return fits * self._scores[rows]

    def _best_relations(self, pattern: Pattern, images: list[int]) -> list[Relation]:
        if not images:
            return []
        spans = [np.arange(*self._starts[image : image + 2]) for image in images]
        scores = self._relation_scores(pattern, np.concatenate(spans))
        parts = np.split(scores, np.cumsum([len(span) for span in spans[:-1]], dtype=np.int64))
        places = [int(part.argmax()) for part in parts]
        return [self._relation(span[i], i) for span, i in zip(spans, places, strict=True)]

    def _relation(self, row: int, index: int) -> Relation:
        names = self.wording.names
        labels = self._subjects[row], self._objects[row]
        subject, target = (names[label] if label >= 0 else UNNAMED for label in labels)
        return Relation(subject, self.wording.predicates[self._predicates[row]], target, index)
