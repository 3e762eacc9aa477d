"""A sweep's table and plot. The first row is the one that the others are compared with."""

from collections.abc import Sequence

from hier_sgg.files import StrPath, atomic_write
from hier_sgg.metrics.curves import REFERENCE_TAU, TAUS, gain_over_adjustment, mean_recall_gain
from hier_sgg.metrics.intervals import Interval

from .sweep import Row

# How the table of any version starts.
HEADER = "| Config | Parameters | R@50 | mR@50 | R@50 gain | mR@50 gain at equal R@50 |"


def table(rows: Sequence[Row]) -> str:
    """Markdown: means ± standard deviations over seeds, and paired 95% intervals over images."""
    lines = [f"{HEADER} mR@50 gain over adjustment |", "|---|" + "--:|" * 6]
    reference = rows[0].curves.mean(0)
    for row in rows:
        curve, gains = row.curves.mean(0), ["", "", ""]
        if row is not rows[0]:
            recall_gain = Interval.from_draws(curve[:, 0, 0] - reference[:, 0, 0])
            others = mean_recall_gain(curve, reference), gain_over_adjustment(curve, reference)
            gains = [gain.text(signed=True) for gain in (recall_gain, *others)]
        figures = [
            f"{seeds.mean():.2f}" + (f" ± {seeds.std(ddof=1):.2f}" if len(seeds) > 1 else "")
            for seeds in row.curves[:, 0, 0].T
        ]
        cells = [row.name.replace("|", r"\|"), f"{row.parameters:,}", *figures, *gains]
        lines.append(f"| {' | '.join(cells)} |")
    lines += [f"\n{row.name}: {sentence}" for row in rows for sentence in row.caveats]
    return "\n".join(lines) + "\n"


def plot(rows: Sequence[Row], path: StrPath) -> None:
    """Each row's mean curve, with a line at the R@50 where the table compares them."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.subplots()
    curves = [row.curves[:, 0].mean(0) for row in rows]
    lines = [axes.plot(*curve.T, "o-", markersize=2, linewidth=1)[0] for curve in curves]
    lines[0].set(color="black", linewidth=2)
    for line, curve in zip(lines, curves, strict=True):
        axes.plot(*curve[0], "o", color=line.get_color(), markersize=8, markeredgecolor="white")
    axes.axvline(curves[0][TAUS.index(REFERENCE_TAU), 0], color="gray", linestyle=":")
    axes.set(
        xlabel="R@50",
        ylabel="mR@50",
        title=f"Logit adjustment from τ = 0 (large dot) to {TAUS[-1]}",
    )
    axes.grid(alpha=0.3)
    axes.legend(lines, [row.name.replace("$", r"\$") for row in rows])
    with atomic_write(path) as temporary:
        figure.savefig(temporary, dpi=100)
