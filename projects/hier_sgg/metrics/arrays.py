"""Grouping and joining without Python loops, so that many images cost one NumPy call."""

import numpy as np


def ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`arange(start, start + count)` for each start and count, concatenated."""
    return np.arange(counts.sum()) + np.repeat(starts - (counts.cumsum() - counts), counts)


def run_starts(keys: np.ndarray) -> np.ndarray:
    """A mask of the entries that differ from the one before."""
    starts = np.ones(len(keys), bool)
    starts[1:] = keys[1:] != keys[:-1]
    return starts


def run_places(keys: np.ndarray) -> np.ndarray:
    """Each entry's place, from 0, in its run of equal keys."""
    index = np.arange(len(keys))
    return index - np.maximum.accumulate(index * run_starts(keys))


def best_first(groups: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The stable order by rising group, then by falling score, for float32 scores of 0 or more."""
    # Such floats sort as their bits do, so one integer holds both keys. `abs` is for -0.0.
    return np.argsort((groups << 32) - np.abs(scores).view(np.int32), kind="stable")


def join(left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every (i, j) with `left[i] == right[j]`, as two arrays sorted by i, then j."""
    order = np.argsort(right, kind="stable")
    starts = np.searchsorted(right[order], left, "left")
    counts = np.searchsorted(right[order], left, "right") - starts
    return np.repeat(np.arange(len(left)), counts), order[ranges(starts, counts)]


def largest(values: np.ndarray, count: int | None) -> np.ndarray:
    """A mask of the `count` largest values along the last axis. Earlier ones win ties."""
    if count is None or count >= values.shape[-1]:
        return np.ones(values.shape, bool)
    cut = np.partition(values, -count, axis=-1)[..., -count, None]
    mask = values >= cut
    if np.count_nonzero(mask) == count * cut.size:
        return mask
    above = values > cut
    room = count - above.sum(axis=-1, keepdims=True)
    return above | (mask & ((mask ^ above).cumsum(axis=-1, dtype=np.int32) <= room))
