"""Compare hierarchies of one vocabulary: their agreement with the first, and a picture."""

import argparse
from pathlib import Path

from sklearn.metrics import adjusted_rand_score

from hier_sgg.errors import exit_on_bad_input
from hier_sgg.hierarchy import Hierarchy
from hier_sgg.hierarchy.display import draw_comparison


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", metavar="FILE", help="files or shipped names")
    parser.add_argument("--picture", help="a .png to draw")
    args = parser.parse_args()

    first = Hierarchy.load(args.sources[0])
    named = {Path(path).stem: Hierarchy.load(path, first.predicates) for path in args.sources}
    print("| Grouping | Groups | Adjusted Rand index |\n|---|---|---|")
    for name, hierarchy in named.items():
        agreement = adjusted_rand_score(first.parent_index, hierarchy.parent_index)
        print(f"| {name} | {len(hierarchy.parents)} | {agreement:.2f} |")
    if args.picture:
        draw_comparison(named, args.picture)


if __name__ == "__main__":
    with exit_on_bad_input():
        main()
