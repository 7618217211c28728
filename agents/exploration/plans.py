"""Who plays each stretch of an actor's episodes. A stretch leads from one reward to the next."""

import numpy as np

from ...config.settings import NoiseSettings
from ...memory.bonus import Whereabouts
from ...replay.routes import NEAR_BEST
from .guide import Guide
from .spots import FIRST_ACTION, FREE, GREEDY, SCOUT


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
        self.guide = Guide(settings.expeditions, envs, random) if settings.expeditions else None
        self._here: Whereabouts | None = None
        self._mixture = np.zeros(envs, np.int64)  # that is in charge

    @property
    def choices(self) -> np.ndarray:
        """Who acts on an expedition. It overrules the others, unless it is FREE."""
        return self.guide.choices if self.guide else np.full(len(self.unpaid), FREE)

    @property
    def scouting(self) -> np.ndarray:
        """The scout plays. A stretch's lot says how rare a scene must be, so some go on to the rarest."""
        near_best = (self._score >= NEAR_BEST * self._best) | (self._best == 0)
        drawn = (near_best | self._explores | self._failed) & (self._lot < self._settings.scouts * self.rarity)
        return np.where(self.choices == FREE, drawn, self.choices == SCOUT)

    @property
    def handed_over(self) -> np.ndarray:
        """No reward has come for so long that the most exploring mixture plays until the next."""
        s = self._settings
        at_frontier = (self._score >= self._best) & (self._best > 0) & (s.frontier > 0)
        due = (self.unpaid > s.handover) | (at_frontier & (self.unpaid > self._wait))
        return due & (s.handover > 0) & (self.choices == FREE)

    @property
    def backtracking(self) -> np.ndarray:
        """Chance plays, to find another last reward than that of the best episode."""
        strays = self._backtracks | (self.guide.strays if self.guide else False)
        return strays & (self.unpaid > self._settings.frontier) & (self.choices == FREE)

    def locate(self, here: Whereabouts) -> None:
        """Hear where the next rows will find the agents."""
        self._here, self.rarity = here, here.rarity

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
        if self.guide and self._here:
            self.guide.notice(rows, self._here, self._rewards, self._best_rewards)

    def in_charge(self, begun: np.ndarray, explorer: int, scout: int) -> np.ndarray:
        """Whose preferences count [N], in episodes that the mixtures `begun` [N] began."""
        cases = [self.scouting, self.handed_over, self.choices == GREEDY]
        self._mixture = np.select(cases, [scout, explorer, 0], begun.astype(np.int64))
        return self._mixture

    def steer(self, preferred: np.ndarray, allowed: np.ndarray | None) -> np.ndarray:
        """Those actions [N], except where an expedition's plan names one that is `allowed` [N, A]."""
        action = np.where(self.choices < FIRST_ACTION, preferred, self.choices - FIRST_ACTION)
        return action if allowed is None else np.where(allowed[np.arange(len(action)), action], action, preferred)

    def acted(self, action: np.ndarray, by_chance: np.ndarray) -> None:
        """Hear the actions [N]. The atlas knows two policies, and takes any other's action for a fixed one."""
        if self.guide:
            fixed, cases = FIRST_ACTION + action, [by_chance, self.choices != FREE, self.scouting, self._mixture == 0]
            self.guide.acted(np.select(cases, [fixed, self.choices, SCOUT, GREEDY], fixed))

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
