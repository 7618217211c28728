"""A report's figures, as SVG and PDF."""

import io
import math
import textwrap
import warnings
from collections import defaultdict
from collections.abc import Sequence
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
from .published import WINDOW, Published
from .ranking import Aggregate
from .sweeps import Effect

LOOK = {
    "text.parse_math": False,  # a name with dollar signs is no formula
    "svg.fonttype": "none",
    "svg.hashsalt": "ngu",
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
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

Look = dict[str, Any]
PUBLISHED_LOOKS: list[Look] = [{"color": "0.25", "linestyle": dashes} for dashes in (":", "--", "-.")]


class Drawing(str):
    """A figure's SVG text."""

    pdf: bytes


class Figures:
    """Each label keeps one look in all of them."""

    def __init__(self, labels: list[str]) -> None:
        self._looks = {label: _look(i) for i, label in enumerate(labels)}

    @style.context(STYLE)
    def learning(self, found: list[Curve], published: Sequence[Published] = ()) -> Drawing | None:
        """One environment's scores in training, by frames and by time."""
        if not (own := [curve for curve in found if curve.measure == "score"]):
            return None
        figure, end = self._by_frames_and_time(own, "the actors'"), max(r.frames for c in own for r in c.group.runs)
        looks = {f"{curve.agent} (Dopamine)": look for curve, look in zip(published, PUBLISHED_LOOKS, strict=False)}
        for curve, look in zip(published, looks.values(), strict=True):
            _draw_published(figure.axes[0], curve, end, look)
        return self._with_legend(figure, found, looks)

    @style.context(STYLE)
    def evaluation(self, found: list[Curve]) -> Drawing | None:
        """The same for the policy that `ngu eval` plays."""
        own = [curve for curve in found if curve.measure == "evaluation"]
        return self._with_legend(self._by_frames_and_time(own, "evaluation", dots=True), own) if own else None

    @style.context(STYLE)
    def sweep(self, effects: list[Effect]) -> Drawing | None:
        """For each swept setting, every run's score and the mean at each value."""
        if not (settings := list(dict.fromkeys(each.setting for each in effects))):
            return None
        figure, grid = _grid(len(settings))
        looks = {agent: _look(i) for i, agent in enumerate(dict.fromkeys(each.agent for each in effects))}
        for axes, setting in zip(grid, settings, strict=True):
            values = list(dict.fromkeys(each.value for each in effects if each.setting == setting))
            for agent, look in looks.items():
                own = {values.index(e.value): e for e in effects if (e.setting, e.agent) == (setting, agent)}
                axes.plot(sorted(own), [own[x].mean for x in sorted(own)], marker="o", **look)
                for x, each in own.items():
                    axes.plot([x] * len(each.scores), each.scores, ".", color=look["color"], alpha=0.4)
            axes.set_xticks(range(len(values)), [textwrap.fill(value, 14, max_lines=3) for value in values])
            axes.set(xlabel=setting, ylabel=effects[0].groups[0].runs[0].basis, xlim=(-0.5, len(values) - 0.5))
        return self._with_legend(figure, [], looks)

    @style.context(STYLE)
    def inner(self, found: list[Curve]) -> Drawing | None:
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
    def bandit(self, found: list[Curve]) -> Drawing | None:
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
        return _drawing(figure)

    @style.context(STYLE)
    def intervals(self, aggregate: Aggregate) -> Drawing:
        figure = Figure((WIDTH, 0.8 + 0.35 * len(aggregate.estimates)))
        axes = figure.subplots()
        for row, (label, found) in enumerate(aggregate.estimates.items()):
            colour = self._looks[label]["color"]
            if found.low is not None and found.high is not None:
                axes.plot([found.low, found.high], [row, row], color=colour, linewidth=8, alpha=0.35)
            axes.plot(found.iqm, row, "o", color=colour)
        axes.set_yticks(range(len(aggregate.estimates)), [textwrap.fill(label, 50) for label in aggregate.estimates])
        axes.set(xlabel=f"interquartile mean: {aggregate.title}", ylim=(len(aggregate.estimates) - 0.5, -0.5))
        return _drawing(figure)

    def _by_frames_and_time(self, found: list[Curve], whose: str, *, dots: bool = False) -> Figure:
        figure, group = Figure((WIDTH, 3.6)), found[0].group
        for axes, axis in zip(figure.subplots(1, 2, sharey=True), ("frames", "minutes"), strict=True):
            self._draw(axes, [curve for curve in found if curve.axis == axis], dots=dots)
        figure.axes[0].set_ylabel(f"{whose} {group.runs[0].measure}")
        figure.axes[0].set_title(group.env + f", protocol {group.protocol}" * bool(group.protocol), loc="left")
        return figure

    def _draw(self, axes: Axes, found: list[Curve], *, dots: bool = False) -> None:
        """Each seed as a thin line. Where all have got to, their mean and their range."""
        for label in dict.fromkeys(curve.group.label for curve in found):
            own, look = [curve for curve in found if curve.group.label == label], self._looks[label]
            for curve in own:
                axes.plot(curve.x, curve.y, linewidth=0.6, alpha=0.6, marker="." * (dots or len(curve.x) == 1), **look)
            x, y = over_seeds(own)
            axes.fill_between(x, y.min(0), y.max(0), color=look["color"], alpha=0.15, linewidth=0)
            axes.plot(x, y.mean(0), linewidth=1.8, **look)
            _mark_changes(axes, own[0], look)
        axes.set_xlabel(found[0].axis)
        axes.set_xlim(left=0)
        if found[0].axis == "frames":
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))

    def _with_legend(self, figure: Figure, found: list[Curve], more: dict[str, Look] | None = None) -> Drawing:
        looks = {curve.group.label: self._looks[curve.group.label] for curve in found} | (more or {})
        labels = list(looks)
        columns = max(min(110 // (max(map(len, labels)) + 8), len(labels)), 1)
        figure.set_figheight(figure.get_figheight() + 0.2 * math.ceil(len(labels) / columns))
        lines = [Line2D([], [], **look) for look in looks.values()]
        figure.legend(lines, labels, loc="outside upper center", ncols=columns, frameon=False)
        return _drawing(figure)


def _grid(panels: int) -> tuple[Figure, list[Axes]]:
    rows = math.ceil(panels / COLUMNS)
    figure = Figure((WIDTH, 2.5 * rows))
    return figure, [figure.add_subplot(rows, min(COLUMNS, max(panels, 2)), i + 1) for i in range(panels)]


def _look(index: int) -> Look:
    return {"color": f"C{index % 10}", "linestyle": DASHES[index // 10 % len(DASHES)]}


def _mark_changes(axes: Axes, curve: Curve, look: Look) -> None:
    """A dotted line wherever a run of the curve's group changed its settings."""
    marks: dict[float, dict[str, None]] = defaultdict(dict)
    for run in curve.group.runs:
        for change in run.changes:
            x = change.frames if curve.axis == "frames" else float(run.minutes_at(np.array(change.frames)))
            marks[x][f"{change.key} = {change.new}"] = None
    for x, words in marks.items():
        axes.axvline(x, color=look["color"], linestyle=":", linewidth=1)
        place = {"transform": axes.get_xaxis_transform(), "rotation": 90, "ha": "right", "va": "top", "clip_on": True}
        axes.text(x, 1, "\n".join(words), color=look["color"], fontsize=7, **place)


def _draw_published(axes: Axes, curve: Published, end: int, look: Look) -> None:
    """Each score stands at the middle of its million frames, as ours do in their bins."""
    middles = curve.frames - WINDOW / 2
    x = [*middles[middles < end], min(end, middles[-1])] if end > middles[0] else [0, end]
    mean, low, high = (np.interp(x, middles, y) for y in (curve.mean, curve.low, curve.high))
    axes.fill_between(x, low, high, color=look["color"], alpha=0.08, linewidth=0)
    axes.plot(x, mean, linewidth=1.2, **look)


def _drawing(figure: Figure) -> Drawing:
    text, pdf = io.StringIO(), io.BytesIO()
    with warnings.catch_warnings():  # in SVG, the reader's own fonts draw the text
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
        figure.set_layout_engine("none")  # it is laid out now
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    drawing = Drawing("<svg" + text.getvalue().partition("<svg")[2])
    drawing.pdf = pdf.getvalue()
    return drawing
