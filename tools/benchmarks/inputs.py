"""Seeded photos, video and annotations, each written once and outside the job that reads it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from itertools import cycle, islice, permutations, product
from pathlib import Path

import numpy as np
from PIL import Image

from hier_sgg.annotations import read_image
from hier_sgg.annotations.images import image_size
from hier_sgg.hierarchy import Hierarchy
from hier_sgg.structures import SceneGraph, Vocabulary, write_jsonl
from hier_sgg.words import Kind, read_words

from .measure import alone

PHOTO_SIZE = 1024, 768
_SAMPLE_PHOTOS = [
    ("matplotlib", "mpl-data/sample_data/grace_hopper.jpg"),
    ("sklearn", "datasets/images/china.jpg"),
    ("sklearn", "datasets/images/flower.jpg"),
]


@dataclass(frozen=True)
class Bench:
    """The command's options, and a temporary folder."""

    folder: Path
    smoke: bool = False
    scale: int = 1
    real_photos: Sequence[Path] = ()
    annotations: Sequence[str] = ()
    weights: str | None = None
    config_file: str | None = None
    settings: Sequence[str] = ()

    def images(self, most: int) -> tuple[int, ...]:
        """A tenth of `most` images and all of them, as the options have it."""
        most *= self.scale
        return (min(max(most // 100, 2), 20),) if self.smoke else (round(most / 10), most)

    @property
    def objects(self) -> tuple[int, ...]:
        return (4,) if self.smoke else (10, 100)

    @property
    def words(self) -> tuple[int, ...]:
        return (5,) if self.smoke else (100, 1000)

    @property
    def may_download(self) -> bool:
        """A smoke run with a model of its own leaves out what needs the pretrained networks."""
        return not (self.smoke and self.weights)

    def made(self, name: str, write: Callable[[Path], object]) -> Path:
        """The file or folder `name`, which `write` makes on first use.

        Ask for it before a model is built: a process that forks after using OpenMP can hang.
        """
        path, done = self.folder / name, self.folder / f"{name}.done"
        if not done.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            alone(write, path)
            done.touch()
        return path

    def photos(self, count: int, size: tuple[int, int] | None = None) -> Path:
        """A folder of JPEG files. Without a `size`, real photos keep their own."""

        def write(folder: Path) -> None:
            folder.mkdir(exist_ok=True)
            for index, photo in enumerate(islice(self._photos(size), count)):
                Image.fromarray(photo).save(folder / f"{index}.jpg", quality=95)

        return self.made(f"photos-{count}-{size}", write)

    def video(self, frames: int) -> Path:
        """A 720p pan across one photo."""

        def write(path: Path) -> None:
            import av

            photo = next(self._photos((1280 + 4 * frames, 720)))
            with av.open(str(path), "w") as video:
                stream = video.add_stream("mpeg4", 25, width=1280, height=720, bit_rate=8 * 10**6)
                for left in range(0, 4 * frames, 4):
                    frame = av.VideoFrame.from_ndarray(photo[:, left : left + 1280].copy())
                    video.mux(stream.encode(frame))
                video.mux(stream.encode())

        return self.made(f"video-{frames}.mp4", write)

    def dataset(self, images: int, objects: int, photos: bool = True) -> Path:
        """A JSON Lines file of `random_graph`s."""

        def write(path: Path) -> None:
            folder = self.photos(images) if photos else Path()
            graphs = []
            for index in range(images):
                photo = folder / f"{index}.jpg"
                size = image_size(photo) if photos else PHOTO_SIZE
                graphs.append(random_graph(index, objects, vocabulary(), size, str(photo)))
            write_jsonl(path, graphs, vocabulary())

        return self.made(f"data-{images}-{objects}-{photos}/graphs.jsonl", write)

    @property
    def crowds(self) -> tuple[int, ...]:
        return (20,) if self.smoke else (1000, 10_000)

    def crowd(self, objects: int) -> Path:
        """A folder with one image as truth.jsonl, and as predictions in another order: given.jsonl
        has the true boxes, and detected.jsonl has them moved and scored."""

        def write(folder: Path) -> None:
            truth = random_graph(0, objects, vocabulary(), file_name="crowd.jpg")
            rng = np.random.default_rng(0)
            scores = rng.random((2, objects), np.float32)
            given = replace(truth, boxes=truth.boxes[::-1], labels=truth.labels[::-1])
            given = replace(given, pairs=objects - 1 - truth.pairs, predicate_scores=scores[0])
            moved = (given.boxes + rng.uniform(-9, 9, (objects, 4))).clip(0, PHOTO_SIZE * 2)
            detected = replace(given, boxes=moved.astype(np.float32), scores=scores[1])
            for name, graph in ("truth", truth), ("given", given), ("detected", detected):
                write_jsonl(folder / f"{name}.jsonl", [graph], vocabulary())

        return self.made(f"crowd-{objects}", write)

    def _photos(self, size: tuple[int, int] | None) -> Iterator[np.ndarray]:
        """(H, W, 3) RGB without end: the real photos, or else collages of four random crops."""
        for path in cycle(self.real_photos):
            yield _resized(read_image(path), size) if size else read_image(path)
        rng, (width, height) = np.random.default_rng(0), size or PHOTO_SIZE
        samples = [read_image(str(files(name) / file)) for name, file in _SAMPLE_PHOTOS]
        while True:
            collage = np.empty((height, width, 3), np.uint8)
            for top, left in product((0, height // 2), (0, width // 2)):
                sample = samples[rng.integers(len(samples))]
                y1, x1, y2, x2 = rng.integers(1, 80, 4)
                tile = collage[top : top + height // 2, left : left + width // 2]
                tile[:] = _resized(sample[y1:-y2, x1:-x2], tile.shape[1::-1])
            yield collage


def _resized(pixels: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    return np.array(Image.fromarray(pixels).resize((size[0], size[1]), Image.Resampling.BILINEAR))


@cache
def vocabulary() -> Vocabulary:
    """100 classes, and VRD's 70 predicates."""
    return Vocabulary(tuple(f"class {i}" for i in range(100)), Hierarchy.load("vrd").predicates)


def made_up_words(kind: Kind, count: int) -> list[str]:
    """Different phrases, each of two of VG150's words."""
    pairs = permutations(read_words("vg150", kind), 2)
    return list(islice(dict.fromkeys(map(" ".join, pairs)), count))


def random_graph(
    seed: int,
    objects: int,
    names: Vocabulary,
    size: Sequence[int] = PHOTO_SIZE,
    file_name: str = "",
) -> SceneGraph:
    """Boxes that span a tenth to a half of each side, and as many relations."""
    rng = np.random.default_rng(seed)
    extents = rng.uniform(0.1, 0.5, (objects, 2))
    corners = rng.random((objects, 2)) * (1 - extents)
    boxes = (np.hstack([corners, corners + extents]) * np.tile(size, 2)).round()
    labels = rng.integers(len(names.objects), size=objects)
    subjects = np.arange(objects)
    targets = (subjects + rng.integers(1, objects, objects)) % objects
    predicates = (len(names.predicates) * rng.random(objects) ** 3).astype(int)
    relations = np.column_stack([subjects, targets, predicates])
    width, height = size
    return SceneGraph.build(names, file_name, boxes, labels, relations, width=width, height=height)
