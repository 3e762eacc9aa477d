"""Time to draw and save a picture, on data sets or predictions files. Decoding is not counted."""

import argparse
import tempfile
import time

import numpy as np

from hier_sgg.annotations import open_dataset, read_image
from hier_sgg.hierarchy import build_hierarchy
from hier_sgg.visualization import save_picture

COLUMNS = "{:>6} {:>10} {:>8} {:>10}  {}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", metavar="PATH")
    parser.add_argument("--limit", type=int, default=60, help="images from each")
    args = parser.parse_args()
    print(COLUMNS.format("images", "median ms", "most ms", "median kB", "data"))
    for source in args.paths:
        dataset = open_dataset(source)[: args.limit]
        hierarchy = build_hierarchy(dataset.vocabulary.predicates)
        times, sizes = [], []
        with tempfile.TemporaryDirectory() as folder:
            for index, graph in enumerate(dataset):
                photo = dataset.image_path(index)
                image = read_image(photo) if photo.is_file() else None
                start = time.perf_counter()
                path = save_picture(graph, image, folder, hierarchy=hierarchy)
                times.append(1000 * (time.perf_counter() - start))
                sizes.append(path.stat().st_size / 1000)
        figures = np.median(times), max(times), np.median(sizes)
        print(COLUMNS.format(len(times), *map(round, figures), source))


if __name__ == "__main__":
    main()
