"""The `keyword` method: the rule behind the paper's Manual Clustering."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cache
from itertools import combinations, product

from .lexicon import PLACES, Sense, are_opposite, stems_of

Cluster = tuple[Sense, ...]


def keyword_groups(
    senses: Mapping[str, Sense], count: int, sides_are_near: bool = True
) -> list[list[str]]:
    """Group predicates by their senses, then merge the groups down to at most `count`.

    The closest groups merge first, and among those the smallest. Opposites merge last.

    Args:
        sides_are_near: whether "left of" and "right of" may meet in a group that has "near".
    """
    by_sense = defaultdict(list)
    for name, sense in senses.items():
        by_sense[sense].append(name)
    clusters: list[Cluster] = [(sense,) for sense in sorted(by_sense)]

    @cache
    def cost(pair: tuple[Cluster, Cluster]) -> tuple[int, ...]:
        small, large = sorted(sum(len(by_sense[sense]) for sense in cluster) for cluster in pair)
        return _distance(*pair, sides_are_near), small, -large

    while len(clusters) > count:
        first, second = min(combinations(clusters, 2), key=cost)
        clusters.remove(second)
        clusters[clusters.index(first)] += second
    return [[name for sense in cluster for name in by_sense[sense]] for cluster in clusters]


def _distance(first: Cluster, second: Cluster, sides_are_near: bool) -> int:
    """0 within a kind, 1 within a family, 2 or 3 for unrelated senses, and 4 for opposites."""
    first_kinds, second_kinds = ({sense.kind for sense in cluster} for cluster in (first, second))
    sides = (
        ("left of", "right of") if sides_are_near and "near" in first_kinds | second_kinds else ()
    )
    if any(are_opposite(a, b) and a.kind not in sides for a, b in product(first, second)):
        return 4
    if first_kinds & second_kinds:
        return 0
    if {sense.family for sense in first} & {sense.family for sense in second}:
        return 1
    return 2 if len({sense.family in PLACES for sense in first + second}) == 1 else 3


def split_groups(groups: list[list[str]], count: int) -> list[list[str]]:
    """Until there are `count`, the largest group gives up the forms of its commonest first word."""
    heap = [(-len(group), sorted((stems_of(name), name) for name in group)) for group in groups]
    heapq.heapify(heap)
    while len(heap) < count:
        _, group = heapq.heappop(heap)
        commonest, _ = Counter(stems[:1] for stems, _ in group).most_common(1)[0]
        forms = [member for member in group if member[0][:1] == commonest]
        others = [member for member in group if member[0][:1] != commonest]
        for part in (forms, others) if others else (forms[:-1], forms[-1:]):
            heapq.heappush(heap, (-len(part), part))
    return [[name for _, name in group] for _, group in heap]
