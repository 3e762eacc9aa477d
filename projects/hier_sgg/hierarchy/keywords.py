"""The `keyword` method: the rule behind the paper's Manual Clustering."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

from .lexicon import OPPOSITES, PLACES, Sense, sense_of, stems_of


def keyword_groups(predicates: Sequence[str], count: int) -> list[list[str]]:
    """Group predicates by their keyword's meaning, then merge them down to at most `count`.

    The closest groups merge first, and among those the smallest. Opposites merge last.
    """
    by_sense = defaultdict(list)
    for name in predicates:
        by_sense[sense_of(name)].append(name)
    clusters = [[sense] for sense in sorted(by_sense)]

    def cost(pair: tuple[list[Sense], list[Sense]]) -> tuple[int, ...]:
        small, large = sorted(sum(len(by_sense[sense]) for sense in cluster) for cluster in pair)
        return _distance(*pair), small, -large

    while len(clusters) > count:
        first, second = min(combinations(clusters, 2), key=cost)
        clusters.remove(second)
        first += second
    return [[name for sense in cluster for name in by_sense[sense]] for cluster in clusters]


def _distance(first: list[Sense], second: list[Sense]) -> int:
    """0 within a kind, 1 within a family, 2 or 3 for unrelated senses, and 4 for opposites."""
    ours, theirs = ({sense.kind for sense in cluster} for cluster in (first, second))
    for one, other in OPPOSITES:
        both_near = one == "left of" and "near" in ours | theirs  # Either side is also "near".
        if not both_near and (
            (one in ours and other in theirs) or (other in ours and one in theirs)
        ):
            return 4
    if ours & theirs:
        return 0
    if {sense.family for sense in first} & {sense.family for sense in second}:
        return 1
    return 2 if len({sense.family in PLACES for sense in first + second}) == 1 else 3


def split_groups(groups: list[list[str]], count: int) -> list[list[str]]:
    """Halve the largest group until there are `count`, keeping the forms of one verb together."""
    heap = [(-len(group), sorted((stems_of(name), name) for name in group)) for group in groups]
    heapq.heapify(heap)
    while len(heap) < count:
        _, group = heapq.heappop(heap)
        cut = min(
            range(1, len(group)),
            key=lambda i: (group[i - 1][0][:1] == group[i][0][:1], abs(2 * i - len(group))),
        )
        for half in (group[:cut], group[cut:]):
            heapq.heappush(heap, (-len(half), half))
    return [[name for _, name in group] for _, group in heap]
