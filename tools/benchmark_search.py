"""How often a photo's own relations, asked as queries, bring it among the first ten photos.

The search on names alone matches names in the same way, sees every detected object, and needs only
one of the names. A photo that ties with others counts by its chance of being among the ten.
"""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np

from hier_sgg.annotations import open_dataset
from hier_sgg.errors import InputError, exit_on_bad_input
from hier_sgg.graphs.search import SearchIndex
from hier_sgg.graphs.search.query import Pattern

RESAMPLES = 2000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("truth", help="a data set, whose relations are the queries")
    parser.add_argument("predictions", help="the graphs of the same photos")
    parser.add_argument("--first", type=int, default=10, metavar="N", help="in place of ten")
    args = parser.parse_args()
    index = SearchIndex(args.predictions)
    if not (queries := queries_by_photo(args.truth, index)):
        raise InputError(f"{args.predictions} has none of the photos of {args.truth}")
    print(f"Recall at {args.first} among {len(index.dataset):,} photos, in percent\n")
    print(
        "| A query is | Queries | Names alone | `search` | `--closest` | Its gain, 95% interval |"
    )
    print("|---|--:|--:|--:|--:|--:|")
    together = {photo: [", ".join(texts)] for photo, texts in queries.items()}
    for title, asked in ("one relation", queries), ("all of a photo's relations", together):
        hits = defaultdict(list)
        for photo, texts in asked.items():
            for patterns in map(index.wording.parse, texts):
                hits[photo].append(
                    [hit(one, photo, args.first) for one in methods(index, patterns)]
                )
        totals = np.array([np.sum(rows, axis=0) for rows in hits.values()])
        counts = np.array([len(rows) for rows in hits.values()])
        recalls = " | ".join(f"{100 * total / counts.sum():.1f}" for total in totals.sum(0))
        low, high = interval(100 * (totals[:, 2] - totals[:, 0]), counts)
        print(f"| {title} | {counts.sum():,} | {recalls} | {low:+.1f} to {high:+.1f} |")


def queries_by_photo(truth: str, index: SearchIndex) -> dict[int, list[str]]:
    """Each photo's distinct relations as text, by its place in the index."""
    photos = {PurePath(name).stem: row for row, name in enumerate(index.dataset.file_names())}
    queries = {}
    for graph in open_dataset(truth):
        names, rows = graph.label_names, zip(graph.pairs, graph.predicate_names, strict=True)
        if len(graph.pairs) and (photo := photos.get(PurePath(graph.file_name).stem)) is not None:
            queries[photo] = sorted({f"{names[a]} {name} {names[b]}" for (a, b), name in rows})
    return queries


def methods(index: SearchIndex, patterns: Sequence[Pattern]) -> list[np.ndarray]:
    """Each photo's score by names alone, by the search, and by the search for the closest."""
    by_names = sum(index.name_scores(names) for one in patterns for names in one.named_ends())
    return [np.asarray(by_names), index.scores(patterns), index.scores(patterns, closest=True)]


def hit(scores: np.ndarray, photo: int, first: int) -> float:
    if not scores[photo]:
        return 0.0
    places_left = first - (scores > scores[photo]).sum()
    return float(np.clip(places_left / (scores == scores[photo]).sum(), 0, 1))


def interval(gains: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """A bootstrap over the photos, given each one's summed gain and its number of queries."""
    draws = np.random.default_rng(0).integers(len(gains), size=(RESAMPLES, len(gains)))
    return np.percentile(gains[draws].sum(1) / counts[draws].sum(1), [2.5, 97.5])


if __name__ == "__main__":
    with exit_on_bad_input():
        main()
