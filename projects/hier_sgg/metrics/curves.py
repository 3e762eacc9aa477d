"""R@50 against mR@50 as logit adjustment varies. A model is better only if its whole curve is.

A curve is a (1 + ROUNDS, T, 2) array: R@50 and mR@50 in percent at each of the T `TAUS`, first as
measured and then in each round of a bootstrap over images. The rounds' weights depend only on the
number of images, so curves of one test set are paired.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from hier_sgg.structures import Candidates, adjust_for_prior

from .intervals import Interval, bootstrap
from .protocols import Protocol
from .scorer import Scorer
from .truth import GroundTruth

TAUS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8)
REFERENCE_TAU = 0.3


def adjustment_curve(
    truth: GroundTruth,
    predictions: Iterable[tuple[int, Candidates]],
    counts: Sequence[int],
    task: str,
) -> np.ndarray:
    """The curve, by the VG150 rules, of unadjusted candidates with their images' indices."""
    scorers = [Scorer(truth, [Protocol("vg150", (50,))], task) for _ in TAUS]
    prior = np.array(counts, np.float32)
    for image, candidates in predictions:
        for tau, scorer in zip(TAUS, scorers, strict=True):
            scores = adjust_for_prior(candidates.scores, prior, tau)
            scorer.add(image, replace(candidates, scores=scores))
    results = [result for scorer in scorers for result in scorer.results().values()]
    recalls = [(x.recall(x.main, 50), x.predicate_recall(50)) for x in results]
    return 100 * bootstrap(
        lambda w: [(r(w)[0], np.nan_to_num(each(w)).mean()) for r, each in recalls], len(truth)
    )


def mean_recall_gain(curve: np.ndarray, reference: np.ndarray) -> Interval:
    """How far `curve` is above `reference` in mR@50, at the R@50 that has at τ = 0.3.

    It is NaN if the curve never reaches that R@50. In a round where it does not, its end counts.
    """
    targets = reference[:, TAUS.index(REFERENCE_TAU)]
    if not curve[0, -1, 0] <= targets[0, 0] <= curve[0, :, 0].max():
        return Interval(np.nan, np.nan, np.nan)
    return Interval.from_draws(_mean_recalls_at(curve, targets[:, 0]) - targets[:, 1])


def gain_over_adjustment(curve: np.ndarray, reference: np.ndarray) -> Interval:
    """How far `curve` at τ = 0 is above `reference` in mR@50, where that has the same R@50.

    It is NaN below the lowest R@50 of `reference`. Above the highest, that end counts.
    """
    recalls, means = curve[:, 0].T
    if recalls[0] < reference[0, -1, 0]:
        return Interval(np.nan, np.nan, np.nan)
    return Interval.from_draws(means - _mean_recalls_at(reference, recalls))


def _mean_recalls_at(curve: np.ndarray, recalls: np.ndarray) -> np.ndarray:
    """Each round's mR@50, at that round's entry of `recalls`."""
    rounds = zip(recalls, curve[:, ::-1].swapaxes(1, 2), strict=True)
    # From the largest τ down, R@50 rises, but for noise.
    return np.array([np.interp(at, np.maximum.accumulate(x), y) for at, (x, y) in rounds])
