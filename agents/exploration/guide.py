"""An actor's side of expeditions: it notes every move for the atlas, and leads some environments by the plan."""

import numpy as np

from ...memory.bonus import Whereabouts
from .spots import FREE, GREEDY, NOWHERE, SCOUT, Plan, scenes_of, spots_of

MOMENTUM = 8  # steps for which a choice holds at spots that the plan does not know
LONGEST_MOVE = 32  # steps, so that an action that does nothing is seen to
STRAYS = 0.2  # of the expeditions


class Guide:
    """For N environments, of which the first `share` go on expeditions once there is a plan."""

    def __init__(self, share: float, envs: int, random: np.random.Generator) -> None:
        self.plan: Plan | None = None
        self.ready = False  # it has been in a rare scene, of which there is none until the scout has begun
        self.away = np.zeros(envs, bool)  # its episode is an expedition
        self.choices = np.full(envs, FREE)
        self.strays = np.zeros(envs, bool)  # chance plays, in search of what the atlas lacks
        self._random, self._chosen = random, np.arange(envs) < round(share * envs)
        self._open = np.full((envs, 2), -1)  # the spot and choice of the move under way
        self._left = np.zeros(envs, np.int64)  # steps until it is ended, steered or not
        self._spots, self._played, self._lost, self._stray_at = np.zeros((4, envs), np.int64)
        self._moves: list[np.ndarray] = []

    def notice(self, rows: np.ndarray, here: Whereabouts, rewards: np.ndarray, best_rewards: int) -> None:
        """Take the latest rows [N], after so many positive rewards [N] in their episodes."""
        first, spots = rows["first"], spots_of(here.places, rewards)
        self._note(spots, here, first, rows["terminal"])
        self.ready |= bool(here.rarity.any())
        self.away[first] = self._chosen[first] & (self.ready and self.plan is not None)
        if count := int((begun := first & self.away).sum()):
            drawn = (1 + best_rewards) ** self._random.random(count) // 1  # a later reward takes longer to reach
            self._stray_at[begun] = np.where(self._random.random(count) < STRAYS, drawn, -1)
        planned = self.plan(spots) if self.plan else np.full_like(spots, FREE)
        self._lost = (self._lost + 1) * (planned == FREE)
        holds = (self._lost <= MOMENTUM) | ((self.choices == SCOUT) & (here.rarity > 0))
        choices = np.where((planned == FREE) & holds & ~first, self.choices, planned)
        self.strays = self.away & (rewards == self._stray_at)
        self.choices = np.where(self.away & ~self.strays, np.where(rewards < self._stray_at, GREEDY, choices), FREE)

    def _note(self, spots: np.ndarray, here: Whereabouts, first: np.ndarray, terminal: np.ndarray) -> None:
        """A move leads from one step that the agent steered to the next. One also begins with a life or a scene."""
        begins = (here.steered | (self._left == 0)) & ~first
        self._end(begins, self._spots)
        self._open[begins] = np.column_stack([self._spots, self._played])[begins]
        self._end(ended := (here.setback | terminal) & ~first, np.where(terminal, NOWHERE, ~spots))
        self._open[ended | first] = -1
        entered = ended | first | (scenes_of(spots) != scenes_of(self._spots))
        self._left, self._spots = (np.where(begins, LONGEST_MOVE, self._left) - 1) * ~entered, spots

    def _end(self, where: np.ndarray, ends: np.ndarray) -> None:
        self._moves.append(np.column_stack([self._open, ends])[where & (self._open[:, 0] >= 0)])

    def acted(self, choices: np.ndarray) -> None:
        """Hear who acted [N]."""
        self._played = choices

    def take_moves(self) -> np.ndarray:
        """Those [n, 3] since the last call."""
        moves, self._moves = self._moves, []
        return np.concatenate([np.zeros((0, 3), np.int64), *moves])
