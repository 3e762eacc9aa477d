"""Training a set of configs over seeds, and taking that up again where it stopped."""

import json
import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from detectron2.config import CfgNode
from detectron2.evaluation import DatasetEvaluator, DatasetEvaluators, inference_context
from filelock import FileLock, Timeout

from hier_sgg.annotations import Dataset
from hier_sgg.config import default_config, flatten, load_config
from hier_sgg.data import Relations, load_dataset, load_splits, to_candidates
from hier_sgg.data.splits import held_out_config, validation_name
from hier_sgg.errors import InputError
from hier_sgg.files import FolderLock, adopt, atomic_write, set_aside, writing_as
from hier_sgg.files.digests import Fingerprint, changes
from hier_sgg.metrics import GroundTruth
from hier_sgg.metrics.curves import adjustment_curve
from hier_sgg.modeling import SceneGraphRCNN
from hier_sgg.structures import Candidates, adjust_for_prior

from .fingerprint import run_fingerprint
from .hooks import Results
from .output_folder import RUN_FILES, adopt_run, files_in, saved_settings
from .run import train
from .summary import show_results
from .trainer import Trainer

logger = logging.getLogger(__name__)

_INPUTS, _CURVE = "sweep.yaml", "curve.npz"  # What a run was asked and read, and what it gave.
_TAU = "MODEL.ROI_RELATION_HEAD.LOGIT_ADJUSTMENT"


@dataclass(frozen=True)
class Row:
    """One config's results: its trained parameters, and (seeds, ...) `metrics.curves` curves.

    `caveats` are the sentences that belong beside its figures.
    """

    name: str
    parameters: int
    curves: np.ndarray
    caveats: tuple[str, ...] = ()


def sweep(
    configs: Sequence[str],
    seeds: int,
    folder: Path,
    settings: Sequence[str] = (),
    force: bool = False,
) -> list[Row]:
    """Run each config into `folder/NAME/seedN`, unless that is done with the same inputs.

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
                # As "train", so that that command can go on with a run.
                with writing_as("train", force=force, folder=cfg.OUTPUT_DIR):
                    _finish(cfg, force)
                queue.remove(cfg)
    rows = []
    for name, cfgs in runs.items():
        saved = [dict(np.load(Path(cfg.OUTPUT_DIR, _CURVE))) for cfg in cfgs]
        curves, caveats = np.stack([x["curve"] for x in saved]), saved[0]["caveats"].tolist()
        rows.append(Row(name, int(saved[0]["parameters"]), curves, tuple(caveats)))
    return rows


def _scored_on(cfg: CfgNode) -> tuple:
    data = cfg.DATASETS
    return cfg.MODEL.ROI_RELATION_HEAD.TASK, data.TEST or data.VAL or (
        data.TRAIN,
        data.VAL_FRACTION,
    )


def _finish(cfg: CfgNode, force: bool) -> None:
    split, folder = held_out_config(cfg), Path(cfg.OUTPUT_DIR)
    if not (cfg.DATASETS.TEST or len(load_splits(split).val)) or not cfg.MODEL.RELATION_ON:
        raise InputError("a sweep needs RELATION_ON, and DATASETS.TEST or validation data")
    inputs, earlier = run_fingerprint(split), {}
    with suppress(FileNotFoundError, ValueError):
        earlier = _in_todays_settings(json.loads((folder / _INPUTS).read_bytes()), inputs)
    if inputs != earlier:
        if earlier:
            logger.info(f"{folder} starts again, since {changes(earlier, inputs)} changed")
        with FolderLock(folder):
            adopt_run(folder)
            if saved_settings(folder):
                adopt(folder / _INPUTS, folder / _CURVE)
            set_aside(folder, files_in(folder, (_INPUTS, _CURVE, *RUN_FILES)))
        with atomic_write(folder / _INPUTS) as temporary:
            temporary.write_text(json.dumps(inputs, indent=2))
    if not (folder / _CURVE).exists():
        logger.info(f"Running {folder}")
        with redirect_stdout(sys.stderr):
            train(cfg, resume=True, force=force, trainer_class=_CurveTrainer)


def _in_todays_settings(earlier: Fingerprint, now: Fingerprint) -> Fingerprint:
    """A run from before a setting existed had its default, so that is no reason to repeat it."""
    defaults = {key: repr(value) for key, value in flatten(default_config()).items() if key in now}
    if (earlier.get(_TAU), now[_TAU], now["MODEL.WEIGHTS"]) == ("0.0", "None", "''"):
        earlier = earlier | {_TAU: "None"}  # Without weights to take it from, None is 0.
    return defaults | earlier


class _CurveTrainer(Trainer):
    @classmethod
    def test(cls, cfg: CfgNode, model: Any, evaluators: Any = None) -> dict[str, Any]:
        """Score the one test set, or else the validation data, and save the model's curve."""
        (name,) = cfg.DATASETS.TEST or [validation_name(cfg)]
        evaluator = cls.build_evaluator(cfg, name) if cfg.DATASETS.TEST else DatasetEvaluators([])
        loader = cls.build_test_loader(cfg, name)
        curve = _infer_along_curve(load_dataset(name), model, loader, evaluator)
        results: Results = evaluator.evaluate()
        caveats = []
        if cfg.DATASETS.TEST:
            show_results(cfg, name, results, evaluator)
            caveats = list(evaluator.caveats().values())
        trained = sum(p.numel() for p in model.parameters() if p.requires_grad)
        with atomic_write(Path(cfg.OUTPUT_DIR, _CURVE)) as temporary:  # It marks the run as done.
            np.savez(temporary, curve=curve.astype(np.float32), parameters=trained, caveats=caveats)
        return results


def _infer_along_curve(
    dataset: Dataset,
    model: SceneGraphRCNN,
    loader: Iterable[list[dict]],
    evaluator: DatasetEvaluator,
) -> np.ndarray:
    """The model's curve, from one pass that also feeds `evaluator`.

    The curve needs every pair's plain probabilities, so the config's adjustments are made here.
    """
    classifier, vocabulary = model.classifier, model.decoder.words.vocabulary
    assert classifier is not None
    tau, given_related = classifier.logit_adjustment, classifier.given_related
    classifier.logit_adjustment, classifier.given_related, model.decoder.early_stop = 0.0, False, ()
    counts = classifier.in_words(classifier.rival_counts()[None])[0]

    def adjusted(inputs: dict, output: dict) -> dict:
        if (tau or given_related) and classifier.columns is not None:
            # Rivals that are not among the words take part, and `output` does not have them.
            classifier.logit_adjustment, classifier.given_related = tau, given_related
            output = model.inference(inputs)
            classifier.logit_adjustment, classifier.given_related = 0.0, False
            return output
        pairs, scores = output["relations"].pairs, output["relations"].values
        if given_related:
            scores = scores / scores.sum(1, keepdim=True).clamp(min=1e-37)
        return output | {"relations": Relations(pairs, adjust_for_prior(scores, counts, tau))}

    def predictions() -> Iterator[tuple[int, Candidates]]:
        for (inputs,) in loader:
            index, output = inputs["index"], model.inference(inputs)
            evaluator.process([inputs], [adjusted(inputs, output)])
            if not inputs.get("unreadable"):
                given = dataset[index] if model.task == "predcls" else None
                yield index, to_candidates(output, vocabulary, inputs["file_name"], given)

    with inference_context(model):
        return adjustment_curve(GroundTruth(dataset), predictions(), counts.tolist(), model.task)
