"""Training a set of configs over seeds, and taking that up again where it stopped."""

import logging
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from detectron2.config import CfgNode
from detectron2.evaluation import DatasetEvaluator, DatasetEvaluators, inference_context
from filelock import FileLock, Timeout

from hier_sgg.annotations import Dataset
from hier_sgg.config import load_config
from hier_sgg.data import (
    Relations,
    build_test_loader,
    load_dataset,
    load_splits,
    to_candidates,
    vocabulary_of,
)
from hier_sgg.errors import InputError
from hier_sgg.files import atomic_write
from hier_sgg.metrics import GroundTruth
from hier_sgg.metrics.curves import adjustment_curve
from hier_sgg.modeling import SceneGraphRCNN
from hier_sgg.structures import Candidates, adjust_for_prior

from .final_scores import score_test_sets
from .hooks import Results
from .output_folder import RUN_FILES, Claim, set_aside
from .run import train

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Row:
    """One config's results: its trained parameters, and (seeds, ...) `metrics.curves` curves."""

    name: str
    parameters: int
    curves: np.ndarray


def sweep(
    configs: Sequence[str], seeds: int, folder: Path, settings: Sequence[str] = ()
) -> list[Row]:
    """Run each config into `folder/NAME/seedN`, unless that is done with the same settings.

    Runs are scored on DATASETS.TEST or, if that is empty, on the validation data. Several
    processes that are given the same sweep share its runs.
    """
    names = [Path(config).stem for config in configs]
    if len(set(names)) < len(names) or seeds < 1:
        raise InputError("a sweep needs one seed or more, and configs with distinct file names")
    runs: dict[str, list[CfgNode]] = {name: [] for name in names}
    for name, config in zip(names, configs, strict=True):
        for seed in range(seeds):
            own = ["SEED", seed, "OUTPUT_DIR", str(folder / name / f"seed{seed}")]
            runs[name].append(load_config(config, [*settings, *own]))
    queue = [cfg for same_seed in zip(*runs.values(), strict=True) for cfg in same_seed]
    if len({_scored_on(cfg) for cfg in queue}) > 1 or len(queue[0].DATASETS.TEST) > 1:
        raise InputError("the configs of a sweep must share their task and one test set")
    for timeout in (0, -1):  # First the runs that no other process has, then wait for those.
        for cfg in list(queue):
            Path(cfg.OUTPUT_DIR).mkdir(parents=True, exist_ok=True)
            with suppress(Timeout), FileLock(Path(cfg.OUTPUT_DIR, ".lock"), timeout):
                _finish(cfg)
                queue.remove(cfg)
    rows = []
    for name, cfgs in runs.items():
        saved = [dict(np.load(Path(cfg.OUTPUT_DIR, "curve.npz"))) for cfg in cfgs]
        rows.append(Row(name, int(saved[0]["parameters"]), np.stack([x["curve"] for x in saved])))
    return rows


def _scored_on(cfg: CfgNode) -> tuple:
    data = cfg.DATASETS
    return cfg.MODEL.ROI_RELATION_HEAD.TASK, data.TEST or data.VAL or (
        data.TRAIN,
        data.VAL_FRACTION,
    )


def _checksum(datasets: Sequence[Dataset], hierarchy_file: str) -> int:
    """Changes when the annotations or the hierarchy file are edited."""
    parts = [Path(hierarchy_file).read_bytes()] if Path(hierarchy_file).is_file() else []
    for x in datasets:
        parts += [repr(x.vocabulary).encode(), x.triplets().tobytes(), x.triplet_boxes().tobytes()]
    return zlib.crc32(b"".join(parts))


def _finish(cfg: CfgNode) -> None:
    splits = load_splits(cfg)
    dataset = load_dataset(cfg.DATASETS.TEST[0]) if cfg.DATASETS.TEST else splits.val
    if not len(dataset) or not cfg.MODEL.RELATION_ON:
        raise InputError("a sweep needs RELATION_ON, and DATASETS.TEST or validation data")
    folder, portable = Path(cfg.OUTPUT_DIR), cfg.clone()
    portable.OUTPUT_DIR = portable.MODEL.DEVICE = ""
    settings = (
        f"# Data: {_checksum([*splits, dataset], cfg.MODEL.HIERARCHY.FILE)}\n{portable.dump()}"
    )
    asked, result = folder / "sweep.yaml", folder / "curve.npz"
    is_same = asked.exists() and asked.read_text() == settings
    if is_same and result.exists():
        return
    if not is_same:
        with Claim(folder):
            set_aside(folder, (*RUN_FILES, asked.name, result.name))
        with atomic_write(asked) as temporary:
            temporary.write_text(settings)

    def score(cfg: CfgNode, model: SceneGraphRCNN, seen: Dataset) -> dict[str, Results]:
        infer = partial(_infer_along_curve, cfg, dataset, curves)
        if not cfg.DATASETS.TEST:
            infer(model, build_test_loader(cfg, dataset), DatasetEvaluators([]))
        figures = score_test_sets(cfg, model, seen, infer)
        trained = sum(p.numel() for p in model.parameters() if p.requires_grad)
        with atomic_write(result) as temporary:  # Last, as it marks the run as finished.
            np.savez(temporary, curve=curves[0].astype(np.float32), parameters=trained)
        return figures

    curves: list[np.ndarray] = []
    logger.info(f"Running {folder}")
    with redirect_stdout(sys.stderr):
        train(cfg, resume=True, score=score)


def _infer_along_curve(
    cfg: CfgNode,
    dataset: Dataset,
    curves: list[np.ndarray],
    model: SceneGraphRCNN,
    loader: Iterable[list[dict]],
    evaluator: DatasetEvaluator,
) -> Results:
    """`inference_on_dataset`, whose one pass also adds the model's curve to `curves`.

    The curve needs every pair's plain probabilities, so the config's adjustments are made here.
    """
    assert model.relation_head is not None
    decoder, vocabulary = model.relation_head.decoder, vocabulary_of(cfg)
    decoder.logit_adjustment, decoder.given_related, decoder.early_stop = 0.0, False, ()

    def adjusted(relations: Relations) -> Relations:
        scores, tau = relations.values, cfg.MODEL.ROI_RELATION_HEAD.LOGIT_ADJUSTMENT
        if cfg.TEST.GIVEN_RELATED:
            scores = scores / scores.sum(1, keepdim=True).clamp(min=1e-37)
        counts = decoder.counts.to(scores.device)
        return Relations(relations.pairs, adjust_for_prior(scores, counts, tau))

    def predictions() -> Iterator[tuple[int, Candidates]]:
        for (inputs,) in loader:
            index, output = inputs["index"], model.inference(inputs)
            evaluator.process([inputs], [output | {"relations": adjusted(output["relations"])}])
            if not inputs.get("unreadable"):
                given = dataset[index] if model.task == "predcls" else None
                yield index, to_candidates(output, vocabulary, inputs["file_name"], given)

    with inference_context(model):
        counts = cfg.MODEL.DATA.PREDICATE_COUNTS
        curves.append(adjustment_curve(GroundTruth(dataset), predictions(), counts, model.task))
    return evaluator.evaluate()
