"""Seeded k-means over named points."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

_RESTARTS = 50


def kmeans_groups(
    names: Sequence[str], points: np.ndarray, count: int, seed: int
) -> list[list[str]]:
    """Cluster (K, D) points into `count` groups of names, or fewer if too few points differ."""
    from sklearn.cluster import KMeans
    from threadpoolctl import threadpool_limits

    count = min(count, len(np.unique(points.round(9), axis=0)))
    restarts = _RESTARTS if len(names) <= 1000 else 3
    with threadpool_limits(1):  # The order of a parallel sum could decide a tie.
        model = KMeans(count, n_init=restarts, random_state=seed).fit(points)
    groups = defaultdict(list)
    for name, label in zip(names, model.labels_, strict=True):
        groups[label].append(name)
    return list(groups.values())
