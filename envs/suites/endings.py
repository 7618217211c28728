"""For games that report their time limit as an ending."""

import copy
from typing import Any

import gymnasium


class Endings(gymnasium.Wrapper):
    """Makes a time-out a truncation. The game has by then cleared its screen, so the step before is shown again."""

    def timed_out(self, truncated: bool, info: dict[str, Any]) -> bool:
        return truncated

    def success(self, terminated: bool, info: dict[str, Any]) -> bool | None:
        """None for a task that has no goal."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._shown = copy.deepcopy(observation)
        return observation, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if terminated and self.timed_out(truncated, info):
            observation, terminated, truncated = self._shown, False, True
        self._shown = copy.deepcopy(observation)
        success = self.success(terminated, info)
        return observation, reward, terminated, truncated, info if success is None else info | {"success": success}
