"""`hier-sgg data`, and reading annotations in Visual Genome's form and in other tools'."""

import logging
import multiprocessing
import os
import pickle
import tempfile
from collections import deque
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from hier_sgg.annotations import open_dataset

from .formats import FORMS
from .inputs import Bench
from .measure import MIB, Cost, Job, alone, command, once

IMAGES, OBJECTS, RELATIONS = 108_077, 3_802_374, 2_316_104  # Visual Genome's.
CLASSES, PREDICATES = 80_000, 36_549
FILES = {
    "scene_graphs": ("scene_graphs", "image_data"),
    "relationships": ("relationships", "objects", "image_data"),
}


def data(bench: Bench) -> Iterator[Job]:
    def genome(images: int, form: str = "scene_graphs") -> Path:
        for name in FILES[form]:
            path = bench.made(f"{form}-{images}/{name}.json", partial(_write_genome, images))
        return path.with_stem(form)

    def first_read(form: str, images: int) -> Cost:
        path = genome(images, form)
        os.environ["HIER_SGG_CACHE"] = tempfile.mkdtemp(dir=bench.folder)
        cost = once(partial(open_dataset, path))
        cost.facts["JSON, MB"] = sum(file.stat().st_size for file in path.parent.iterdir()) / 1e6
        return cost

    def first_read_of(form: str, images: int) -> Cost:
        path = bench.made(f"{form}-{images}/{FORMS[form].file}", partial(FORMS[form].write, images))
        os.environ["HIER_SGG_CACHE"] = tempfile.mkdtemp(dir=bench.folder)
        return once(partial(open_dataset, path.parent))

    def cached(images: int) -> Path:
        alone(lambda: len(open_dataset(genome(images))))
        return genome(images)

    def check(images: int) -> Cost:
        return command("data", "check", genome(images), "--no-images", cold=True)

    def check_photos(images: int) -> Cost:
        return command("data", "check", bench.dataset(images, 10), cold=True)

    def check_objects(objects: int) -> Cost:
        path = bench.dataset(bench.images(10_000)[0], objects, photos=False)
        return command("data", "check", path, "--no-images", cold=True)

    def convert(suffix: str, images: int) -> Cost:
        output = bench.folder / f"converted-{images}" / f"graphs{suffix}"
        return command("data", "convert", genome(images), "--output", output, cold=True)

    logging.getLogger("hier_sgg.annotations").setLevel(logging.ERROR)  # Boxes will be clipped.
    sizes = bench.images(round(IMAGES / 10))
    for form in FILES:
        yield Job(f"First read of `{form}.json`", partial(first_read, form), sizes, "images")
    for form, (title, *_) in FORMS.items():
        yield Job(
            f"First read of {title}", partial(first_read_of, form), bench.images(1000), "images"
        )
    yield Job("Later open", lambda images: _share(cached(images)), sizes, "images")
    yield Job("`data check --no-images`", check, sizes, "images")
    yield Job("`data check --no-images`, JSON Lines", check_objects, bench.objects, "objects")
    yield Job("`data check`, with photos", check_photos, bench.images(50), "images")
    yield Job("`data convert` to JSON Lines", partial(convert, ".jsonl"), sizes, "images")
    yield Job("`data convert` to COCO-style", partial(convert, ".json"), sizes, "images")


def _write_genome(images: int, path: Path) -> None:
    with path.open("wb") as file:
        for index, record in enumerate(_records(images, path.stem)):
            file.write(b", " if index else b"[")
            file.write(msgspec.json.format(msgspec.json.encode(record), indent=0))
        file.write(b"]")


def _records(images: int, file: str) -> Iterator[dict[str, Any]]:
    """One file's records. Names have a long tail, and one box in a hundred leaves its image."""
    if file == "image_data":
        yield from ({"image_id": 10_000 + i, "width": 800, "height": 600} for i in range(images))
        return
    rng, even = np.random.default_rng(0), np.full(images, 1 / images)
    counts = [rng.multinomial(total * images // IMAGES, even) for total in (OBJECTS, RELATIONS)]
    for image, (n, r) in enumerate(zip(*counts, strict=True), 10_000):
        boxes = rng.integers(1, [400, 300, 400, 300], (n, 4))
        boxes[rng.random(n) < 0.01, 2] = 800
        names = (CLASSES ** rng.random(n)).astype(int).tolist()
        objects = [
            {"synsets": [f"thing{name}.n.01"], "h": h, "object_id": 100 * image + i}
            | {"names": [f"thing {name}"], "w": w, "y": y, "x": x}
            for i, (name, (x, y, w, h)) in enumerate(zip(names, boxes.tolist(), strict=True))
        ]
        predicates = (PREDICATES ** rng.random(r)).astype(int).tolist()
        edges = []
        for i, (s, o) in enumerate(rng.integers(n, size=(r, 2)).tolist()):
            edge = {"synsets": ["along.r.01"], "relationship_id": 100 * image + i}
            if file == "scene_graphs":
                edge |= {"subject_id": 100 * image + s, "object_id": 100 * image + o}
            else:
                edge |= {"subject": objects[s], "object": objects[o]}
            edges.append(edge | {"predicate": f"ON {predicates[i]}"})
        contents = {"relationships": edges, "objects": objects}
        yield {"image_id": image} | (contents if file == "scene_graphs" else {file: contents[file]})


def _share(path: Path) -> Cost:
    """Opening from the cache, and what four loader workers each add to the store in an epoch."""
    before, opened = _private_mib(), []
    cost = once(lambda: opened.append(open_dataset(path)))
    (dataset,) = opened
    epoch = once(partial(deque, dataset, maxlen=0))
    cost.facts["`dataset[i]`, µs"] = 1e6 * epoch.seconds / len(dataset)
    cost.facts["annotations, MiB"] = _private_mib() - before
    for method, given in ("fork", dataset), ("spawn", pickle.dumps(dataset)):
        context: Any = multiprocessing.get_context(method)
        results = context.Queue()
        for _ in range(4):
            context.Process(target=_work, args=(given, results)).start()
        cost.facts[f"a {method}ed worker, MiB"] = max(results.get(timeout=600) for _ in range(4))
    return cost


def _work(dataset: Any, results: Any) -> None:
    """A forked worker inherits the data set, and a spawned one unpickles it."""
    before = _private_mib()
    dataset = pickle.loads(dataset) if isinstance(dataset, bytes) else dataset
    deque(dataset, maxlen=0)
    results.put(_private_mib() - before)


def _private_mib() -> float:
    lines = Path("/proc/self/smaps_rollup").read_text().splitlines()
    return sum(1024 * int(line.split()[1]) for line in lines if line.startswith("Private_")) / MIB
