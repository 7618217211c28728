"""Random actions that go somewhere: each is repeated for a random length (Dabney et al., arXiv 2006.01782)."""

import numpy as np

from ...config.settings import NoiseSettings
from ...envs.masks import pick_allowed
from ...replay.routes import NEAR_BEST

ZIPF_EXPONENT = 2
NOTABLE_BONUS = 0.2
BORED_EPSILON = 0.25


class EzGreedy:
    """Epsilon is the chance that a run of one random action begins, in each of N environments."""

    def __init__(self, settings: NoiseSettings, envs: int, random: np.random.Generator) -> None:
        self._settings, self._random = settings, random
        self.always = False  # during the warm-up
        self._action, self._left, self._dull, self._unpaid, self._rewards = np.zeros((5, envs), np.int64)
        self._score, self._best, self._best_rewards = np.zeros(envs), 0.0, 0
        self._wait = np.full(envs, float(settings.frontier))
        self._backtracks = np.zeros(envs, bool)
        self.rarity = np.zeros(envs)  # of the scene that each is in, from 0 to 1, where there are scouts
        self._lot = np.ones(envs)
        self._explores, self._failed = np.zeros((2, envs), bool)  # failed: set back in a rare scene, unpaid since

    @property
    def scouting(self) -> np.ndarray:
        """Where, [N], the scout plays. A stretch's lot says how rare a scene must be, so some go on to the rarest."""
        near_best = (self._score >= NEAR_BEST * self._best) | (self._best == 0)
        return (near_best | self._explores | self._failed) & (self._lot < self._settings.scouts * self.rarity)

    @property
    def handed_over(self) -> np.ndarray:
        """Where, [N], no reward has come for so long that the most exploring mixture plays until the next."""
        s = self._settings
        at_frontier = (self._score >= self._best) & (self._best > 0) & (s.frontier > 0)
        return ((self._unpaid > s.handover) | (at_frontier & (self._unpaid > self._wait))) & (s.handover > 0)

    def notice(self, rows: np.ndarray) -> None:
        """Count the steps since anything happened, given the latest rows [N]."""
        self._left[rows["first"]] = 0
        paid = rows["first"] | (rows["reward"] != 0)
        self._score = np.where(rows["first"], 0, self._score + rows["reward"])
        self._rewards = np.where(rows["first"], 0, self._rewards + (rows["reward"] > 0))
        if self._score.max() > self._best:
            self._best, self._best_rewards = self._score.max(), self._rewards[self._score.argmax()]
        self._plan(paid)
        self._explores = rows["mixture"] > 0
        self._failed = ~paid & (self._failed | ((rows["intrinsic"] < 0) & (self.rarity > 0)))
        self._unpaid = np.where(paid, 0, self._unpaid + 1)
        self._dull = np.where(paid | (abs(rows["intrinsic"]) >= NOTABLE_BONUS), 0, self._dull + 1)

    def _plan(self, paid: np.ndarray) -> None:
        """Draw how the stretches that begin where `paid` [N] will explore."""
        s = self._settings
        if s.handover and s.frontier_spread > 1:
            self._wait[paid] = s.frontier * s.frontier_spread ** self._random.random(paid.sum())
        if s.scouts:
            self._lot[paid] = self._random.random(paid.sum())
        if s.backtrack:
            one_short = (self._rewards > 0) & (self._rewards == self._best_rewards - 1)
            self._backtracks[paid] = one_short[paid] & (self._random.random(paid.sum()) < s.backtrack)

    def choose(
        self, greedy: np.ndarray, epsilon: np.ndarray, actions: int, allowed: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The actions [N] and their probabilities. A repeat counts as a step of random play.

        It ends where its action is no longer `allowed` [N, A].
        """
        s, envs, count = self._settings, len(greedy), actions if allowed is None else allowed.sum(1)
        if allowed is not None:
            self._left *= allowed[np.arange(envs), self._action]
        bored = (self._dull > s.patience) & (s.patience > 0)
        at_random = self.always | (self._backtracks & (self._unpaid > s.frontier))
        epsilon = np.maximum(epsilon, np.maximum(bored * BORED_EPSILON, at_random) * (self.always | ~self.scouting))
        repeats = self._left > 0
        begins = ~repeats & (self._random.random(envs) < epsilon)
        if allowed is None:
            self._action[begins] = self._random.integers(actions, size=begins.sum())
        else:
            self._action[begins] = pick_allowed(allowed[begins], self._random)
        self._left[begins] = self._random.zipf(ZIPF_EXPONENT, begins.sum()).clip(max=s.max_repeat)
        action = np.where(self._left > 0, self._action, greedy)
        self._left = (self._left - 1).clip(min=0)
        return action, np.where(repeats, 1 / count, epsilon / count + (1 - epsilon) * (action == greedy))
