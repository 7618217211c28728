"""Agent57's bandit over the mixtures (Badia et al., arXiv 2003.13350): sliding-window UCB, with random choices."""

from dataclasses import dataclass

import numpy as np

from ...config.settings import Settings
from .spots import Plan

Window = list[tuple[int, float]]  # the mixtures and scores of the actors' latest episodes, the oldest first


@dataclass(frozen=True)
class Advice:
    """What the bandit and the atlas tell the players."""

    shares: tuple[float, ...]  # the probability of each mixture for an actor's next episode
    best: int  # the mixture with the highest mean score
    plan: Plan | None = None  # for expeditions


def advise(window: Window, settings: Settings) -> Advice:
    """Mixtures that are absent from the window go first. Ties are shared; for `best`, the least exploring wins."""
    count, epsilon = settings.mixtures.count, settings.bandit.epsilon
    arms, scores = np.array([arm for arm, _ in window], int), [score for _, score in window]
    plays = np.bincount(arms, minlength=count)
    means = np.where(plays > 0, np.bincount(arms, scores, count) / plays.clip(min=1), -np.inf)
    if not settings.bandit.enabled:
        shares = np.full(count, 1 / count)
    elif not plays.all():
        shares = (plays == 0) / (plays == 0).sum()
    else:
        bounds = means + np.sqrt(1 / plays)
        top = bounds == bounds.max()
        shares = epsilon / count + (1 - epsilon) * top / top.sum()
    return Advice(tuple(shares.tolist()), int(means.argmax()))
