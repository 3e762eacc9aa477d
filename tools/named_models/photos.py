"""Which photos the named models learn from."""

from dataclasses import replace
from pathlib import Path

from PIL import Image, ImageOps

from hier_sgg.annotations import Dataset
from hier_sgg.annotations.overlap import shared_images
from hier_sgg.data import load_dataset
from hier_sgg.hierarchy import mirrored_predicates
from hier_sgg.structures import SceneGraph, Vocabulary, write_jsonl

HELD_OUT = 200  # The last of COCO's photos by name, for looking at the models' graphs.


def without_gqa(name: str) -> Dataset:
    """A registered set without the GQA photos, on which the models are measured."""
    dataset = load_dataset(name)
    return dataset.subset(~shared_images(dataset, load_dataset("gqa_photos")))


def photos_of(name: str) -> list[SceneGraph]:
    """Each graph has its photo's size and absolute path."""
    dataset, graphs = without_gqa(name), []
    for index, graph in enumerate(dataset):
        path = dataset.image_path(index).absolute()
        width, height = graph.size or Image.open(path).size
        graphs.append(replace(graph, file_name=str(path), width=width, height=height))
    return graphs


def coco_photos(name: str = "coco_photos") -> list[SceneGraph]:
    """Those of a set of COCO's photos that are not held out."""
    everything = load_dataset("coco_photos")
    names = sorted(everything.image_path(index).name for index in range(len(everything)))
    return [x for x in photos_of(name) if Path(x.file_name).name < names[-HELD_OUT]]


def mirrored(graph: SceneGraph, file_name: str) -> SceneGraph:
    """A layout without a size is mirrored within its boxes."""
    boxes, edges = graph.boxes.copy(), graph.boxes[:, [2, 0]]
    boxes[:, [0, 2]] = (graph.width or edges.max(initial=0)) - edges
    predicates = mirrored_predicates(graph.vocabulary.predicates)[graph.predicates]
    return replace(graph, file_name=file_name, boxes=boxes, predicates=predicates)


def with_mirrored_photos(graphs: list[SceneGraph], folder: Path) -> list[SceneGraph]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder.absolute() / Path(graph.file_name).with_suffix(".png").name for graph in graphs]
    for graph, path in zip(graphs, paths, strict=True):
        if not path.exists():
            ImageOps.mirror(Image.open(graph.file_name).convert("RGB")).save(path, compress_level=1)
    return graphs + [mirrored(graph, str(path)) for graph, path in zip(graphs, paths, strict=True)]


def written(folder: Path, graphs: list[SceneGraph], vocabulary: Vocabulary | None = None) -> str:
    """The graphs as a data set in `folder`. Its vocabulary is the words that it speaks of."""
    write_jsonl(folder / "train.jsonl", graphs, vocabulary or graphs[0].vocabulary)
    return str(folder / "train.jsonl")
