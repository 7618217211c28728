"""ViZDoom."""

from importlib import import_module
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from PIL import Image

from .endings import Endings

import_module("vizdoom.gymnasium_wrapper")


class Doom(Endings):
    def success(self, terminated: bool, info: dict[str, Any]) -> bool | None:
        """In MyWayHome nothing but the goal ends an episode early."""
        spec = self.unwrapped.spec
        return terminated if spec and "MyWayHome" in spec.id else None


adapt = Doom


class SmallScreen(gymnasium.ObservationWrapper):
    """Averages the screen down, so that replay need not hold it whole."""

    def __init__(self, env: gymnasium.Env, width: int, height: int) -> None:
        super().__init__(env)
        whole: Any = env.observation_space
        self._size, self._shape = (width, height), (height, width, whole["screen"].shape[2])
        self.observation_space = spaces.Dict({**whole, "screen": spaces.Box(0, 255, self._shape, np.uint8)})

    def observation(self, observation: Any) -> Any:
        small = Image.fromarray(observation["screen"].squeeze()).resize(self._size, Image.Resampling.BOX)
        return observation | {"screen": np.asarray(small).reshape(self._shape)}
