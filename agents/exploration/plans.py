"""Who plays each stretch of an actor's episodes. A stretch leads from one reward to the next."""

import numpy as np

from ...config.settings import NoiseSettings
from ...replay.routes import NEAR_BEST


class Plans:
    """For N environments. Unless one of its properties [N] is set, the mixture that began the episode plays."""

    def __init__(self, settings: NoiseSettings, envs: int, random: np.random.Generator) -> None:
        self._settings, self._random = settings, random
        self.unpaid, self._rewards = np.zeros((2, envs), np.int64)  # the stretch's steps, and the rewards before it
        self._score, self._best, self._best_rewards = np.zeros(envs), 0.0, 0
        self._wait = np.full(envs, float(settings.frontier))
        self._backtracks = np.zeros(envs, bool)
        self.rarity = np.zeros(envs)  # of the scene that each is in, from 0 to 1, where there are scouts
        self._lot = np.ones(envs)
        self._explores, self._failed = np.zeros((2, envs), bool)  # failed: set back in a rare scene, unpaid since

    @property
    def scouting(self) -> np.ndarray:
        """The scout plays. A stretch's lot says how rare a scene must be, so some go on to the rarest."""
        near_best = (self._score >= NEAR_BEST * self._best) | (self._best == 0)
        return (near_best | self._explores | self._failed) & (self._lot < self._settings.scouts * self.rarity)

    @property
    def handed_over(self) -> np.ndarray:
        """No reward has come for so long that the most exploring mixture plays until the next."""
        s = self._settings
        at_frontier = (self._score >= self._best) & (self._best > 0) & (s.frontier > 0)
        return ((self.unpaid > s.handover) | (at_frontier & (self.unpaid > self._wait))) & (s.handover > 0)

    @property
    def backtracking(self) -> np.ndarray:
        """Chance plays, to find another last reward than that of the best episode."""
        return self._backtracks & (self.unpaid > self._settings.frontier)

    def notice(self, rows: np.ndarray) -> None:
        """Take the latest rows [N]."""
        paid = rows["first"] | (rows["reward"] != 0)
        self._score = np.where(rows["first"], 0, self._score + rows["reward"])
        self._rewards = np.where(rows["first"], 0, self._rewards + (rows["reward"] > 0))
        if self._score.max() > self._best:
            self._best, self._best_rewards = self._score.max(), self._rewards[self._score.argmax()]
        self._draw(paid)
        self._explores = rows["mixture"] > 0
        self._failed = ~paid & (self._failed | ((rows["intrinsic"] < 0) & (self.rarity > 0)))
        self.unpaid = np.where(paid, 0, self.unpaid + 1)

    def _draw(self, paid: np.ndarray) -> None:
        """Draw how the stretches that begin where `paid` [N] will explore."""
        s = self._settings
        if s.handover and s.frontier_spread > 1:
            self._wait[paid] = s.frontier * s.frontier_spread ** self._random.random(paid.sum())
        if s.scouts:
            self._lot[paid] = self._random.random(paid.sum())
        if s.backtrack:
            one_short = (self._rewards > 0) & (self._rewards == self._best_rewards - 1)
            self._backtracks[paid] = one_short[paid] & (self._random.random(paid.sum()) < s.backtrack)
