"""The paper's Figure 5: training time and accuracy against the number of categories."""

from collections.abc import Sequence

from hier_sgg.files import StrPath, atomic_write
from hier_sgg.reasoning.experiments import Row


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
