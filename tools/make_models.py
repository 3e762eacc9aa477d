"""Train the named models, and write them into the package in half precision.

Usage: python tools/make_models.py [STEP…] [--work FOLDER] [--output FOLDER]

The steps are `detector`, `hearing`, `student`, `relations`, `join` and `boxes`. By default all
of them run. They read the data sets that docs/named_models.md lists, by their registered names,
and no test set.
"""

import argparse
import logging
from dataclasses import replace
from functools import reduce
from pathlib import Path

from detectron2.config import CfgNode
from detectron2.modeling import build_model
from named_models import objects, relations
from named_models.hearing import write_widened
from named_models.photos import written
from named_models.predicates import hierarchy_of

from hier_sgg import SceneGraphPredictor, load_config, training
from hier_sgg.annotations import Dataset, open_dataset
from hier_sgg.checkpoint.model_file import save_model
from hier_sgg.checkpoint.weights import Weights
from hier_sgg.data import LabelSpace
from hier_sgg.errors import exit_on_bad_input, one_of
from hier_sgg.pretrained import FOLDER
from hier_sgg.structures import SceneGraph, Vocabulary
from hier_sgg.training.calibration import calibrate

# The detection heads start on a coarser grid, where a step costs half as much.
COARSE_START = "MODEL.DETR.GRID", "16", "SOLVER.MAX_ITER", "5000", "SOLVER.BASE_LR", "0.001"
VRD_REPEATS = 3, 5  # In those two runs. Its photos are sharp, and the most fully boxed.
CLASS_BIAS = "detector.tuned.refiner.by_class.bias"
HEARD_SETS, HEARD = ("flickr", "coco"), 2400  # The later runs read this many photos of each.


def train_detector(work: Path) -> None:
    """Detection heads that read only the ViT. DETR just labels photos for them."""
    sets = objects.detection_sets(load_config("default.yaml"), work / "data/objects")
    first = ["OUTPUT_DIR", str(work / "coarse"), *COARSE_START]
    second = ["OUTPUT_DIR", str(work / "detector"), "MODEL.WEIGHTS", str(work / "coarse")]
    for settings, repeats in zip((first, second), VRD_REPEATS, strict=True):
        cfg = load_config("named/detector.yaml", settings)
        cfg.DATASETS.TRAIN = (sets["flickr"], sets["coco"], *[sets["vrd"]] * repeats)
        training.train(cfg)


def train_hearing_heads(work: Path) -> None:
    """The heads of `default`: those heads, trained on with DETR's map and boxes as well."""
    settings = ["OUTPUT_DIR", str(work / "hearing"), "MODEL.WEIGHTS", str(work / "widened.pth")]
    cfg, folder = load_config("named/hearing.yaml", settings), work / "data/objects"
    write_widened(Weights.read(str(work / "detector")), cfg, work / "widened.pth")
    parts = {name: open_dataset(folder / name / "train.jsonl")[:HEARD] for name in HEARD_SETS}
    sets = [written(folder / f"{name}_heard", list(part)) for name, part in parts.items()]
    cfg.DATASETS.TRAIN = (*sets, *[str(folder / "vrd/train.jsonl")] * 3)
    training.train(cfg)


def train_student(work: Path) -> None:
    """The heads of `fast`: the first heads, trained on with what `default`'s heads find."""
    teacher, folder = SceneGraphPredictor(work / "hearing"), work / "data/objects"
    sets = [
        objects.taught_set(teacher, str(folder / name / "train.jsonl"), folder / f"{name}_taught")
        for name in (*(f"{name}_heard" for name in HEARD_SETS), "vrd")
    ]
    settings = ["OUTPUT_DIR", str(work / "student"), "MODEL.WEIGHTS", str(work / "detector")]
    cfg = load_config("named/detector.yaml", [*settings, "SOLVER.MAX_ITER", "2500"])
    cfg.DATASETS.TRAIN = (*sets, *sets[-1:] * 2)
    training.train(cfg)


def train_relations(work: Path) -> None:
    """The relation head, on true boxes. From the model-labelled photos it learns only names."""
    folder = work / "data/relations"
    photos, layouts = relations.all_sets(work / "data/objects/mirrored")
    cfg = load_config("named/relations.yaml", ["OUTPUT_DIR", str(work / "relations")])
    coco = str(work / "data/objects/coco/train.jsonl")
    cfg.DATASETS.TRAIN = (*relations.listed(photos, folder), coco)
    cfg.DATASETS.LAYOUTS = relations.listed(layouts, folder)
    cfg.DATASETS.VAL = relations.listed(relations.validation_photos(), folder)
    training.train(cfg)


def join(work: Path, output: Path) -> None:
    head, validation = Weights.read(str(work / "relations")), relations.validation_photos()
    # HGFL's coarse branch only helps the rest to learn.
    unused = "backbone.", "relation_head.coarse."
    shared = {key: x for key, x in head.tensors.items() if not key.startswith(unused)}
    for name, run in ("default", "hearing"), ("fast", "student"):
        detector = Weights.read(str(work / run))
        assert head.labels is not None
        assert detector.labels is not None
        labels = replace(head.labels, detected=detector.labels.objects)
        cfg = load_config(f"{name}.yaml")
        cfg.TEST.OBJECTS = list(labels.source_classes)
        weights = replace(head, tensors=shared | detector.tensors)
        weights.tensors[CLASS_BIAS] += objects.score_shifts(labels.source_classes)
        _write(output / f"{name}.safetensors", cfg, weights, labels, validation)


def train_boxes(work: Path, output: Path) -> None:
    cfg, folder = load_config("boxes.yaml", ["OUTPUT_DIR", str(work / "boxes")]), work / "data/free"
    cfg.DATASETS.TRAIN = relations.listed(relations.free_layouts(), folder)
    cfg.DATASETS.VAL = relations.listed(validation := relations.validation_layouts(), folder)
    training.train(cfg)
    trained = Weights.read(cfg.OUTPUT_DIR)
    assert trained.labels is not None
    cfg = load_config("boxes.yaml")
    _write(output / "boxes.safetensors", cfg, trained, trained.labels, validation)


def _write(
    path: Path,
    cfg: CfgNode,
    weights: Weights,
    labels: LabelSpace,
    validation: dict[str, list[SceneGraph]],
) -> None:
    hierarchy = hierarchy_of(labels.predicates)
    parents, parent_index = tuple(hierarchy.parents), tuple(hierarchy.parent_index.tolist())
    replace(labels, parents=parents, parent_index=parent_index).write_to(cfg)
    model = build_model(cfg)
    weights.load_into(model, complete=True)
    graphs = [graph for part in validation.values() for graph in part]
    words = reduce(Vocabulary.union, {graph.vocabulary for graph in graphs}, labels.vocabulary)
    calibration = calibrate(cfg, model, Dataset.from_graphs(graphs, words))
    save_model(path, model.half(), cfg, calibration)
    print(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("steps", nargs="*", metavar="STEP")
    parser.add_argument("--work", type=Path, default=Path("output/named"), help="for data and runs")
    parser.add_argument("--output", type=Path, default=FOLDER)
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s", level=logging.INFO)
    steps = {
        "detector": lambda: train_detector(args.work),
        "hearing": lambda: train_hearing_heads(args.work),
        "student": lambda: train_student(args.work),
        "relations": lambda: train_relations(args.work),
        "join": lambda: join(args.work, args.output),
        "boxes": lambda: train_boxes(args.work, args.output),
    }
    for step in [one_of("STEP", name, list(steps)) for name in args.steps] or steps:
        steps[step]()


if __name__ == "__main__":
    with exit_on_bad_input():
        main()
