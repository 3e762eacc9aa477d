"""Time and memory of reading generated annotations of Visual Genome's size. Linux only.

    python tools/benchmark_annotations.py FOLDER [--form scene_graphs|relationships]

The files are written to FOLDER on the first run. Each stage runs in a process of its own.
"""

import argparse
import multiprocessing
import os
import pickle
import resource
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from hier_sgg.annotations import open_dataset
from hier_sgg.files import atomic_write

IMAGES, OBJECTS, RELATIONS = 108_077, 3_802_374, 2_316_104
CLASSES, PREDICATES = 80_000, 36_549
MIB = 2**20


def generate(file: str) -> Iterator[dict[str, Any]]:
    """One file's records. Names have a long tail, and one box in a hundred leaves its image."""
    rng = np.random.default_rng(0)
    even = np.full(IMAGES, 1 / IMAGES)
    counts = zip(rng.multinomial(OBJECTS, even), rng.multinomial(RELATIONS, even), strict=True)
    for image, (n, r) in enumerate(counts, 10_000):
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
        contents: dict[str, dict[str, Any]] = {
            "image_data": {"width": 800, "height": 600},
            "objects": {"objects": objects},
            "relationships": {"relationships": edges},
            "scene_graphs": {"relationships": edges, "objects": objects},
        }
        yield {"image_id": image, **contents[file]}


def write(path: Path) -> None:
    with atomic_write(path) as temporary, temporary.open("wb") as file:
        for index, record in enumerate(generate(path.stem)):
            file.write(b", " if index else b"[")
            file.write(msgspec.json.format(msgspec.json.encode(record), indent=0))
        file.write(b"]")


def time_opening(path: Path) -> str:
    wall, cpu = time.perf_counter(), time.process_time()
    open_dataset(path)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"{wall:.2f} s ({cpu:.2f} s of CPU), peak {peak:,.0f} MiB"


def private_memory() -> int:
    lines = Path("/proc/self/smaps_rollup").read_text().splitlines()
    return sum(1024 * int(line.split()[1]) for line in lines if line.startswith("Private_"))


def work(dataset: Any, results: Any) -> None:
    """What a loader worker does in an epoch: a forked one inherits, a spawned one unpickles."""
    before = private_memory()
    dataset = pickle.loads(dataset) if isinstance(dataset, bytes) else dataset
    for _ in dataset:
        pass
    results.put(private_memory() - before)


def measure_workers(path: Path) -> dict[str, str]:
    before = private_memory()
    dataset = open_dataset(path)
    start = time.process_time()
    for _ in dataset:
        pass
    each, memory = (time.process_time() - start) / len(dataset), private_memory() - before
    rows = {
        "data set": repr(dataset),
        "dataset[i]": f"{1e6 * each:.1f} µs",
        "annotation memory": f"{memory / MIB:.0f} MiB",
    }
    for method, given in ("fork", dataset), ("spawn", pickle.dumps(dataset)):
        context: Any = multiprocessing.get_context(method)
        results = context.Queue()
        for _ in range(4):
            context.Process(target=work, args=(given, results)).start()
        added = max(results.get() for _ in range(4))
        rows[f"4 workers, {method}"] = f"each adds {added / MIB:.1f} MiB ({added / memory:.1%})"
    return rows


def alone(function: Callable[[Path], Any], path: Path) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, path).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--form", choices=["scene_graphs", "relationships"], default="scene_graphs")
    args = parser.parse_args()
    names = [args.form, "image_data", *(["objects"] if args.form == "relationships" else [])]
    paths = [args.folder / f"{name}.json" for name in names]
    for path in paths:
        if not path.exists():
            write(path)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["HIER_SGG_CACHE"] = cache
        rows = {
            "JSON": f"{sum(path.stat().st_size for path in paths) / 1e6:,.0f} MB",
            "first read": alone(time_opening, paths[0]),
            "later open": alone(time_opening, paths[0]),
            **alone(measure_workers, paths[0]),
        }
    for name, value in rows.items():
        print(f"{name:20}{value}")


if __name__ == "__main__":
    main()
