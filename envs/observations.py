"""Any Gymnasium observation as one flat array."""

import math
from collections.abc import Iterator
from functools import reduce
from operator import getitem
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from ..config.errors import BadInput
from ..config.spec import EnvSpec

Path = tuple[str | int, ...]

MIN_IMAGE_SIDE = 5


class FlatObservation(gymnasium.ObservationWrapper):
    """The largest image in the observation, channels last, followed by all its other numbers.

    Discrete values become one-hot. Text, such as MiniGrid's mission, is left out.
    """

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        leaves = dict(_leaves(env.observation_space, ()))
        if not leaves:
            raise BadInput(f"The observation space {env.observation_space} holds no numbers. Use a Box or Discrete.")
        images = {path: shape for path, space in leaves.items() if (shape := _image_shape(space))}
        self._image = max(images, key=lambda path: math.prod(images[path]), default=None)
        self._image_shape = None if self._image is None else images[self._image]
        self._channels_first = self._image is not None and _is_channels_first(leaves[self._image].shape or ())
        self._vectors = {path: space for path, space in leaves.items() if path != self._image}
        fits_bytes = all(not isinstance(s, spaces.Box) or s.dtype in (np.uint8, np.bool_) for s in leaves.values())
        self._dtype = np.uint8 if fits_bytes else np.float32
        self._size = sum(spaces.flatdim(space) for space in leaves.values())
        low, high = (0, 255) if fits_bytes else (-np.inf, np.inf)
        self.observation_space = spaces.Box(low, high, (self._size,), self._dtype)

    def describe(self, actions: int) -> EnvSpec:
        vector_size = sum(spaces.flatdim(space) for space in self._vectors.values())
        return EnvSpec(self._image_shape, int(vector_size), np.dtype(self._dtype).name, actions)

    def observation(self, observation: Any) -> np.ndarray:
        parts: list[Any] = [
            spaces.flatten(space, reduce(getitem, path, observation)) for path, space in self._vectors.items()
        ]
        if self._image is not None:
            image = np.asarray(reduce(getitem, self._image, observation))
            parts.insert(0, (np.moveaxis(image, 0, -1) if self._channels_first else image).ravel())
        flat = np.concatenate(parts, dtype=self._dtype, casting="unsafe")
        if len(flat) != self._size:
            raise ValueError(f"an observation has {len(flat)} values, but observation_space declares {self._size}")
        return flat


def _leaves(space: spaces.Space, path: Path) -> Iterator[tuple[Path, spaces.Space]]:
    if isinstance(space, spaces.Dict):
        for key, inner in space.spaces.items():
            yield from _leaves(inner, (*path, key))
    elif isinstance(space, spaces.Tuple):
        for index, inner in enumerate(space.spaces):
            yield from _leaves(inner, (*path, index))
    elif isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        yield path, space
    elif not isinstance(space, spaces.Text) and not np.issubdtype(space.dtype or object, np.str_):
        raise BadInput(f"Observations of the kind {space} have no fixed size. Wrap the environment to give a Box.")


def _is_channels_first(shape: tuple[int, ...]) -> bool:
    if len(shape) != 3:
        return False
    if (shape[0] == shape[1]) != (shape[1] == shape[2]) and min(shape[1], shape[2]) >= MIN_IMAGE_SIDE:
        return shape[1] == shape[2]  # the two equal sides are the picture
    return shape[0] < shape[2]


def _image_shape(space: spaces.Space) -> tuple[int, int, int] | None:
    """Height, width and channels, if the space is an image."""
    if not isinstance(space, spaces.Box) or len(space.shape) not in (2, 3):
        return None
    shape = (*space.shape[1:], space.shape[0]) if _is_channels_first(space.shape) else (*space.shape, 1)
    return (shape[0], shape[1], shape[2]) if min(shape[:2]) >= MIN_IMAGE_SIDE else None
