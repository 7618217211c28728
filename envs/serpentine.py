"""A fixed maze, seen as a picture, whose one reward is too far off for random play to find."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

SERPENTINE_ID = "Serpentine-v0"
MAX_STEPS = 300
TILE = 3  # pixels
START, GOAL = (1, 1), (1, 19)
MOVES = (-1, 0), (0, 1), (1, 0), (0, -1)  # up, right, down and left


class Serpentine(gymnasium.Env):
    """Four rooms in a row, with doors at alternate ends. Only a corner 90 steps away pays, and ends the episode."""

    def __init__(self, prize: float = 1.0) -> None:
        self._prize, self._place = float(prize), START
        self._walls = np.pad(np.zeros((19, 19), bool), 1, constant_values=True)
        self._walls[:, [5, 10, 15]] = True
        self._walls[[19, 1, 19], [5, 10, 15]] = False
        self._background = np.kron(self._walls[..., None], np.full((TILE, TILE, 3), 90)).astype(np.uint8)
        self.observation_space = spaces.Box(0, 255, self._background.shape, np.uint8)
        self.action_space = spaces.Discrete(len(MOVES))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self._place = START
        return self._observe(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        down, across = MOVES[action]
        if not self._walls[target := (self._place[0] + down, self._place[1] + across)]:
            self._place = target
        arrived = self._place == GOAL
        return self._observe(), self._prize * arrived, arrived, False, {}

    def _observe(self) -> np.ndarray:
        screen, (row, column) = self._background.copy(), self._place
        screen[TILE * row : TILE * (row + 1), TILE * column : TILE * (column + 1)] = (255, 200, 0)
        return screen
