"""The schedule that lowers the rate when validation stops improving."""

import logging
from typing import Any

from detectron2.config import CfgNode
from detectron2.engine import HookBase

from .launch import from_main_process

logger = logging.getLogger(__name__)


class LastPlateau(BaseException):
    """Ends training. Detectron2's loop has no other way out, and logs any `Exception`."""


class PlateauHook(HookBase):
    """Follows SOLVER.PLATEAU. It comes after the hook that validates, and before the checkpoint's.

    Attributes:
        best: the figure to beat.
        misses: the validations in a row that have not, since the last plateau.
    """

    def __init__(self, cfg: CfgNode) -> None:
        self.rules, self.gamma = cfg.SOLVER.PLATEAU, cfg.SOLVER.GAMMA
        self.metric = cfg.TEST.BEST_METRIC
        self.best, self.misses, self.plateaus = float("-inf"), 0, 0
        self.period = cfg.TEST.EVAL_PERIOD

    def before_step(self) -> None:
        if self.plateaus >= self.rules.LAST:
            raise LastPlateau
        for group in self.trainer.optimizer.param_groups:  # The scheduler sets each step's anew.
            group["lr"] *= self.gamma**self.plateaus

    def after_step(self) -> None:
        if (self.trainer.iter + 1) % self.period:
            return
        figure = from_main_process(lambda: self.trainer.storage.latest()[self.metric][0])
        if figure > self.best + self.rules.THRESHOLD:
            self.best, self.misses = figure, 0
        elif (misses := self.misses + 1) < self.rules.PATIENCE:
            self.misses = misses
        else:
            self.misses, self.plateaus = 0, self.plateaus + 1
            outcome = "training ends" if self.plateaus >= self.rules.LAST else "the rate falls"
            logger.info(f"{self.metric} has stopped rising, so {outcome}")

    def state_dict(self) -> dict[str, Any]:
        return {"best": self.best, "misses": self.misses, "plateaus": self.plateaus}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.best, self.misses, self.plateaus = state["best"], state["misses"], state["plateaus"]
