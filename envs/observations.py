"""Any Gymnasium observation as one flat array."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from ..config.spaces import Part
from ..config.spec import EnvSpec
from .axes import MIN_IMAGE_SIDE as MIN_IMAGE_SIDE
from .masks import KEY, MaskReader
from .parts import Path as Path
from .parts import choose_parts, leaves, mask_root
from .readers import Reader as Reader
from .readers import reader_of


class FlatObservation(gymnasium.ObservationWrapper):
    """The observation's largest image, channels last; its blocks; all its other numbers; and any mask of actions.

    The blocks are further images, ids and text. A category with few values becomes one-hot.
    """

    def __init__(self, env: gymnasium.Env, parts: Sequence[Part] | None = None, *, info_mask: bool = False) -> None:
        """`parts` gives each one's reading and place. They are found by name, in whatever order the space has them."""
        super().__init__(env)
        found = {tuple(map(str, path)): (path, space) for path, space in leaves(env.observation_space)}
        read = [part for part in parts or choose_parts(env.observation_space, {})[0] if part.reading != "left out"]
        self.readers = [reader_of(part, *found[part.path]) for part in read if part.reading != "mask"]
        images = [reader for reader in self.readers if reader.part.reading == "image"]
        self._image = max(images, key=lambda reader: reader.size, default=None)
        self.readers.sort(key=lambda reader: (reader is not self._image, reader.block is None))
        root = next((found[part.path][0][: len(mask_root(part))] for part in read if part.reading == "mask"), None)
        self.mask = MaskReader(env.action_space, root) if root or info_mask else None
        self.mask_offered = False  # by the latest info
        kinds = [reader.space for reader in self.readers if not reader.part.ids]
        fits_bytes = all(not isinstance(s, spaces.Box) or s.dtype in (np.uint8, np.bool_) for s in kinds)
        self._dtype = np.uint8 if fits_bytes else np.float32
        low, high = (0, 255) if fits_bytes else (-np.inf, np.inf)
        self._sizes = [(reader.part.name, reader.size) for reader in self.readers]
        self._sizes += [(Part(tuple(map(str, root or [KEY])), "").name, self.mask.size)] if self.mask else []
        self._size = sum(size for _, size in self._sizes)
        self.observation_space = spaces.Box(low, high, (self._size,), self._dtype)

    def describe(self, actions: int) -> EnvSpec:
        image: Any = self._image and self._image.block and self._image.block.shape
        blocks = tuple(reader.block for reader in self.readers if reader.block and reader is not self._image)
        vector_size, dtype, masked = self._size - math.prod(image or [0]), np.dtype(self._dtype).name, bool(self.mask)
        return EnvSpec(image, vector_size, dtype, actions, masked=masked, parts=tuple(self._sizes), blocks=blocks)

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
