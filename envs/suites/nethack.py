"""MiniHack."""

import warnings
from importlib import import_module
from typing import Any

import gymnasium
import numpy as np

from ...config.spaces import Part
from ..parts import leaves
from .endings import Endings

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "pkg_resources is deprecated")
    import_module("minihack")

IDS = {"glyphs", "chars", "colors", "specials", "tty_chars", "tty_colors", "inv_glyphs", "inv_letters", "inv_oclasses"}
TEXTS = {"message", "inv_strs"}


class Dungeon(Endings):
    """NetHack has generators of its own, which `reset(seed=...)` does not reach."""

    _seeds: np.random.Generator | None = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self._seeds = np.random.default_rng(seed)
        if self._seeds is not None:
            self.get_wrapper_attr("seed")(*self._seeds.integers(2**62, size=2).tolist(), reseed=False)
        return super().reset(seed=seed, options=options)

    def timed_out(self, truncated: bool, info: dict[str, Any]) -> bool:
        return info["end_status"].name == "ABORTED"

    def success(self, terminated: bool, info: dict[str, Any]) -> bool:
        return info["end_status"].name == "TASK_SUCCESSFUL"


adapt = Dungeon


def known_readings(env: gymnasium.Env) -> dict[str, str]:
    found = [Part(tuple(map(str, path)), "").name for path, space in leaves(env.observation_space) if _whole(space)]
    ids = {name: "ids" for name in found if name.removesuffix("_crop") in IDS}
    return ids | {name: "text" for name in found if name in TEXTS}


def _whole(space: gymnasium.Space) -> bool:
    return isinstance(space, gymnasium.spaces.Box) and np.issubdtype(space.dtype or float, np.integer)
