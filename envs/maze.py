"""The Random Disco Maze (Badia et al., arXiv 2002.06038, section 4.1)."""

from numbers import Integral
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from ..config.errors import BadInput

MAZE_ID = "DiscoMaze-v0"
MIN_SIZE, MAX_SIZE = 5, 101
CELL_PIXELS = 16  # when rendered
AGENT_COLOUR = (0, 255, 0)
WALL_COLOURS = np.array([(255, 0, 0), (0, 0, 255), (255, 255, 0), (255, 0, 255), (0, 255, 255)], np.uint8)
MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))  # up, right, down, left

Cell = tuple[int, int]  # row, column


class DiscoMaze(gymnasium.Env[np.ndarray, int]):
    """A new perfect maze in each episode, seen whole as [size, size, 3], whose walls change colour at every step.

    There is no reward. Touching a wall ends the episode, which is cut off after 4 size² / 3 steps.
    The info's `coverage` is the share of the open cells that the agent has stood on.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}

    def __init__(self, size: int = 21, render_mode: str | None = None) -> None:
        if not (isinstance(size, Integral) and MIN_SIZE <= size <= MAX_SIZE and size % 2):
            raise BadInput(f"The maze's size cannot be {size}: it should be an odd number, {MIN_SIZE} to {MAX_SIZE}.")
        self.size, self.render_mode = int(size), render_mode
        self.observation_space = spaces.Box(0, 255, (self.size, self.size, 3), np.uint8)
        self.action_space = spaces.Discrete(len(MOVES))  # pyright: ignore[reportAttributeAccessIssue]
        self._step_limit = 4 * self.size**2 // 3

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self._walls = carve(self.size, self.np_random)
        self._open_cells = int((~self._walls).sum())
        row, column = (2 * self.np_random.integers(self.size // 2, size=2) + 1).tolist()
        self._place, self._visited, self._steps = (row, column), {(row, column)}, 0
        return self._observe()

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        down, across = MOVES[action]
        target = self._place[0] + down, self._place[1] + across
        if not (crashed := bool(self._walls[target])):
            self._place = target
            self._visited.add(target)
        self._steps += 1
        observation, info = self._observe()
        return observation, 0.0, crashed, not crashed and self._steps >= self._step_limit, info

    def render(self) -> Any:
        if self.render_mode == "rgb_array":
            return self._screen.repeat(CELL_PIXELS, 0).repeat(CELL_PIXELS, 1)

    def _observe(self) -> tuple[np.ndarray, dict]:
        draws = (self.np_random.random(self._walls.shape) * len(WALL_COLOURS)).astype(np.intp)
        self._screen = WALL_COLOURS.take(draws, axis=0) * self._walls[..., None]
        self._screen[self._place] = AGENT_COLOUR
        return self._screen.copy(), {"coverage": len(self._visited) / self._open_cells}


def carve(size: int, random: np.random.Generator) -> np.ndarray:
    """The walls [size, size] that a random depth-first search leaves between rooms at odd rows and columns."""
    walls = np.ones((size, size), bool)
    unseen = {(row, column) for row in range(1, size, 2) for column in range(1, size, 2)}
    draws = iter(random.random(len(unseen)).tolist())
    walls[1::2, 1::2] = False
    trail: list[Cell] = [sorted(unseen)[int(next(draws) * len(unseen))]]
    unseen.remove(trail[0])
    while unseen:
        row, column = trail[-1]
        if rooms := [room for down, across in MOVES if (room := (row + 2 * down, column + 2 * across)) in unseen]:
            room = rooms[int(next(draws) * len(rooms))]
            walls[(row + room[0]) // 2, (column + room[1]) // 2] = False
            unseen.remove(room)
            trail.append(room)
        else:
            trail.pop()
    return walls
