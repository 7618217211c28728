"""A report's curves: each run's values, averaged in bins that the runs on one environment share."""

from typing import NamedTuple

import numpy as np

from .formats import Table
from .records import Collection, Group, Record

BINS = 40
INNER_MEASURES = ("intrinsic_reward", "episodic_reward", "multiplier", "sigma_bar", "rooms", "positions", "coverage")


class Curve(NamedTuple):
    group: Group
    seed: int
    measure: str  # score, evaluation, one of INNER_MEASURES, or mixture_J for that one's share of the episodes
    axis: str  # frames or minutes
    x: np.ndarray
    y: np.ndarray


def curves(collection: Collection) -> list[Curve]:
    found = []
    for groups in collection.by_task().values():
        every = [run for group in groups for run in group.runs]
        frames, minutes = max(float(run.frames) for run in every), max(run.seconds for run in every) / 60
        for group in groups:
            for run in group.runs:
                series = [(measure, "frames", x, y, frames) for measure, x, y in _series(run)]
                series += [(name, "minutes", run.minutes_at(x), y, minutes) for name, x, y in _scores(run)]
                for measure, axis, x, y, end in series:
                    if len(x):
                        found.append(Curve(group, run.settings.seed, measure, axis, *binned(x, y, end)))
    return found


def binned(x: np.ndarray, y: np.ndarray, end: float) -> tuple[np.ndarray, np.ndarray]:
    """The middles of those of `BINS` equal bins up to `end` that hold points, and the mean of y in each."""
    width = max(end, 1e-9) / BINS
    used, index = np.unique((x / width).astype(int).clip(max=BINS - 1), return_inverse=True)
    return (used + 0.5) * width, np.bincount(index, y) / np.bincount(index)


def over_seeds(own: list[Curve]) -> tuple[np.ndarray, np.ndarray]:
    """The points x [n] within every curve's span, and each curve's values there, [curves, n]."""
    x = np.unique(np.concatenate([curve.x for curve in own]))
    x = x[(x >= max(curve.x[0] for curve in own)) & (x <= min(curve.x[-1] for curve in own))]
    return x, np.array([np.interp(x, curve.x, curve.y) for curve in own])


def as_table(found: list[Curve]) -> Table:
    rows = [
        [curve.group.env, curve.group.label, curve.seed, curve.measure, curve.axis, x, y, curve.group.protocol]
        for curve in found
        for x, y in zip(curve.x.tolist(), curve.y.tolist(), strict=True)
    ]
    return Table(["environment", "agent", "seed", "measure", "axis", "x", "value", "protocol"], rows)


def _scores(run: Record) -> list[tuple[str, np.ndarray, np.ndarray]]:
    return [("score", run.episode_frames, run.scores), ("evaluation", run.evaluations[0], run.evaluations[1])]


def _series(run: Record) -> list[tuple[str, np.ndarray, np.ndarray]]:
    series = _scores(run)
    for measure in INNER_MEASURES:
        points = np.array([(row["frames"], row[measure]) for row in run.metrics if measure in row]).reshape(-1, 2)
        series.append((measure, points[:, 0], points[:, 1]))
    if run.settings.bandit.enabled:
        arms = range(run.settings.mixtures.count)
        series += [(f"mixture_{arm}", run.episode_frames, 1.0 * (run.mixtures == arm)) for arm in arms]
    return series
