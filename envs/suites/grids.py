"""MiniGrid and BabyAI."""

import io
from contextlib import redirect_stdout
from typing import Any

import gymnasium
import numpy as np
from minigrid.envs.babyai.core.roomgrid_level import RoomGridLevel

from ...config.spaces import Part
from ..axes import image_shape, likely_axes
from ..parts import leaves

FIELDS = 3  # of a cell: its object, colour and state
WIDEST_VIEW = 19  # that a wrapper is taken to give. A picture of even the smallest view has more pixels a side


class Quiet(gymnasium.Wrapper):
    """In older versions of MiniGrid, BabyAI prints a line for each level that it draws and rejects."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        with redirect_stdout(io.StringIO()):
            return self.env.reset(seed=seed, options=options)


def adapt(env: gymnasium.Env) -> gymnasium.Env:
    return Quiet(env) if isinstance(env.unwrapped, RoomGridLevel) else env


def known_readings(env: gymnasium.Env) -> dict[str, str]:
    """BabyAI's cells are declared as pixels are, and only their number tells them from a rendering.

    MiniGrid's own stay an image: with embedded cells, the agent explores KeyCorridor far more slowly.
    """
    world = env.unwrapped
    if not isinstance(world, RoomGridLevel):
        return {}
    widest, known = max(world.width, world.height, world.agent_view_size, WIDEST_VIEW), {}
    for path, space in leaves(env.observation_space):
        if space.dtype == np.uint8 and space.shape and (axes := likely_axes(space.shape)):
            *sides, channels = image_shape(space.shape, axes[0])
            if max(sides) <= widest and channels % FIELDS == 0:
                known[Part(tuple(map(str, path)), "").name] = "ids"
    return known
