"""Train the bundled model's relation head, and write the model into the package in half precision.

Usage: python tools/make_default_model.py DATA [--detector WEIGHTS] [--output FILE] [KEY VALUE…]

DATA is a folder with the data sets that docs/default_model.md lists. No test set is read. The head
learns from the true boxes, so only the ViT runs, and the detector is joined to it afterwards.
"""

import argparse
import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from detectron2.config import CfgNode
from detectron2.modeling import build_model

from hier_sgg import load_config, training
from hier_sgg.annotations import Dataset, open_dataset
from hier_sgg.annotations.overlap import shared_images
from hier_sgg.checkpoint.model_file import DEFAULT_MODEL, locate, read_model_info, save_model
from hier_sgg.checkpoint.weights import Weights
from hier_sgg.data import LabelSpace
from hier_sgg.errors import exit_on_bad_input
from hier_sgg.hierarchy import hierarchy_for, mirrored_predicates
from hier_sgg.structures import SceneGraph, Vocabulary, write_jsonl
from hier_sgg.words import Kind, match_names

FLICKR_PHOTOS = 1400  # The rest of its training list serves as layouts.
HICO_LAYOUTS = 6000
MIN_COUNT = 10  # Flickr's rarer words are left out, as each word takes room in the model's file.
LOOSENESS = 0.15  # The most that an edge of a copied box moves, as a share of the box.
# How often each set of layouts is listed. Visual Genome's scenes are the most like everyday photos.
REPEATS = {"vg": 5, "vrd": 3, "flickr": 1, "hico": 1, "vcoco": 1}
SMALL_PHOTOS = [
    *("MODEL.ROI_RELATION_HEAD.TASK", "predcls", "MODEL.DETR.VIT_SIZE", "224"),
    *("INPUT.MIN_SIZE_TRAIN", "[224]", "INPUT.MAX_SIZE_TRAIN", "448", "INPUT.RANDOM_FLIP", "none"),
    *("INPUT.MIN_SIZE_TEST", "224", "INPUT.MAX_SIZE_TEST", "448"),
]


def prepare_data(data: Path, folder: Path) -> dict[str, tuple[str, ...]]:
    """Write the sets that need a change into `folder`. Returns the settings of DATASETS."""
    gqa = [open_dataset(data / name) for name in ("gqa", "gqa_more")]

    def read(name: str) -> Dataset:
        """Without the GQA photos, on which the model is measured."""
        dataset = open_dataset(data / name)
        return dataset.subset(~shared_images(dataset, *gqa))

    def write(name: str, graphs: list[SceneGraph]) -> str:
        write_jsonl(folder / name / "train.jsonl", graphs, graphs[0].vocabulary)
        return str(folder / name / "train.jsonl")

    vrd = read("vrd/annotations_train.json")
    flickr = list(in_common_words(read("flickr_entities/train.txt"), vrd.vocabulary))
    layouts = {
        "vg": with_mirror_images(list(map(with_converses, read("vg_layouts/train.jsonl")))),
        "vrd": with_mirror_images(list(vrd)),
        "flickr": flickr[FLICKR_PHOTOS:],
        "hico": list(read("hico_det/instances_train2015.json")[:HICO_LAYOUTS]),
        "vcoco": list(read("vcoco_layouts/train.jsonl")),
    }
    paths = {name: write(name, graphs) for name, graphs in layouts.items()}
    return {
        "TRAIN": (str(data / "vrd_photos/train"), write("flickr_photos", flickr[:FLICKR_PHOTOS])),
        "VAL": (str(data / "vrd_photos/val"),),
        "LAYOUTS": tuple(paths[name] for name, count in REPEATS.items() for _ in range(count)),
    }


