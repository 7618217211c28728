"""Crafter (Hafner, arXiv 2109.06780), which is written for old Gym."""

import math
from collections.abc import Mapping
from statistics import fmean
from typing import Any

import crafter
import gymnasium
import numpy as np
from gymnasium import spaces

SIDE = 64
FILM_SIDE = 504


class Crafter(gymnasium.Env):
    """Its info has `achievements`, each 1 if the episode has reached it."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 5}

    def __init__(
        self,
        reward: bool = True,
        area: tuple[int, int] = (64, 64),
        length: int = 10_000,
        render_mode: str | None = None,
    ) -> None:
        self._game: Any = crafter.Env(area=tuple(area), reward=reward, length=length)
        self.render_mode = render_mode
        self.observation_space = spaces.Box(0, 255, (SIDE, SIDE, 3), np.uint8)
        self.action_space = spaces.Discrete(len(self._game.action_names))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._game._seed, self._game._episode = seed, 0  # it takes a seed only when it is built, which is slow
        return self._game.reset(), {}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, over, info = self._game.step(action)
        dead, reached = not info["discount"], {name: count > 0 for name, count in info["achievements"].items()}
        return observation, reward, dead, bool(over) and not dead, {"achievements": reached}

    def render(self) -> Any:
        return self._game.render((FILM_SIDE, FILM_SIDE))


def scores(info: Mapping[str, float]) -> dict[str, float]:
    """In percent: the geometric mean of the achievements' rates, each offset by 1%."""
    rates = [100 * share for name, share in info.items() if name.startswith("achievements/")]
    return {"crafter_score": math.expm1(fmean(map(math.log1p, rates)))} if rates else {}


gymnasium.register("CrafterReward-v1", f"{__name__}:Crafter")
gymnasium.register("CrafterNoReward-v1", f"{__name__}:Crafter", kwargs={"reward": False})
