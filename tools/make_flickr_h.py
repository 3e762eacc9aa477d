"""Cut Flickr30k Entities to 150 classes and 275 predicates, by the rule that gives VG-H.

It reads flickr_train, flickr_val and flickr_test, which `hier-sgg data build flickr` writes.
"""

import argparse
from pathlib import Path

from hier_sgg.annotations import open_dataset
from hier_sgg.annotations.vg_h import commonest_names, cut_to
from hier_sgg.errors import exit_on_bad_input
from hier_sgg.structures import write_jsonl


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default="datasets/flickr_h", metavar="DIR")
    args = parser.parse_args()

    splits = {name: open_dataset(f"flickr_{name}") for name in ("train", "val", "test")}
    vocabulary = commonest_names(splits["train"])
    for name, data in splits.items():
        graphs, path = list(cut_to(vocabulary, data)), args.output / f"{name}.jsonl"
        write_jsonl(path, graphs, vocabulary)
        relations = sum(len(graph.predicates) for graph in graphs)
        print(f"{path}: {len(graphs):,} images, {relations:,} relations")
    if not (images := args.output / "images").exists():
        images.symlink_to(splits["train"].image_path(0).parent.resolve(), target_is_directory=True)


if __name__ == "__main__":
    with exit_on_bad_input():
        main()
