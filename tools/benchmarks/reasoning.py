"""The HRN paper's experiments. Each yields the rows of a table, as they are measured."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import mean
from typing import NamedTuple

from hier_sgg.files import StrPath, atomic_write
from hier_sgg.reasoning.questions import make_questions
from hier_sgg.reasoning.recipe import TASK_EPOCHS, Recipe
from hier_sgg.reasoning.table import Table
from hier_sgg.reasoning.training import accuracy, train

PAPER = {
    "RN": Recipe("rn"),
    "SCHRN": Recipe("schrn"),
    "UCHRN": Recipe("uchrn"),
    "FDHRN": Recipe("fdhrn"),
    "Question only": Recipe("question"),
}
FURTHER = {
    "UCHRN, focus": Recipe("uchrn", focus=True),
    "UCHRN, focus, anneal": Recipe("uchrn", focus=True, anneal=True),
    "Task": Recipe("task", TASK_EPOCHS),
}


class Row(NamedTuple):
    """Means over seeds, and the lowest and highest accuracy."""

    name: str
    categories: int
    share: float
    epochs: int
    seeds: int
    accuracy: float
    lowest: float
    highest: float
    seconds: float
    cpu_seconds: float


class Experiments:
    """A run that two experiments share is made once. A seed draws the questions and the weights."""

    def __init__(
        self, table: Table, seeds: int = 3, epochs: int = 30, questions: int | None = None
    ) -> None:
        self.table, self.seeds, self.epochs, self.questions = table, seeds, epochs, questions
        self._runs: dict[tuple[Recipe, int, float], tuple[float, float, float]] = {}

    def table1(self, long_epochs: int = 200, long_seeds: int = 3) -> Iterator[Row]:
        """Time and accuracy on sets of 25, after a short and a long training."""
        for name, recipe in PAPER.items():
            # The long run goes first, since it holds the short one.
            long = [self._row(name, recipe, long_epochs, long_seeds)] if long_seeds else []
            yield self._row(name, recipe, self.epochs, self.seeds)
            yield from long
        for name, recipe in FURTHER.items():
            yield self._row(name, recipe, recipe.epochs * self.epochs // Recipe.epochs, self.seeds)

    def figure5(self, seeds: int = 1) -> Iterator[Row]:
        """UCHRN on sets of 80 as m grows. The RN is timed for one epoch: it takes too long."""
        yield self._row("RN", PAPER["RN"], 1, 1, set_size=80)
        yield self._row("Question only", PAPER["Question only"], self.epochs, seeds, set_size=80)
        for name in ("UCHRN", "UCHRN, focus, anneal"):
            for categories in (2, 3, 4, 6, 8, 12, 16):
                recipe = replace((PAPER | FURTHER)[name], categories=categories)
                yield self._row(name, recipe, self.epochs, seeds, set_size=80)

    def efficiency(self, seeds: int = 1) -> Iterator[Row]:
        """Accuracy with a share of the training questions, for equal epochs and for equal steps."""
        for name, recipe in (PAPER | {"Task": FURTHER["Task"]}).items():
            for share in (0.1, 0.3, 1.0):
                long = self._row(name, recipe, round(self.epochs / share), seeds, share=share)
                if share < 1:
                    yield self._row(name, recipe, self.epochs, seeds, share=share)
                yield long

    def _row(
        self,
        name: str,
        recipe: Recipe,
        epochs: int,
        seeds: int,
        set_size: int = 25,
        share: float = 1.0,
    ) -> Row:
        runs = [
            self._run(replace(recipe, epochs=epochs, seed=seed), set_size, share)
            for seed in range(seeds)
        ]
        scores, seconds, cpu_seconds = zip(*runs, strict=True)
        figures = mean(scores), min(scores), max(scores), mean(seconds), mean(cpu_seconds)
        return Row(name, recipe.categories, share, epochs, seeds, *figures)

    def _run(self, recipe: Recipe, set_size: int, share: float) -> tuple[float, float, float]:
        if (recipe, set_size, share) not in self._runs:
            count = self.questions or (20_000 if set_size == 80 else 19_000)  # The paper's.
            training, test = make_questions(self.table, count, set_size, seed=recipe.seed)
            for epoch in train(self.table, training[: round(share * len(training))], recipe):
                # At a constant rate, a long run passes through the short one.
                short = epoch.number == self.epochs and not recipe.anneals
                if short or epoch.number == recipe.epochs:
                    key = replace(recipe, epochs=epoch.number), set_size, share
                    self._runs[key] = accuracy(epoch.model, test), epoch.seconds, epoch.cpu_seconds
        return self._runs[recipe, set_size, share]


def draw_figure5(rows: Sequence[Row], path: StrPath) -> None:
    """Draw the rows of `Experiments.figure5` into a .png, .svg or .pdf file."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8.4, 3.2), layout="constrained")
    times, scores = figure.subplots(1, 2, sharex=True)
    curves = [row for row in rows if row.name.startswith("UCHRN")]
    for name in dict.fromkeys(row.name for row in curves):
        curve = [row for row in curves if row.name == name]
        categories = [row.categories for row in curve]
        times.plot(categories, [row.cpu_seconds for row in curve], "o-", label=name)
        scores.plot(categories, [row.accuracy for row in curve], "o-", label=name)
    floor = next(row for row in rows if row.name == "Question only")
    scores.axhline(floor.accuracy, color="gray", linestyle="--", label=floor.name)
    times.set(ylabel=f"CPU seconds for {floor.epochs} epochs", ylim=(0, None), xticks=categories)
    scores.set(ylabel="Test accuracy (%)")
    figure.legend(*scores.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    for axes in (times, scores):
        axes.set(xlabel="Categories, m")
        axes.grid(alpha=0.3)
    with atomic_write(path) as temporary:
        figure.savefig(temporary, dpi=100)
