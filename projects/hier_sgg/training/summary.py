"""What a run shows of a test set: a table of figures, and pictures."""

import re
from itertools import islice
from pathlib import Path

from detectron2.config import CfgNode
from detectron2.evaluation import DatasetEvaluator
from detectron2.evaluation.testing import flatten_results_dict
from rich import box
from rich.console import Console
from rich.table import Table

from hier_sgg.annotations import Dataset, UnreadableImage
from hier_sgg.annotations.video import PhotoReader
from hier_sgg.data import OutputWords, load_dataset
from hier_sgg.evaluation import SceneGraphEvaluator
from hier_sgg.metrics import PROTOCOLS
from hier_sgg.metrics.runs import PREDICTIONS_FILE, RESULTS_FILE
from hier_sgg.structures import read_jsonl
from hier_sgg.visualization import save_picture
from hier_sgg.visualization.picture import PICTURES

from .hooks import Results
from .output_folder import INFERENCE

_HEADLINES = ("R", "mR", "PredDet", "PhrDet", "SGGen")


def results_folder(cfg: CfgNode, name: str) -> Path:
    """Where the results of one of DATASETS.TEST go."""
    folder, names = Path(cfg.OUTPUT_DIR, INFERENCE), cfg.DATASETS.TEST
    if len(names) == 1:
        return folder
    return folder / re.sub(r"[^-.\w]", "_", f"{names.index(name) + 1}_{Path(name).name}")


def show_results(cfg: CfgNode, name: str, results: Results, evaluator: DatasetEvaluator) -> None:
    _print_figures(f"{cfg.MODEL.ROI_RELATION_HEAD.TASK} on {name}", results)
    for part in getattr(evaluator, "_evaluators", [evaluator]):  # Of a `DatasetEvaluators`.
        if not isinstance(part, SceneGraphEvaluator):
            continue
        for sentence in part.caveats().values():
            print(sentence)
        if (folder := part.output_dir) is not None:
            print(f"Every figure: {folder / RESULTS_FILE}")
            if cfg.TEST.NUM_PICTURES > 0:
                _draw(cfg, load_dataset(name), folder)
                print(f"Pictures:     {folder / PICTURES}")


def _draw(cfg: CfgNode, dataset: Dataset, folder: Path) -> None:
    hierarchy, read = OutputWords.of(cfg).hierarchy, PhotoReader()
    for graph in islice(read_jsonl(folder / PREDICTIONS_FILE), cfg.TEST.NUM_PICTURES):
        index = dataset.index_of(graph.file_name, graph.frame)
        if index is None:
            continue
        try:
            image = read(dataset.image_path(index), dataset[index])
        except UnreadableImage:
            image = None
        save_picture(graph, image, folder / PICTURES, hierarchy=hierarchy)


def _print_figures(title: str, results: Results) -> None:
    table, cuts = Table("rules", "percent", box=box.SIMPLE_HEAD), (20, 50, 100)
    for cut in cuts:
        table.add_column(f"@{cut}", justify="right")
    for protocol in filter(PROTOCOLS.__contains__, results):
        for metric in _HEADLINES:
            values = [results[protocol].get(f"{metric}@{cut}") for cut in cuts]
            if any(value is not None for value in values):
                table.add_row(protocol, metric, *("" if x is None else f"{x:.2f}" for x in values))
    print(f"\n{title}")
    if table.rows:
        Console().print(table)
    if boxes := results.get("bbox"):
        print(f"Box AP {boxes['AP']:.2f}, AP50 {boxes['AP50']:.2f}")
    others = {key: value for key, value in results.items() if key not in (*PROTOCOLS, "bbox")}
    for key, value in flatten_results_dict(others).items():  # From an evaluator of the user's.
        print(f"{key}: {value}")
