"""The hooks that differ from Detectron2's: validation with the best weights, and writers."""

import logging
from collections.abc import Callable
from pathlib import Path

from detectron2.engine import hooks
from detectron2.evaluation.testing import flatten_results_dict
from detectron2.utils.events import EventWriter

from hier_sgg.checkpoint.model_file import read_model_info, save_model
from hier_sgg.errors import InputError, did_you_mean
from hier_sgg.files import record_growing

from .output_folder import WRITER_FILES, files_in

logger = logging.getLogger(__name__)

Results = dict[str, dict[str, float]]


class ValidationHook(hooks.EvalHook):
    """Evaluates every `period` iterations and at the last, and keeps the best weights at `path`.

    The score to beat is read from that file, so a resumed run cannot forget it. The last
    evaluation comes before the last checkpoint, so a resumed run cannot miss it.
    """

    def __init__(
        self, period: int, evaluate: Callable[[], Results], metric: str, path: Path
    ) -> None:
        super().__init__(period, lambda: self._keep_if_best(evaluate()))
        self.metric, self.path = metric, path

    def after_step(self) -> None:
        done = self.trainer.iter + 1
        if done % self._period == 0 or done == self.trainer.max_iter:
            self._do_eval()

    def after_train(self) -> None:
        pass

    def _keep_if_best(self, results: Results) -> Results:
        if not (figures := flatten_results_dict(results)):  # Not the main process.
            return results
        if self.metric not in figures:
            hint = did_you_mean(self.metric, figures)
            raise InputError(f"validation gives no TEST.BEST_METRIC {self.metric!r}.{hint}")
        score, iteration = figures[self.metric], self.trainer.iter + 1
        best = read_model_info(self.path).validation if self.path.exists() else {}
        is_best = score > best.get(self.metric, -1)
        if is_best:
            validation = {self.metric: score, "iteration": iteration}
            save_model(self.path, self.trainer.network, self.trainer.cfg, validation=validation)
        note = ", the best so far" if is_best else ""
        logger.info(f"Validation after {iteration} iterations: {self.metric} {score:.2f}{note}")
        return results


class LateWriter(hooks.PeriodicWriter):
    """Builds its writers when training starts, as they open their files at once."""

    def __init__(self, build_writers: Callable[[], list[EventWriter]]) -> None:
        super().__init__([])
        self._build_writers = build_writers

    def before_train(self) -> None:
        self._writers = self._build_writers()
        record_growing(*files_in(Path(self.trainer.cfg.OUTPUT_DIR), WRITER_FILES))
