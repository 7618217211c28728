"""How one part of an observation is read, and how large it may be."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces

from ..config.errors import BadInput
from ..config.spaces import Part
from .axes import image_shape, likely_axes
from .text import HASHES, MAX_TOKENS, USUAL_TOKENS

MAX_ONE_HOT = 1024  # a category with more values is embedded
MAX_IDS = 16_384
MAX_VECTOR = 2**18
MAX_IMAGE = 2**23
MAX_CHANNELS = 4096
MAX_KINDS = 60_000  # of id, for an array to be taken for ids unasked
MAX_RICH_CELLS = 4096  # a larger array with more than 256 values is likelier to be a depth image


def read_as(part: Part, space: Any, asked: str | None, known: str | None = None) -> Part:
    """With the reading that the user `asked` for, or else the `known` one, or else the usual one for its space."""
    array = isinstance(space, spaces.Box | spaces.MultiBinary)
    shape = space.shape or ()
    axes = likely_axes(shape)
    match asked or known or _usual(part, space, axes):
        case "text" if part.space == "Text" or (array and space.dtype == np.uint8):
            room = math.prod(shape) if array else getattr(space, "max_length", USUAL_TOKENS)
            return replace(part, reading="text", ids=(0, HASHES), tokens=min(max(room, 1), MAX_TOKENS))
        case "ids" if ids := _id_range(space):
            axis = axes[0] if axes else None
            return replace(part, reading="grid of ids" if axes else "category", height_axis=axis, ids=ids)
        case "category" if part.reading == "category":
            return part
        case "vector" if array:
            return part
        case "image" | "channels-first" | "channels-last" if len(shape) >= 2 and (array or asked != "image"):
            axis = axes[0] if axes and asked in (None, "image") else max(len(shape) - 3, 0)
            axis = len(shape) - 2 if asked == "channels-first" else axis
            ids = _id_range(space) if asked != "image" and (known or _usual(part, space, [axis])) == "ids" else None
            return replace(part, reading="grid of ids" if ids else "image", height_axis=axis, ids=ids)
    needs = {
        "text": "text comes from a Text space or an array of uint8",
        "ids": "ids are whole numbers between finite bounds",
        "category": "only Discrete and MultiDiscrete are one-hot. For an array, use ids",
        "vector": "a vector is a Box or MultiBinary",
    }.get(asked or "", "an image is an array with two sides")
    raise BadInput(f"readings.{part.name} cannot be {asked}: it is a {part.space[:80]}, and {needs}.")


def _usual(part: Part, space: Any, axes: list[int]) -> str:
    if part.reading == "text":
        return "text"
    if part.reading == "category":
        return "ids" if axes or _one_hot_size(space) > MAX_ONE_HOT else "category"
    if not axes:
        return "vector"
    return "ids" if isinstance(space, spaces.Box) and _looks_like_ids(space, axes[0]) else "image"


def _looks_like_ids(space: spaces.Box, axis: int) -> bool:
    """Whole numbers with the same bounds in every cell, which are not those of a bit or a brightness."""
    if space.dtype is None or space.dtype.kind not in "iu" or space.low.size > MAX_IDS:
        return False
    kinds, high = int(space.high.max()) - int(space.low.min()) + 1, int(space.high.max())
    brightness = high >= 255 and (high + 1).bit_count() == 1
    if not 2 < kinds <= MAX_KINDS or brightness or kinds == 256:
        return False
    alike = all((bound == bound.max((axis, axis + 1), keepdims=True)).all() for bound in (space.low, space.high))
    return alike and (kinds < 256 or math.prod(space.shape[axis : axis + 2]) <= MAX_RICH_CELLS)


def bounds_of(space: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each value's least and greatest, in the space's shape."""
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        start = np.asarray(space.start, np.int64)
        return start, start + np.asarray(space.n if isinstance(space, spaces.Discrete) else space.nvec, np.int64) - 1
    return space.low, space.high


def _id_range(space: Any) -> tuple[int, int] | None:
    """The least id, and how many there are from it on."""
    if not isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete) or 0 in (space.shape or ()):
        return None
    low, high = bounds_of(space)
    least, most = low.min().item(), high.max().item()
    return (int(least), int(most) - int(least) + 1) if most - least < 2**63 - 1 and most < 2**63 else None


def _one_hot_size(space: Any) -> int:
    return sum(np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist())


def require_size(part: Part, space: Any) -> None:
    if part.reading in ("left out", "text", "mask"):
        return
    size, kind, limit = math.prod(space.shape), "values in a vector", MAX_VECTOR
    if part.ids:
        kind, limit = "ids", MAX_IDS
    elif part.reading == "category":
        size = _one_hot_size(space)
    elif part.height_axis is not None:
        channels = image_shape(space.shape, part.height_axis)[2]
        kind, limit = "values in an image", MAX_IMAGE
        if channels > MAX_CHANNELS:
            size, kind, limit = channels, "channels", MAX_CHANNELS
    if size > limit:
        raise BadInput(
            f"The part {part.name} is too large: it has {size:,} {kind}, and the limit is {limit:,}. Shrink it in the "
            f"environment, or give it another reading with --set readings.{part.name}=..., such as left-out."
        )
