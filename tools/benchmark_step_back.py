"""How right, and how many, a model's answers are on annotated pairs with `--confidence`."""

import argparse

import numpy as np

from hier_sgg.annotations import open_dataset
from hier_sgg.errors import exit_on_bad_input
from hier_sgg.hierarchy import Calibration, Hierarchy, build_hierarchy
from hier_sgg.hierarchy.answers import Answers, ScoredPairs, count_answers, measure_answers
from hier_sgg.inference import SceneGraphPredictor
from hier_sgg.training.calibration import score_annotated_pairs

CONFIDENCES = 0.6, 0.7, 0.8, 0.85, 0.9


def print_table(title: str, rows: dict[str, list[Answers]]) -> None:
    """A row of several results gives their mean."""
    print(f"\n| {title} | Precision | Answered | Of them fine | Bits a pair |")
    print("|---|--:|--:|--:|--:|")
    for name, results in rows.items():
        answered, fine, bits = np.mean([(x.answered, x.fine, x.bits) for x in results], axis=0)
        right = np.nansum([x.precision * x.answered for x in results]) / len(results)
        precision = f"{right / answered:.1%}" if answered else "no answers"
        print(f"| {name} | {precision} | {answered:,.0f} | {fine:,.0f} | {bits:.2f} |")


def rival_hierarchies(own: Hierarchy, args: argparse.Namespace) -> dict[str, list[Hierarchy]]:
    names, groups = own.predicates, args.groups or len(own.parents)
    rows = {"none": [Hierarchy({name: [name] for name in names}, names)], "the model's": [own]}
    train = open_dataset(args.train) if args.train else None
    builds = {"keyword": args.groups, "usage": args.train, "word2vec": args.vectors}
    seeds = {method: 1 for method, is_asked in builds.items() if is_asked} | {"random": args.seeds}
    for method, count in seeds.items():
        for seed in range(count):
            rows.setdefault(method, []).append(
                build_hierarchy(
                    names, groups, method, dataset=train, vectors=args.vectors, seed=seed
                )
            )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--weights", help="a model, or the folder of its run; by default, `default`")
    add("--test", required=True)
    add("--val", help="calibrate anew on this data, and compare hierarchies")
    add("--train", help="training annotations; adds the usage method")
    add("--vectors", help="a word2vec or GloVe file; adds the word2vec method")
    add("--groups", type=int, help="for the other hierarchies; by default, as many as the model's")
    add("--precision", type=float, default=0.85, help="at which hierarchies are compared")
    add("--seeds", type=int, default=20, help="how many random hierarchies")
    args = parser.parse_args()

    predictor = SceneGraphPredictor(args.weights)

    def score(source: str) -> ScoredPairs:
        return score_annotated_pairs(predictor.cfg, predictor.model, open_dataset(source))

    test, val = score(args.test), score(args.val) if args.val else None
    own, calibration = predictor.hierarchy, predictor.calibration
    if val is not None:
        calibration = Calibration.fit(val.scores, val.truth, own, val.images)
    known = test.truth.any(1).sum()
    print(f"{calibration.pairs:,} validation and {known:,} test pairs have the model's predicates")
    print_table(
        "Confidence", {str(c): [count_answers(test, own, calibration, c)] for c in CONFIDENCES}
    )
    if val is not None:
        rows = {
            name: [measure_answers(val, test, each, args.precision) for each in hierarchies]
            for name, hierarchies in rival_hierarchies(own, args).items()
        }
        print_table(f"Hierarchy, at {args.precision}", rows)


if __name__ == "__main__":
    with exit_on_bad_input():
        main()
