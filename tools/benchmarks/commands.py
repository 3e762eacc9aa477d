"""Start-up, `hier-sgg hierarchy`, and drawing."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from hier_sgg.annotations import open_dataset, read_image
from hier_sgg.cli import COMMANDS
from hier_sgg.hierarchy import METHODS, build_hierarchy
from hier_sgg.visualization import save_picture

from .inputs import Bench, vocabulary
from .measure import Cost, Job, command, once, peak_mib


def startup(bench: Bench) -> Iterator[Job]:
    def help_of(words: list[str], _: int) -> Cost:
        return command(*words, "--help")

    for words in [[], *([name] for name in COMMANDS)]:
        yield Job(f"`{' '.join(['hier-sgg', *words])} --help`", partial(help_of, words))


def hierarchy(bench: Bench) -> Iterator[Job]:
    def from_data(method: str, images: int) -> Cost:
        data = bench.dataset(images, 10, photos=False)
        return command("hierarchy", "build", data, "--groups", 8, "--method", method, cold=True)

    def from_names(method: str, count: int) -> Cost:
        names = bench.made(f"predicates-{count}.txt", partial(_write_predicates, count))
        options: list[object] = ["--method", method]
        if method == "word2vec":
            options += ["--vectors", bench.made(f"vectors-{count}", partial(_write_vectors, names))]
        return command("hierarchy", "build", names, "--groups", 8, *options)

    def show(_: int) -> Cost:
        return command("hierarchy", "show", "vg_h", "--output", bench.folder / "tree.svg")

    for method in METHODS:
        name = f"`hierarchy build --method {method}`"
        if method == "usage":
            yield Job(name, partial(from_data, method), bench.images(10_000), "images")
        else:
            sizes = (30,) if bench.smoke else (300, 3000)
            yield Job(name, partial(from_names, method), sizes, "predicates")
    yield Job("`hierarchy show vg_h --output tree.svg`", show)


def _write_predicates(count: int, path: Path) -> None:
    known = vocabulary().predicates
    path.write_text("".join(f"verb{i} {known[i % len(known)]}\n" for i in range(count)))


def _write_vectors(names: Path, path: Path) -> None:
    """Random 300-dimensional vectors of the words in `names`, in GloVe's text form."""
    words = sorted(set(names.read_text().split()))
    vectors = np.random.default_rng(0).standard_normal((len(words), 300)).round(4).astype(str)
    path.write_text("".join(f"{w} {' '.join(v)}\n" for w, v in zip(words, vectors, strict=True)))


def pictures(bench: Bench) -> Iterator[Job]:
    def visualize(images: int) -> Cost:
        output = Path(tempfile.mkdtemp(dir=bench.folder))
        cost = command("visualize", bench.dataset(images, 10), "--output", output)
        cost.facts["viewer, kB"] = (output / "index.html").stat().st_size / 1000
        return cost

    def crowded(compared: bool, objects: int) -> Cost:
        folder, output = bench.crowd(objects), tempfile.mkdtemp(dir=bench.folder)
        truth = ["--ground-truth", folder / "truth.jsonl"] if compared else []
        return command("visualize", folder / "detected.jsonl", *truth, "--output", output)

    def generated(objects: int) -> Cost:
        return _draw(bench.dataset(bench.images(50)[0], objects), bench.folder, 60)

    yield Job("`visualize`: pictures and the viewer", visualize, bench.images(50), "images")
    for name, compared in ("`visualize`, one image", False), ("The same with its truth", True):
        yield Job(name, partial(crowded, compared), bench.crowds, "objects")
    yield Job("`save_picture`", generated, bench.objects, "objects")
    for source in bench.annotations:
        sizes = (min(len(open_dataset(source)), 2 if bench.smoke else 60),)
        draw = partial(_draw, source, bench.folder)
        yield Job(f"`save_picture`, {source}", draw, sizes, "images")


def _draw(source: str | Path, folder: Path, limit: int) -> Cost:
    """The median picture of a data set's first images. Decoding the photo is not counted."""
    dataset = open_dataset(source)[:limit]
    parents, costs = build_hierarchy(dataset.vocabulary.predicates), []
    for index, graph in enumerate(dataset):
        photo = dataset.image_path(index)
        image = read_image(photo) if photo.is_file() else None
        costs.append(once(partial(save_picture, graph, image, folder / "drawn", hierarchy=parents)))
    seconds, cpu_seconds = [c.seconds for c in costs], [c.cpu_seconds for c in costs]
    facts = {"slowest, ms": 1000 * max(seconds)}
    return Cost(median(seconds), median(cpu_seconds), peak_mib(), facts=facts)
