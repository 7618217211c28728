"""One part of an observation as a flat array."""

import math
import reprlib
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
from gymnasium import spaces

from ..config.errors import BadInput
from ..config.spaces import Part
from ..config.spec import Block
from .axes import image_shape
from .parts import Path
from .readings import bounds_of
from .text import MAX_TOKENS, token_ids
from .values import convert, declared

FLOAT32, INT64 = np.dtype(np.float32), np.dtype(np.int64)


class Reader:
    """Takes one part out of observations, checks it against its space, and makes it flat."""

    def __init__(self, part: Part, path: Path, space: Any) -> None:
        self.part, self.space, self.path = part, space, path
        self._what = f"the observation's {part.name}" if path else "an observation"
        self.exact: np.ndarray | None = None  # the latest value, if its type is finer than the networks' float32
        self._fine = isinstance(self.space, spaces.Box) and not np.can_cast(space.dtype, FLOAT32)
        self.block = self._block()
        self.size = self.block.size if self.block else int(spaces.flatdim(space))
        if part.reading == "category" and not self.block:
            self._sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).astype(INT64)
            self._starts, self._offsets = np.ravel(space.start).astype(INT64), self._sizes.cumsum() - self._sizes
            self._width = int(self._sizes.sum())
            self._plain = range(self._starts[0], self._starts[0] + self._width) if not space.shape else range(0)

    def _block(self) -> Block | None:
        axis = self.part.height_axis
        return None if axis is None else Block("image", image_shape(self.space.shape, axis))

    def __call__(self, observation: Any) -> np.ndarray:
        return self._flatten(self.take(observation))

    def take(self, observation: Any) -> Any:
        try:
            return reduce(getitem, self.path, observation)
        except (LookupError, TypeError):
            raise BadInput(
                f"The environment returned a {type(observation).__name__} with no {self.part.name} as an observation, "
                "but observation_space declares that part. Make them agree."
            ) from None

    def _flatten(self, value: Any) -> np.ndarray:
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
        return self._channels_last(array)

    def _channels_last(self, array: np.ndarray) -> np.ndarray:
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


class IdReader(Reader):
    """Gives each id, counted from the least, as the bytes that `Block` describes."""

    block: Block

    def __init__(self, part: Part, path: Path, space: Any) -> None:
        self.least, self._count = part.ids or (0, 0)
        super().__init__(part, path, space)

    def _block(self) -> Block:
        shape, axis = self.space.shape, self.part.height_axis
        if axis is None:
            return Block("ids", (math.prod(shape),), self._count)
        return Block("grid", image_shape(shape, axis), self._count)

    def ids(self, value: Any) -> np.ndarray:
        """In the space's shape."""
        if not isinstance(self.space, spaces.Box):
            array, (low, high) = declared(value, self.space.shape, INT64, self._what), bounds_of(self.space)
            self._require(array, (array >= low) & (array <= high))
            return array
        array = declared(value, self.space.shape, self.space.dtype, self._what)
        whole = array.dtype.kind != "f" or (array == array.round()).all()
        least, most = self.least, self.least + self._count - 1
        if not whole or array.min() < least or array.max() > most:
            odd = array[(array < least) | (array > most) | (array != np.round(array))][0]
            raise BadInput(
                f"The environment returned {odd} in {self._what}, which is read as whole ids from {least} to {most}. "
                "Declare bounds that hold every id, in a new run. If these are no ids, "
                f"use --set readings.{self.part.name}={'image' if self.block.kind == 'grid' else 'vector'}."
            )
        return array.astype(INT64)

    def _flatten(self, value: Any) -> np.ndarray:
        ids = self._channels_last(np.asarray(self.ids(value) - self.least, "<i8"))
        return ids.view(np.uint8).reshape(-1, 8)[:, : self.block.digits].ravel()


class TextReader(IdReader):
    """The text is a string, or an array of UTF-8 bytes that is padded with zeros."""

    def _block(self) -> Block:
        return Block("text", (self.part.tokens,), self._count)

    def ids(self, value: Any) -> np.ndarray:
        """[tokens], padded with zeros."""
        if isinstance(self.space, spaces.Box):
            rows = np.atleast_2d(declared(value, self.space.shape, self.space.dtype, self._what))
            lines = (row.tobytes().partition(b"\0")[0] for row in rows.reshape(-1, rows.shape[-1]))
            value = b"\n".join(lines).rstrip(b"\n").decode("utf-8", "replace")
        if not isinstance(value, str):
            raise BadInput(
                f"The environment returned {reprlib.repr(value)} as {self._what}, but observation_space declares text. "
                f"Return a string, or use --set readings.{self.part.name}=left-out."
            )
        room = self.part.tokens
        tokens, ids = token_ids(value, room), np.zeros(room, INT64)
        if len(tokens) > room:
            raise BadInput(
                f"The text in {self.part.name} has {len(tokens):,} tokens, and this run has room for {room:,}. Shorten "
                f"it, or declare a Text with a larger max_length in a new run. The limit is {MAX_TOKENS:,} tokens."
            )
        ids[: len(tokens)] = tokens
        return ids


def reader_of(part: Part, path: Path, space: Any) -> Reader:
    return (TextReader if part.reading == "text" else IdReader if part.ids else Reader)(part, path, space)
