"""Training a model, and scoring it on the test sets."""

from .run import evaluate, train
from .trainer import Trainer

__all__ = ["Trainer", "evaluate", "train"]
