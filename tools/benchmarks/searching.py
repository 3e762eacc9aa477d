"""`hier-sgg search`, from start to exit."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from hier_sgg.words import read_words

from .data import CLASSES, PREDICATES
from .inputs import Bench
from .measure import Cost, Job, command

RELATIONS, OBJECTS = 20, 12  # Of an image.
QUERY = "person on a horse"


def search(bench: Bench) -> Iterator[Job]:
    def ask(query: str, kind: str, relations: int, cold: bool = False) -> Cost:
        write = partial(write_predictions, relations // RELATIONS, kind)
        path = bench.made(f"search-{kind}-{relations}/predictions.jsonl", write)
        if not cold:
            command("search", query, path)
        return command("search", query, path, cold=cold)

    sizes = tuple(RELATIONS * images for images in bench.images(50_000))
    for name, job in {
        "First search": partial(ask, QUERY, "photos", cold=True),
        "Later search": partial(ask, QUERY, "photos"),
        "Three relations": partial(ask, "man on horse, wearing hat, near tree", "photos"),
        "In a video": partial(ask, "person on something", "video"),
        "With as many names as Visual Genome": partial(ask, QUERY, "names"),
    }.items():
        yield Job(name, job, sizes, "relations")


def write_predictions(images: int, kind: str, path: Path) -> None:
    """Random graphs in VG150's words, of "photos", of a "video", or with many more "names"."""
    rng = np.random.default_rng(0)
    names, predicates = [*read_words("vg150", "objects")], [*read_words("vg150", "predicates")]
    if kind == "names":
        names += [f"kind{i} {names[i % 150]}" for i in range(CLASSES)]
        predicates += [f"verb{i} {predicates[i % 50]}" for i in range(PREDICATES)]
    with path.open("wb") as file:
        for image in range(images):
            labels = rng.integers(len(names), size=OBJECTS).tolist()
            rows = rng.integers(
                [0, 1, 0, 1], [OBJECTS, OBJECTS, len(predicates), 100], (RELATIONS, 4)
            )
            line: dict[str, object] = {
                "file_name": f"{image}.jpg",
                "objects": [{"label": names[i], "box": [0, 0, 9, 9], "score": 0.9} for i in labels],
                "relations": [
                    {"subject": subject, "object": (subject + step) % OBJECTS}
                    | {"predicate": predicates[predicate], "score": percent / 100}
                    for subject, step, predicate, percent in rows.tolist()
                ],
            }
            if kind == "video":
                line |= {"file_name": "clip.mp4", "frame": image, "time": image / 2}
            file.write(msgspec.json.encode(line) + b"\n")
