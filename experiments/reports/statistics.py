"""Scores over several seeds, after Agarwal et al. (arXiv 2108.13264)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

RESAMPLES = 2000
MIN_SEEDS = 5  # with fewer, a bootstrap interval is much narrower than the truth


@dataclass(frozen=True)
class Estimate:
    iqm: float
    low: float | None  # of the 95% interval; None with one seed
    high: float | None
    seeds: int  # the fewest on any environment


def interquartile_mean(values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Over the last axis of `values` [..., n], without its lowest and its highest quarter, each rounded down.

    A value counts as many times as its whole number in `weights` [n] says.
    """
    weights = np.ones(values.shape[-1]) if weights is None else weights
    order, total = np.argsort(values), weights.sum()
    kept = np.diff(weights[order].cumsum(-1).clip(total // 4, total - total // 4), prepend=total // 4)
    return np.average(np.take_along_axis(values, order, -1), -1, kept)


def estimate(scores: Sequence[Sequence[float]]) -> Estimate:
    """`scores` holds each environment's, one for each seed. The bootstrap draws seeds within each environment.

    Environments weigh the same, as if each one's seeds were repeated until all had equally many.
    """
    random, counts = np.random.default_rng(0), [len(own) for own in scores]
    seeds, weights = min(counts), np.repeat([float(math.lcm(*counts) // count) for count in counts], counts)
    iqm = float(interquartile_mean(np.concatenate(scores), weights))
    if seeds == 1:
        return Estimate(iqm, None, None, seeds)
    drawn = np.concatenate([random.choice(np.sort(own), (RESAMPLES, len(own))) for own in scores], axis=1)
    low, high = np.percentile(interquartile_mean(drawn, weights), [2.5, 97.5]).tolist()
    return Estimate(iqm, low, high, seeds)


def verdict(estimates: Mapping[str, Estimate], *, fair: bool = True) -> str:
    """Names the leader only if every agent has enough seeds, and its interval lies above all the others.

    `fair` says that the runs are all finished, and equally long.
    """
    if len(estimates) < 2:
        return "There is nothing to compare it with."
    if (seeds := min(each.seeds for each in estimates.values())) < MIN_SEEDS:
        return f"Too few seeds to tell: {seeds}, where a comparison needs {MIN_SEEDS} of each."
    if not fair:
        return "The runs are not all finished at one length, so they are not ranked."
    leader, *others = sorted(estimates, key=lambda label: -estimates[label].iqm)
    if all((estimates[leader].low or 0) > (estimates[other].high or 0) for other in others):
        return f"{leader} is ahead: its interval lies above every other."
    return "The intervals overlap, so these runs do not tell which is best."
