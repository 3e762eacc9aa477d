"""Scoring a finished model on DATASETS.TEST, with pictures and a summary."""

import re
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from detectron2.config import CfgNode
from detectron2.evaluation import inference_on_dataset
from detectron2.utils import comm
from rich import box
from rich.console import Console
from rich.table import Table
from torch import nn

from hier_sgg.annotations import Dataset, UnreadableImage, read_image
from hier_sgg.data import build_test_loader, hierarchy_of, load_dataset
from hier_sgg.metrics.runs import PREDICTIONS_FILE, RESULTS_FILE
from hier_sgg.structures import read_jsonl
from hier_sgg.visualization import save_picture
from hier_sgg.visualization.picture import PICTURES

from .hooks import Results
from .trainer import Trainer

_HEADLINES = ("R", "mR", "PredDet", "PhrDet", "SGGen")


def score_test_sets(
    cfg: CfgNode,
    model: nn.Module,
    train: Dataset | None = None,
    infer: Callable[..., Results] = inference_on_dataset,
) -> dict[str, Results]:
    """The figures of each test set. `train` adds zero-shot recall; `infer` runs one set."""
    results = {}
    for number, name in enumerate(cfg.DATASETS.TEST, 1):
        dataset, folder = load_dataset(name), Path(cfg.OUTPUT_DIR, "inference")
        if len(cfg.DATASETS.TEST) > 1:
            folder /= re.sub(r"[^-.\w]", "_", f"{number}_{Path(name).name}")
        evaluator = Trainer.build_evaluator(cfg, dataset, train=train, output_dir=folder)
        results[name] = infer(model, build_test_loader(cfg, dataset), evaluator)
        if comm.is_main_process():
            _print_figures(f"{cfg.MODEL.ROI_RELATION_HEAD.TASK} on {name}", results[name])
            print(f"Every figure: {folder / RESULTS_FILE}")
            if cfg.TEST.NUM_PICTURES > 0:
                _draw(cfg, dataset, folder)
                print(f"Pictures:     {folder / PICTURES}")
    return results


def _draw(cfg: CfgNode, dataset: Dataset, folder: Path) -> None:
    hierarchy = hierarchy_of(cfg)
    for graph in islice(read_jsonl(folder / PREDICTIONS_FILE), cfg.TEST.NUM_PICTURES):
        index = dataset.index_of(graph.file_name, graph.frame)
        if index is None:
            continue
        try:
            image = read_image(dataset.image_path(index), dataset[index].size)
        except UnreadableImage:
            image = None
        save_picture(graph, image, folder / PICTURES, hierarchy=hierarchy)


def _print_figures(title: str, results: Results) -> None:
    table, cuts = Table("rules", "percent", box=box.SIMPLE_HEAD), (20, 50, 100)
    for cut in cuts:
        table.add_column(f"@{cut}", justify="right")
    for protocol, figures in results.items():
        for metric in _HEADLINES:
            values = [figures.get(f"{metric}@{cut}") for cut in cuts]
            if any(value is not None for value in values):
                table.add_row(protocol, metric, *("" if x is None else f"{x:.2f}" for x in values))
    print(f"\n{title}")
    Console().print(table)
    if boxes := results.get("bbox"):
        print(f"Box AP {boxes['AP']:.2f}, AP50 {boxes['AP50']:.2f}")
