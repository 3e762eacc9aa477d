"""What the recipes share: their lists of ids, and writing what they give."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from hier_sgg.errors import InputError
from hier_sgg.files import atomic_write
from hier_sgg.structures import SceneGraph, Vocabulary, write_jsonl

from ..dataset import Dataset
from ..images import read_image


@dataclass(frozen=True)
class Part:
    """One split of a data set.

    Attributes:
        photos: the downloaded photo of each image, or none at all.
        resized: whether the photos are saved again at their records' sizes, and not linked.
    """

    dataset: Dataset
    photos: Sequence[Path] = ()
    resized: bool = False


def listed_ids(name: str) -> list[str]:
    return (Path(__file__).with_name("ids") / f"{name}.txt").read_text(encoding="ascii").split()


def with_ids(dataset: Dataset, ids: Sequence[str]) -> Dataset:
    """The images whose file names are these, but for the suffix, in this order."""
    rows = {Path(name).stem: row for row, name in enumerate(dataset.file_names())}
    if missing := [name for name in ids if name not in rows]:
        raise InputError(
            f"{dataset.store.header.origin} lacks {len(missing):,} of the {len(ids):,} images "
            f"that are needed, such as {missing[0]}. It must be the whole download"
        )
    return dataset.subset([rows[name] for name in ids])


def photos_of(dataset: Dataset) -> list[Path]:
    return existing(map(dataset.image_path, range(len(dataset))))


def existing(photos: Iterable[Path]) -> list[Path]:
    photos = list(photos)
    if missing := [path for path in photos if not path.is_file()]:
        raise InputError(
            f"{len(missing):,} of the {len(photos):,} photos are missing, such as {missing[0]}. "
            "datasets/README.md says where they go"
        )
    return photos


def in_own_words(graphs: Iterable[SceneGraph]) -> Dataset:
    """The graphs, with a vocabulary of only the names that they use, sorted."""
    graphs = list(graphs)
    objects = {name for graph in graphs for name in graph.label_names}
    predicates = {name for graph in graphs for name in graph.predicate_names}
    return Dataset.from_graphs(graphs, Vocabulary((*sorted(objects),), (*sorted(predicates),)))


def without_repeats(graph: SceneGraph) -> SceneGraph:
    """Only the first of the relations that have the same ends and the same predicate."""
    rows = np.column_stack([graph.pairs, graph.predicates])
    return graph.select_relations(np.sort(np.unique(rows, axis=0, return_index=True)[1]))


def write_parts(parts: dict[str, Part], folder: Path) -> None:
    """Write SPLIT.jsonl for each part, and put the photos in images/."""
    for split, part in parts.items():
        for graph, photo in zip(part.dataset, part.photos, strict=False):
            path = folder / "images" / graph.file_name
            if part.resized:
                with atomic_write(path) as temporary:
                    Image.fromarray(read_image(photo, graph.size)).save(temporary, quality=95)
            elif not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.unlink(missing_ok=True)  # A link to a photo that has moved.
                path.symlink_to(os.path.relpath(photo.resolve(), path.parent.resolve()))
        write_jsonl(folder / f"{split}.jsonl", part.dataset, part.dataset.vocabulary)
