"""A report's figures, as SVG."""

import io
import math
import textwrap
import warnings
from typing import Any

import matplotlib
import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from .curves import INNER_MEASURES, Curve, over_seeds
from .ranking import Aggregate

LOOK = {
    "text.parse_math": False,  # a name with dollar signs is no formula
    "svg.fonttype": "none",
    "svg.hashsalt": "ngu",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "figure.constrained_layout.use": True,
}
STYLE: Any = ["default", LOOK]  # whatever the user's matplotlibrc says
WIDTH = 10  # inches
COLUMNS = 3
DASHES = ("-", "--", ":", "-.")


class Figures:
    """Each label keeps one look in all of them."""

    def __init__(self, labels: list[str]) -> None:
        self._looks: dict[str, dict[str, Any]] = {
            label: {"color": f"C{i % 10}", "linestyle": DASHES[i // 10 % len(DASHES)]} for i, label in enumerate(labels)
        }

    @style.context(STYLE)
    def learning(self, found: list[Curve]) -> str | None:
        """One environment's scores, by frames and by time."""
        panels = {axis: [c for c in found if (c.measure, c.axis) == ("score", axis)] for axis in ("frames", "minutes")}
        if not panels["frames"]:
            return None
        figure = Figure((WIDTH, 3.6))
        for axes, own in zip(figure.subplots(1, 2, sharey=True), panels.values(), strict=True):
            self._draw(axes, own)
        figure.axes[0].set_ylabel(f"the actors' {found[0].group.runs[0].measure}")
        return self._with_legend(figure, found)

    @style.context(STYLE)
    def inner(self, found: list[Curve]) -> str | None:
        """One environment's bonus parts, sigma-bar and measures of exploration."""
        panels = {name: own for name in INNER_MEASURES if (own := [c for c in found if c.measure == name])}
        if not panels:
            return None
        figure, grid = _grid(len(panels))
        for axes, (name, own) in zip(grid, panels.items(), strict=True):
            self._draw(axes, own)
            axes.set_title("sigma-bar" if name == "sigma_bar" else name.replace("_", " "))
        return self._with_legend(figure, [curve for own in panels.values() for curve in own])

    @style.context(STYLE)
    def bandit(self, found: list[Curve]) -> str | None:
        """The share of the episodes that each mixture played, as a mean over the seeds."""
        groups = {curve.group.label: curve.group for curve in found if curve.measure == "mixture_0"}
        if not groups:
            return None
        figure, grid = _grid(len(groups))
        for axes, (label, group) in zip(grid, groups.items(), strict=True):
            count, own = group.runs[0].settings.mixtures.count, [c for c in found if c.group is group]
            arms = [over_seeds([c for c in own if c.measure == f"mixture_{arm}"]) for arm in range(count)]
            colours = ScalarMappable(Normalize(-0.5, count - 0.5), matplotlib.colormaps["viridis"].resampled(count))
            axes.stackplot(arms[0][0], [y.mean(0) for _, y in arms], colors=colours.to_rgba(np.arange(count)).tolist())
            axes.set(title=textwrap.fill(label, 40), xlabel="frames", ylabel="of the episodes", ylim=(0, 1))
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            axes.yaxis.set_major_formatter(PercentFormatter(1))
            figure.colorbar(colours, ax=axes, label="mixture; 0 is greedy", ticks=MaxNLocator(integer=True))
        return _svg(figure)

    @style.context(STYLE)
    def intervals(self, aggregate: Aggregate) -> str:
        figure = Figure((WIDTH, 0.8 + 0.35 * len(aggregate.estimates)))
        axes = figure.subplots()
        for row, (label, found) in enumerate(aggregate.estimates.items()):
            colour = self._looks[label]["color"]
            if found.low is not None and found.high is not None:
                axes.plot([found.low, found.high], [row, row], color=colour, linewidth=8, alpha=0.35)
            axes.plot(found.iqm, row, "o", color=colour)
        axes.set_yticks(range(len(aggregate.estimates)), [textwrap.fill(label, 50) for label in aggregate.estimates])
        axes.set(xlabel=f"interquartile mean: {aggregate.name}", ylim=(len(aggregate.estimates) - 0.5, -0.5))
        return _svg(figure)

    def _draw(self, axes: Axes, found: list[Curve]) -> None:
        """Each seed as a thin line. Where all have got to, their mean and their range."""
        for label in dict.fromkeys(curve.group.label for curve in found):
            own, look = [curve for curve in found if curve.group.label == label], self._looks[label]
            for curve in own:
                axes.plot(curve.x, curve.y, linewidth=0.6, alpha=0.6, marker="." * (len(curve.x) == 1), **look)
            x, y = over_seeds(own)
            axes.fill_between(x, y.min(0), y.max(0), color=look["color"], alpha=0.15, linewidth=0)
            axes.plot(x, y.mean(0), linewidth=1.8, **look)
        axes.set_xlabel(found[0].axis)
        axes.set_xlim(left=0)
        if found[0].axis == "frames":
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))

    def _with_legend(self, figure: Figure, found: list[Curve]) -> str:
        labels = list(dict.fromkeys(curve.group.label for curve in found))
        columns = max(min(110 // (max(map(len, labels)) + 8), len(labels)), 1)
        figure.set_figheight(figure.get_figheight() + 0.2 * math.ceil(len(labels) / columns))
        lines = [Line2D([], [], **self._looks[label]) for label in labels]
        figure.legend(lines, labels, loc="outside upper center", ncols=columns, frameon=False)
        return _svg(figure)


def _grid(panels: int) -> tuple[Figure, list[Axes]]:
    rows = math.ceil(panels / COLUMNS)
    figure = Figure((WIDTH, 2.5 * rows))
    return figure, [figure.add_subplot(rows, min(COLUMNS, max(panels, 2)), i + 1) for i in range(panels)]


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    with warnings.catch_warnings():  # the reader's own fonts draw the text
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return "<svg" + text.getvalue().partition("<svg")[2]
