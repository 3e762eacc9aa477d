"""Does a model say "riding" where a caption does? It is given the true boxes and names.

Usage: python tools/benchmark_verbs.py DATA [--weights W]

It compares stepping down from the general word with the model's most likely label, with logit
adjustment, and with stepping down inside random groups. Intervals are 95% bootstraps over photos.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from named_models.predicates import plain_predicate

from hier_sgg import SceneGraphPredictor
from hier_sgg.annotations import read_image
from hier_sgg.data import load_dataset
from hier_sgg.errors import exit_on_bad_input
from hier_sgg.hierarchy import Hierarchy
from hier_sgg.hierarchy.specific import step_down, verb_of
from hier_sgg.metrics import rank_triplets
from hier_sgg.structures import Candidates, SceneGraph, adjust_for_prior

PLAIN_VERBS = {"", verb_of("wearing"), verb_of("has")}  # Any model says these.
TAUS = np.linspace(0, 1, 11)
RESAMPLES = 1000

Labels = dict[tuple[int, int], set[str]]  # The predicates of each pair.


def labels_of(graph: SceneGraph) -> Labels:
    labels: Labels = {}
    for (subject, target), name in zip(graph.pairs.tolist(), graph.predicate_names, strict=True):
        labels.setdefault((subject, target), set()).add(plain_predicate(name))
    return labels


def verbs_said(truth: Sequence[Labels], graphs: Sequence[SceneGraph]) -> tuple[float, float, int]:
    """Of the pairs with a verb, the percentage that get it; of the other annotated pairs, the
    percentage that get any; and how many of the first there are."""
    hits, extra = [], []
    for labels, graph in zip(truth, graphs, strict=True):
        said = labels_of(graph)
        for pair, names in labels.items():
            verbs, own = ({*map(verb_of, x)} - PLAIN_VERBS for x in (names, said.get(pair, ())))
            hits += [bool(verbs & own)] * bool(verbs)
            extra += [bool(own)] * (not verbs)
    return 100 * np.mean(hits), 100 * np.mean(extra), len(hits)


def tally(
    truth: Sequence[Labels], graphs: Sequence[SceneGraph], hierarchy: Hierarchy
) -> np.ndarray:
    """(3, photos, K): each predicate's annotations, those in the 50 best, and those by parent."""
    index = {name: row for row, name in enumerate(hierarchy.predicates)}
    counts = np.zeros((3, len(truth), len(index)))
    for photo, (labels, graph) in enumerate(zip(truth, graphs, strict=True)):
        said = labels_of(graph.select_relations(slice(50)))
        for pair, names in labels.items():
            own = said.get(pair, set())
            for name in names & index.keys():
                parent = hierarchy.parent_of(name) in map(hierarchy.parent_of, own)
                counts[:, photo, index[name]] += 1, name in own, parent
    return counts


def recalls(counts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(3, n) R@50, mR@50 and the parents' R@50, for (n, photos) weights of the photos."""
    totals, hits, parents = counts
    by_photo = [
        weights @ (x.sum(1) / totals.sum(1).clip(1)) / (weights @ totals.any(1))
        for x in (hits, parents)
    ]
    seen = weights @ (totals > 0)
    mean = ((weights @ (hits / totals.clip(1))) / seen.clip(1)).sum(1) / (seen > 0).sum(1)
    return 100 * np.stack([by_photo[0], mean, by_photo[1]])


def report(
    truth: Sequence[Labels],
    seen: Sequence[Candidates],
    grey: Sequence[Candidates],
    hierarchy: Hierarchy,
    verb_rate: float,
    counts: np.ndarray,
) -> None:
    """`counts` are the (K,) training counts, for logit adjustment."""

    def likeliest(scored: Sequence[Candidates], tau: float = 0) -> list[SceneGraph]:
        adjusted = (replace(x, scores=adjust_for_prior(x.scores, counts, tau)) for x in scored)
        return [rank_triplets(x, top_k=max(len(x.pairs), 1)) for x in adjusted]

    def stepped(scored: Sequence[Candidates], groups: Hierarchy) -> list[SceneGraph]:
        graphs = zip(likeliest(scored), scored, strict=True)
        return [step_down(graph, x, groups, verb_rate) for graph, x in graphs]

    rng = np.random.default_rng(0)
    shuffled = dict(zip(hierarchy.predicates, rng.permutation(hierarchy.predicates), strict=True))
    at_random = {key: [str(shuffled[x]) for x in names] for key, names in hierarchy.groups.items()}
    ways = {
        "most likely label": likeliest(seen),
        "stepping down": stepped(seen, hierarchy),
        "the same, grey photos": stepped(grey, hierarchy),
        "the same, random groups": stepped(seen, Hierarchy(at_random, hierarchy.predicates)),
    }
    draws = rng.multinomial(len(truth), np.ones(len(truth)) / len(truth), RESAMPLES)
    weights = np.vstack([np.ones(len(truth)), draws])
    figures = {name: recalls(tally(truth, x, hierarchy), weights) for name, x in ways.items()}
    print(f"{'':24}{'verb':>7}{'extra':>7}{'R@50':>7}{'mR@50':>7}{'parent':>7}")
    for name, graphs in ways.items():
        *shares, pairs = verbs_said(truth, graphs)
        print(f"{name:24}" + "".join(f"{x:7.1f}" for x in (*shares, *figures[name][:, 0])))
    print(f"{pairs:,} pairs have a verb.")

    recall, mean, _ = figures["stepping down"]
    curve = np.stack([recalls(tally(truth, likeliest(seen, x), hierarchy), weights) for x in TAUS])
    rivals = {
        "logit adjustment at equal R@50": [
            _best_at(x, *points) for x, points in zip(recall, curve[:, :2].T, strict=True)
        ],
        "random groups": figures["the same, random groups"][1],
    }
    for name, rival in rivals.items():
        gain = mean - rival
        low, high = np.percentile(gain[1:], [2.5, 97.5])
        print(f"mR@50 over {name}: {gain[0]:+.1f} [{low:+.1f}, {high:+.1f}]")


def _best_at(recall: float, curve_recalls: np.ndarray, means: np.ndarray) -> float:
    """The mR@50 at which the curve falls to this R@50; its peak's, if it never gets as high."""
    falling = slice(int(curve_recalls.argmax()), None)
    return np.interp(-recall, np.maximum.accumulate(-curve_recalls[falling]), means[falling])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data")
    parser.add_argument("--weights")
    args = parser.parse_args()
    dataset, predictor = load_dataset(args.data), SceneGraphPredictor(args.weights)
    scored: list[Candidates] = []

    def keep(candidates: Candidates, *_: Any, **__: Any) -> SceneGraph:
        scored.append(candidates)
        return candidates.objects

    for index, graph in enumerate(dataset):
        photo = read_image(dataset.image_path(index))
        for pixels in photo, np.full_like(photo, 128):
            predictor(pixels, graph, choose=keep)
    rate = predictor.cfg.MODEL.ROI_RELATION_HEAD.VERB_RATE
    counts = np.array(predictor.model.labels.predicate_counts, np.float32)
    truth = list(map(labels_of, dataset))
    report(truth, scored[::2], scored[1::2], predictor.hierarchy, rate, counts)


if __name__ == "__main__":
    with exit_on_bad_input():
        main()
