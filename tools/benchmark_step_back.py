"""Count the annotated pairs that a model answers at a set precision, by hierarchy."""

import argparse

import numpy as np

from hier_sgg.annotations import open_dataset
from hier_sgg.errors import exit_on_bad_input
from hier_sgg.hierarchy import Hierarchy, build_hierarchy
from hier_sgg.hierarchy.answers import measure_answers
from hier_sgg.inference import SceneGraphPredictor
from hier_sgg.training.calibration import score_annotated_pairs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", required=True, help="a model, or the folder of its run")
    parser.add_argument("--val", required=True, help="the data that thresholds are set on")
    parser.add_argument("--test", required=True)
    parser.add_argument("--train", help="training annotations; adds the usage method")
    parser.add_argument("--vectors", help="a word2vec or GloVe file; adds the word2vec method")
    parser.add_argument("--groups", type=int, default=8)
    parser.add_argument("--precision", type=float, default=0.85)
    parser.add_argument("--seeds", type=int, default=20, help="how many random hierarchies")
    args = parser.parse_args()

    predictor = SceneGraphPredictor(args.weights)
    predicates = predictor.vocabulary.predicates
    val, test = (
        score_annotated_pairs(predictor.cfg, predictor.model, open_dataset(source))
        for source in (args.val, args.test)
    )
    train = open_dataset(args.train) if args.train else None
    rows = {"fine only": [Hierarchy({name: [name] for name in predicates}, predicates)]}
    for method, seeds in [
        ("keyword", 1),
        ("usage", train is not None),
        ("word2vec", args.vectors is not None),
        ("random", args.seeds),
    ]:
        for seed in range(seeds):
            rows.setdefault(method, []).append(
                build_hierarchy(
                    predicates, args.groups, method, dataset=train, vectors=args.vectors, seed=seed
                )
            )

    print(f"{len(val.truth):,} validation pairs, {len(test.truth):,} test pairs\n")
    print(
        "| Hierarchy | Answered | Of them fine | Precision | Bits a pair |\n|---|---|---|---|---|"
    )
    for name, hierarchies in rows.items():
        results = [measure_answers(val, test, each, args.precision) for each in hierarchies]
        answered = [result.answered for result in results]
        fine, bits = np.mean([(result.fine, result.bits) for result in results], axis=0)
        right = np.nansum([result.precision * result.answered for result in results])
        precision = f"{right / sum(answered):.1%}" if any(answered) else "no answers"
        spread = f" ({min(answered):,} to {max(answered):,})" if len(results) > 1 else ""
        cells = (
            name,
            f"{np.mean(answered):,.0f}{spread}",
            f"{fine:,.0f}",
            precision,
            f"{bits:.2f}",
        )
        print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    with exit_on_bad_input():
        main()
