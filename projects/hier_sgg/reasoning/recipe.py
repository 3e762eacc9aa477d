"""The settings of one run. Checking them needs no torch."""

import math
from dataclasses import dataclass

MODEL_NAMES = ("rn", "schrn", "uchrn", "fdhrn", "task", "question")
MAX_ELEMENTS = 200  # A batch of 200² pairs keeps 1.3 GB of activations.
TASK_EPOCHS = 60
PAPER_RATE, PEAK_RATE = 0.0005, 0.005


@dataclass(frozen=True)
class Recipe:
    """The defaults are the paper's."""

    model: str = "uchrn"
    """One of MODEL_NAMES."""
    epochs: int = 30
    categories: int = 8
    focus: bool = False
    """See `Reasoner`. The task model always has it."""
    anneal: bool = False
    """Warm up to PEAK_RATE and fall to 0, in place of PAPER_RATE. The task model always does."""
    seed: int = 0

    @property
    def anneals(self) -> bool:
        return self.anneal or self.model == "task"

    def rate(self, progress: float) -> float:
        """The learning rate, as `progress` goes from 0 to 1."""
        if not self.anneals:
            return PAPER_RATE
        return PEAK_RATE * min(10 * progress, (1 + math.cos(math.pi * progress)) / 2)