def in_common_words(dataset: Dataset, spellings: Vocabulary) -> Iterator[SceneGraph]:
    """With only the words that occur MIN_COUNT times, spelt as `spellings` has them."""

    def common(
        names: tuple[str, ...], used: np.ndarray, known: tuple[str, ...], kind: Kind
    ) -> tuple[list[str], np.ndarray]:
        matches = match_names(names, known, kind, synonyms=False)
        spelt = [name if i < 0 else known[i] for name, i in zip(names, matches, strict=True)]
        words, rows = np.unique(spelt, return_inverse=True)
        is_common = np.bincount(rows[used], minlength=len(words)) >= MIN_COUNT
        return words[is_common].tolist(), np.where(is_common, is_common.cumsum() - 1, -1)[rows]

    own = dataset.vocabulary
    objects, to_class = common(own.objects, dataset.labels(), spellings.objects, "objects")
    predicates, to_predicate = common(
        own.predicates, dataset.relations()[:, 2], spellings.predicates, "predicates"
    )
    vocabulary = Vocabulary(tuple(objects), tuple(predicates))
    for index, graph in enumerate(dataset):
        labels, relations = to_class[graph.labels], to_predicate[graph.predicates]
        graph = replace(graph, vocabulary=vocabulary, labels=labels, predicates=relations)
        graph = graph.select_relations(relations >= 0).select_objects(labels >= 0)
        yield replace(graph, file_name=str(dataset.image_path(index).absolute()))


def with_converses(graph: SceneGraph) -> SceneGraph:
    """With "tail of dog" beside "dog has tail". Annotators write either, and seldom both."""
    names = graph.vocabulary.predicates
    has = (np.array(match_names(names, ["has"], "predicates", synonyms=False)) == 0)[
        graph.predicates
    ]
    own = np.column_stack([graph.pairs, graph.predicates])
    converses = np.column_stack([graph.pairs[has, ::-1], np.full(has.sum(), names.index("of"))])
    relations = np.concatenate([own, converses])
    return SceneGraph.build(graph.vocabulary, graph.file_name, graph.boxes, graph.labels, relations)


def with_mirror_images(graphs: list[SceneGraph]) -> list[SceneGraph]:
    """For layouts without a size. The copies' boxes are loose, as a detector's are."""
    rng = np.random.default_rng(0)
    mirrored, images = mirrored_predicates(graphs[0].vocabulary.predicates), []
    for graph in graphs:
        boxes, edges = graph.boxes.copy(), graph.boxes[:, [2, 0]]
        boxes[:, [0, 2]] = edges.max(initial=0) - edges
        sizes = np.tile(boxes[:, 2:] - boxes[:, :2], 2)
        boxes += sizes * rng.uniform(-LOOSENESS, LOOSENESS, boxes.shape)
        predicates, name = mirrored[graph.predicates], f"mirrored {graph.file_name}"
        images.append(replace(graph, file_name=name, boxes=boxes.clip(0), predicates=predicates))
    return graphs + images


def join(head: str, detector: str, cfg: CfgNode, output: Path) -> None:
    """Write one model with the relation head of one file and the detector of another."""
    head_weights, detector_weights = Weights.read(head), Weights.read(detector)
    info, detects = read_model_info(head), LabelSpace.of(read_model_info(detector).cfg)
    labels = LabelSpace.of(info.cfg)
    hierarchy = hierarchy_for(labels.predicates, detects.hierarchy)  # Parents keep their names.
    replace(
        labels,
        parents=tuple(hierarchy.parents),
        parent_index=tuple(hierarchy.parent_index.tolist()),
        detected=detects.source_classes,
        synonyms=detects.synonyms,
    ).write_to(cfg)
    cfg.TEST.OBJECTS = list(detects.source_classes)
    model = build_model(cfg)
    tensors = {k: v for k, v in detector_weights.tensors.items() if k.startswith("detector.")}
    replace(head_weights, tensors=head_weights.tensors | tensors).load_into(model, complete=True)
    save_model(output, model.half(), cfg, info.calibration, info.validation)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--detector", default="default", help="the model that has the detector")
    parser.add_argument("--output", type=Path, default=DEFAULT_MODEL)
    parser.add_argument("settings", nargs="*", metavar="KEY VALUE")
    args = parser.parse_intermixed_args()
    logging.basicConfig(format="%(message)s", level=logging.INFO)
    cfg = load_config("default.yaml", [*SMALL_PHOTOS, *args.settings])
    cfg.DATASETS.update(prepare_data(args.data, Path(cfg.OUTPUT_DIR, "data")))
    training.train(cfg)
    final = load_config("default.yaml", args.settings)
    join(locate(cfg.OUTPUT_DIR), locate(args.detector), final, args.output)
    print(f"Bundled model: {args.output}")


if __name__ == "__main__":
    with exit_on_bad_input():
        main()
