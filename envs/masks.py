"""Which actions an environment allows. The mask ends the flat observation, so it is stored and replayed with that."""

import math
from collections.abc import Mapping
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
from gymnasium import spaces

from ..config.errors import BadInput
from .values import numbers

KEY = "action_mask"


def choices_of(space: spaces.Space) -> list[int]:
    """How many values each of an action's choices has. Empty if it is not discrete."""
    if isinstance(space, spaces.Discrete):
        return [int(space.n)]
    if isinstance(space, spaces.MultiDiscrete):
        return space.nvec.ravel().tolist()
    return [2] * math.prod(space.shape) if isinstance(space, spaces.MultiBinary) else []


def pick_allowed(allowed: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """One action [N] from each row of `allowed` [N, A], all being as likely."""
    return np.where(allowed, random.random(allowed.shape), -1).argmax(1)


class MaskReader:
    """Gives uint8 [A], which is 1 for each allowed action."""

    def __init__(self, actions: spaces.Space, path: tuple[str | int, ...] | None) -> None:
        """`path` leads to the mask in an observation. With None, it is in the info."""
        self._choices, self._path = choices_of(actions), path
        self.size = math.prod(self._choices)
        name = KEY if path is None else "/".join(map(str, path))
        self._what = f"the {'info' if path is None else 'observation'}'s {name}"
        self._or_else = f"If it is no mask of actions, use --set readings.{name}=left-out."

    def __call__(
        self, observation: Any, info: Mapping[str, Any] | None, *, terminated: bool = False, truncated: bool = False
    ) -> np.ndarray:
        """No action follows an ending. But a truncated episode's last state is valued, by what it allows."""
        try:
            value = (info or {})[KEY] if self._path is None else reduce(getitem, self._path, observation)
        except (LookupError, TypeError):
            value = None
        if terminated or (truncated and value is None):
            return np.ones(self.size, np.uint8)
        if value is None:
            raise BadInput(
                f"This environment masks its actions, and {self._what} is missing. "
                "It must come with every observation: from reset, from step, and as act(observation, reward, info)."
            )
        if not (mask := self._joint(value)).any():
            raise BadInput(
                f"The environment allows no action: {self._what} is empty, and the episode has not terminated. "
                "Allow one, such as a pass, or end the episode with terminated=True."
            )
        return mask

    def _joint(self, value: Any) -> np.ndarray:
        if isinstance(value, tuple | list) and value and hasattr(value[0], "__len__"):
            value = np.concatenate([numbers(each, self._what).ravel() for each in value])
        given, choices = numbers(value, self._what), self._choices
        if (odd := given[(given != 0) & (given != 1)]).size:
            raise BadInput(f"There is {odd[0]} in {self._what}, where 1 allows and 0 forbids. {self._or_else}")
        flat = given.ravel().astype(np.uint8)
        if flat.size == sum(choices) and given.shape != tuple(choices):  # one mask for each choice, end to end
            return reduce(np.multiply.outer, np.split(flat, np.cumsum(choices)[:-1])).ravel()
        if flat.size != self.size:
            each = f", whose choices have {sum(choices)} values in all" * (len(choices) > 1)
            raise BadInput(
                f"There are {flat.size} values in {self._what}, for {self.size} actions{each}. {self._or_else}"
            )
        return flat
