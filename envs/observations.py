"""Any Gymnasium observation as one flat array."""

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import getitem
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from ..config.errors import BadInput
from ..config.spaces import Part
from ..config.spec import EnvSpec
from .masks import KEY, MaskReader
from .parts import MIN_IMAGE_SIDE as MIN_IMAGE_SIDE
from .parts import Path as Path
from .parts import choose_parts, image_shape, leaves, mask_root
from .values import convert, declared

FLOAT32, INT64 = np.dtype(np.float32), np.dtype(np.int64)


class FlatObservation(gymnasium.ObservationWrapper):
    """The observation's image, channels last, followed by all its other numbers, and then any mask of actions.

    Discrete values become one-hot. Text, such as MiniGrid's mission, is left out.
    """

    def __init__(self, env: gymnasium.Env, parts: Sequence[Part] | None = None, *, info_mask: bool = False) -> None:
        """`parts` gives each one's reading and place. They are found by name, in whatever order the space has them."""
        super().__init__(env)
        found = {tuple(map(str, path)): (path, space) for path, space in leaves(env.observation_space)}
        read = [part for part in parts or choose_parts(env.observation_space, {})[0] if part.reading != "left out"]
        read.sort(key=lambda part: part.reading != "image")
        self.readers = [Reader(part, *found[part.path]) for part in read if part.reading != "mask"]
        root = next((found[part.path][0][: len(mask_root(part))] for part in read if part.reading == "mask"), None)
        self.mask = MaskReader(env.action_space, root) if root or info_mask else None
        self.mask_offered = False  # by the latest info
        kinds = [reader.space for reader in self.readers]
        fits_bytes = all(not isinstance(s, spaces.Box) or s.dtype in (np.uint8, np.bool_) for s in kinds)
        self._dtype = np.uint8 if fits_bytes else np.float32
        low, high = (0, 255) if fits_bytes else (-np.inf, np.inf)
        self._sizes = [(reader.part.name, int(spaces.flatdim(reader.space))) for reader in self.readers]
        self._sizes += [(Part(tuple(map(str, root or [KEY])), "").name, self.mask.size)] if self.mask else []
        self._size = sum(size for _, size in self._sizes)
        self.observation_space = spaces.Box(low, high, (self._size,), self._dtype)

    def describe(self, actions: int) -> EnvSpec:
        images = (
            image_shape(r.space.shape, r.part.height_axis) for r in self.readers if r.part.height_axis is not None
        )
        vector_size = self._size - math.prod((image := next(images, None)) or [0])
        dtype, masked = np.dtype(self._dtype).name, self.mask is not None
        return EnvSpec(image, int(vector_size), dtype, actions, masked=masked, parts=tuple(self._sizes))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return self.observation(observation, info), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        flat = self.observation(observation, info, terminated=terminated, truncated=truncated)
        return flat, reward, terminated, truncated, info

    def observation(self, observation: Any, info: Mapping[str, Any] | None = None, **ending: bool) -> np.ndarray:
        """A new array, so an environment may go on to change the one that it returned."""
        self.mask_offered = info is not None and info.get(KEY) is not None
        parts = [read(observation) for read in self.readers]
        parts += [self.mask(observation, info, **ending)] if self.mask else []
        return np.concatenate(parts, dtype=self._dtype, casting="unsafe")


class Reader:
    """Takes one part out of observations, checks it against its space, and makes it flat."""

    def __init__(self, part: Part, path: Path, space: Any) -> None:
        self.part, self.space, self.path = part, space, path
        self._what = f"the observation's {part.name}" if path else "an observation"
        self.exact: np.ndarray | None = None  # the latest value, if its type is finer than the networks' float32
        self._fine = isinstance(self.space, spaces.Box) and not np.can_cast(space.dtype, FLOAT32)
        if part.reading == "category":
            self._sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).astype(INT64)
            self._starts, self._offsets = np.ravel(space.start).astype(INT64), self._sizes.cumsum() - self._sizes
            self._width = int(self._sizes.sum())
            self._plain = range(self._starts[0], self._starts[0] + self._width) if not space.shape else range(0)

    def __call__(self, observation: Any) -> np.ndarray:
        try:
            value = reduce(getitem, self.path, observation)
        except (LookupError, TypeError):
            raise BadInput(
                f"The environment returned a {type(observation).__name__} with no {self.part.name} as an observation, "
                "but observation_space declares that part. Make them agree."
            ) from None
        if self.part.reading == "category":
            return self._one_hot(value)
        array = declared(value, self.space.shape, self.space.dtype, self._what)
        if isinstance(self.space, spaces.MultiBinary):
            self._require(array, (array == 0) | (array == 1))
        if self._fine:
            self.exact, (array, lost) = array, convert(array, FLOAT32)
            if lost is not None:
                raise BadInput(
                    f"The environment returned {lost} ({self.space.dtype}) in {self._what}, and the networks' float32 "
                    "cannot hold that. Scale it down in the environment."
                )
        if axis := self.part.height_axis:
            array = np.moveaxis(array, (axis, axis + 1), (0, 1))
        return array.ravel()

    def _one_hot(self, value: Any) -> np.ndarray:
        flat = np.zeros(self._width, np.uint8)
        if isinstance(value, int | np.integer) and int(value) in self._plain:  # the usual case, which needs no arrays
            flat[int(value) - self._plain.start] = 1
            return flat
        values = declared(value, self.space.shape, INT64, self._what).ravel()
        index = values - self._starts
        self._require(values, (index >= 0) & (index < self._sizes))
        flat[self._offsets + index] = 1
        return flat

    def _require(self, values: np.ndarray, allowed: np.ndarray) -> None:
        if not allowed.all():
            raise BadInput(
                f"The environment returned {values[~allowed][0]} in {self._what}, but observation_space declares "
                f"{self.part.space}, which cannot hold that. Make them agree."
            )
