"""Score a sweep's models on a frozen detector's boxes: PredDet, PhrDet and SGGen, with intervals.

Each model names the boxes itself, as the paper's does, so the detector's classes do not matter.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torchvision.ops import box_iou, nms

from hier_sgg.annotations import Dataset, open_dataset, read_image
from hier_sgg.checkpoint.model_file import FINAL_MODEL
from hier_sgg.data import build_test_loader, to_candidates
from hier_sgg.errors import InputError, exit_on_bad_input
from hier_sgg.inference import SceneGraphPredictor
from hier_sgg.metrics import GroundTruth, Protocol, Scorer
from hier_sgg.metrics.intervals import Interval, bootstrap
from hier_sgg.metrics.protocols import PROTOCOLS
from hier_sgg.modeling.backbones import DetrBackbone
from hier_sgg.structures import Candidates, SceneGraph, Vocabulary

PROTOCOL: Protocol = PROTOCOLS["fnet"].with_rules(top_k=(50,))
FIGURES = "PredDet@50", "PhrDet@50", "SGGen@50"
SAME_OBJECT = 0.5  # The IoU above which the weaker of two boxes goes, whatever their classes.


@torch.no_grad()
def best_boxes(truth: Dataset, detector: str, count: int) -> Dataset:
    """Each photo of `truth` with the detector's `count` best boxes, unnamed."""
    network, no_words, graphs = DetrBackbone(detector, precision="auto"), Vocabulary((), ()), []
    for index, graph in enumerate(truth):
        path = truth.image_path(index).absolute()
        pixels = torch.from_numpy(read_image(path, graph.size))
        height, width, _ = pixels.shape
        _, (boxes,), (scores,) = network.detect(pixels.permute(2, 0, 1)[None] / 255)
        boxes, scores = boxes.clamp(0, 1) * torch.tensor([width, height] * 2), scores.amax(1)
        rows = nms(boxes, scores, SAME_OBJECT)[:count]
        fields = {"scores": scores[rows].numpy(), "width": width, "height": height}
        labels = [-1] * len(rows)
        graphs.append(SceneGraph.build(no_words, str(path), boxes[rows].numpy(), labels, **fields))
    return Dataset.from_graphs(graphs, no_words)


def reachable(truth: Dataset, boxes: Dataset, iou: float) -> float:
    """The percentage of related pairs with a box on both ends: the most that PredDet can be."""
    has_both = []
    for true, found in zip(truth, boxes, strict=True):
        has_box = (box_iou(torch.tensor(true.boxes), torch.tensor(found.boxes)) >= iou).any(1)
        has_both.append(has_box.numpy()[np.unique(true.pairs, axis=0)].all(1))
    return 100 * float(np.concatenate(has_both).mean())


def relate(weights: Path, boxes: Dataset) -> Iterator[Candidates]:
    """An object's score is the detector's, times the probability of the name that it gets."""
    predictor = SceneGraphPredictor(weights)
    for (inputs,) in build_test_loader(predictor.cfg, boxes):
        output = predictor.model.inference(inputs, "sgcls")
        output["instances"].scores *= torch.tensor(boxes[inputs["index"]].scores)
        yield to_candidates(output, predictor.vocabulary, inputs["file_name"])


def figures(weights: Path, boxes: Dataset, truth: GroundTruth) -> np.ndarray:
    """(1 + rounds, 3): `FIGURES` as measured, and then in each round of a bootstrap."""
    scorer = Scorer(truth, [PROTOCOL])
    for index, candidates in enumerate(relate(weights, boxes)):
        scorer.add(index, candidates)
    (result,) = scorer.results().values()
    return bootstrap(lambda w: list(map(result.figures(w).get, FIGURES)), len(truth))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("rows", nargs="+", type=Path, metavar="DIR", help="a sweep's folder for each config")
    add("--ground-truth", required=True, metavar="PATH")
    add("--detector", default="facebook/detr-resnet-50", metavar="NAME_OR_FOLDER")
    add("--boxes", type=int, default=16, metavar="N", help="how many to take of each photo")
    args = parser.parse_args()

    data = open_dataset(args.ground_truth)
    truth, boxes = GroundTruth(data), best_boxes(data, args.detector, args.boxes)
    print(
        f"{reachable(data, boxes, PROTOCOL.iou):.1f}% of the related pairs have both their boxes.\n"
    )
    print("| Config |", *(f"{name} | Gain |" for name in FIGURES))
    print("|---|" + "--:|--:|" * len(FIGURES))
    reference = None
    for row in args.rows:
        if not (models := sorted(row.glob(f"seed*/{FINAL_MODEL}"))):
            raise InputError(f"{row} has no seed*/{FINAL_MODEL}")
        seeds, cells = np.stack([figures(path, boxes, truth) for path in models]), [row.name]
        mean = seeds.mean(0)
        reference = mean if reference is None else reference
        for measured, gains in zip(seeds[:, 0].T, (mean - reference).T, strict=True):
            spread = f" ± {measured.std(ddof=1):.2f}" if len(models) > 1 else ""
            gain = "" if mean is reference else Interval.from_draws(gains).text(signed=True)
            cells += [f"{measured.mean():.2f}{spread}", gain]
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    with exit_on_bad_input():
        main()
