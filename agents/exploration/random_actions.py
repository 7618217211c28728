"""Random actions that go somewhere: each is repeated for a random length (Dabney et al., arXiv 2006.01782)."""

import numpy as np

from ...config.settings import NoiseSettings
from ...envs.masks import pick_allowed
from .plans import Plans

ZIPF_EXPONENT = 2
NOTABLE_BONUS = 0.2
BORED_EPSILON = 0.25


class EzGreedy:
    """Epsilon is the chance that a run of one random action begins, in each of N environments."""

    def __init__(self, settings: NoiseSettings, envs: int, random: np.random.Generator) -> None:
        self._settings, self._random = settings, random
        self.always = False  # during the warm-up
        self.plans = Plans(settings, envs, random)
        self._action, self._left, self._dull = np.zeros((3, envs), np.int64)

    @property
    def handed_over(self) -> np.ndarray:
        return self.plans.handed_over

    def notice(self, rows: np.ndarray) -> None:
        """Count the steps since anything happened, given the latest rows [N]."""
        self.plans.notice(rows)
        self._left[rows["first"]] = 0
        self._dull = np.where((self.plans.unpaid == 0) | (abs(rows["intrinsic"]) >= NOTABLE_BONUS), 0, self._dull + 1)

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
        raised = np.maximum(bored * BORED_EPSILON, self.plans.backtracking) * ~self.plans.scouting
        epsilon = np.maximum(epsilon, np.maximum(raised, self.always))
        greedy, repeats = self.plans.steer(greedy, allowed), self._left > 0
        begins = ~repeats & (self._random.random(envs) < epsilon)
        if allowed is None:
            self._action[begins] = self._random.integers(actions, size=begins.sum())
        else:
            self._action[begins] = pick_allowed(allowed[begins], self._random)
        self._left[begins] = self._random.zipf(ZIPF_EXPONENT, begins.sum()).clip(max=s.max_repeat)
        action = np.where(self._left > 0, self._action, greedy)
        self.plans.acted(action, self._left > 0)
        self._left = (self._left - 1).clip(min=0)
        return action, np.where(repeats, 1 / count, epsilon / count + (1 - epsilon) * (action == greedy))
