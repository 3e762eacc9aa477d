"""Training and testing a network on a table's questions."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F

from hier_sgg.reasoning.adam import Adam
from hier_sgg.reasoning.models import MODELS, Reasoner
from hier_sgg.reasoning.questions import Questions
from hier_sgg.reasoning.recipe import Recipe
from hier_sgg.reasoning.table import Table

BATCH = 64


@dataclass(frozen=True)
class Epoch:
    """The state of a run after an epoch. Times count from its start, and include categorizing."""

    model: Reasoner
    number: int
    loss: float
    seconds: float
    cpu_seconds: float


def train(table: Table, questions: Questions, recipe: Recipe) -> Iterator[Epoch]:
    """Train on the CPU, and yield after each epoch. The clocks stop while the caller works."""
    spent, start = np.zeros(2), _clocks()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(recipe.seed)
        model = MODELS[recipe.model](table, recipe.categories, recipe.focus)
        model.fit_categorizer()
    examples = [*model.prepare(questions), torch.tensor(questions.answers)]
    adam = Adam(model.parameters())
    shuffler = torch.Generator().manual_seed(recipe.seed)
    batches = math.ceil(len(questions) / BATCH)
    for epoch in range(recipe.epochs):
        order = torch.randperm(len(questions), generator=shuffler)
        shuffled = zip(*(tensor[order].split(BATCH) for tensor in examples), strict=True)
        total = 0.0
        for step, (*inputs, answers) in enumerate(shuffled, epoch * batches):
            loss = F.cross_entropy(model(*inputs), answers)
            adam.step(loss, recipe.rate((step + 0.5) / (recipe.epochs * batches)))
            total += loss.item()
        spent += _clocks() - start
        yield Epoch(model, epoch + 1, total / batches, *spent.tolist())
        start = _clocks()


@torch.no_grad()
def predict(model: Reasoner, questions: Questions) -> np.ndarray:
    """(Q,) indices into ANSWERS."""
    logits = [model(*model.prepare(part)) for part in questions.batches(256)]
    return torch.cat(logits).argmax(1).numpy()


def accuracy(model: Reasoner, questions: Questions) -> float:
    """The percentage of right answers."""
    return 100 * float(np.mean(predict(model, questions) == questions.answers))


def _clocks() -> np.ndarray:
    return np.array([time.perf_counter(), time.process_time()])
