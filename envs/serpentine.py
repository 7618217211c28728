"""A fixed maze, seen as a picture, with one far reward."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

SERPENTINE_ID = "Serpentine-v0"
MAX_STEPS = 300
TILE = 3  # pixels
MAX_ROOMS = 12  # more could not be crossed in time
START = 1, 1
MOVES = (-1, 0), (0, 1), (1, 0), (0, -1)  # up, right, down and left


class Serpentine(gymnasium.Env):
    """Rooms in a row, with doors at alternate ends. Only the last corner pays, 23 `rooms` - 2 steps away."""

    def __init__(self, rooms: int = 4, prize: float = 1.0) -> None:
        if type(rooms) is not int or not 1 <= rooms <= MAX_ROOMS:
            raise ValueError(f"rooms must be a whole number from 1 to {MAX_ROOMS}, not {rooms!r}")
        self._prize, self._place = float(prize), START
        self._walls = np.pad(np.zeros((19, 5 * rooms - 1), bool), 1, constant_values=True)
        self._walls[:, ::5] = True
        self._walls[19, 5:-1:10] = self._walls[1, 10:-1:10] = False
        self._goal = 19 if rooms % 2 else 1, 5 * rooms - 1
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
        arrived = self._place == self._goal
        return self._observe(), self._prize * arrived, arrived, False, {}

    def _observe(self) -> np.ndarray:
        screen, (row, column) = self._background.copy(), self._place
        screen[TILE * row : TILE * (row + 1), TILE * column : TILE * (column + 1)] = (255, 200, 0)
        return screen
