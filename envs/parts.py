"""Splits an observation space into named parts, decides how each is read, and compares them with a run's record."""

import math
import textwrap
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces

from ..config.errors import BadInput, suggest
from ..config.spaces import UNRECORDED, Part, Spaces
from .masks import KEY
from .old_gym import refuse_old_space

Path = tuple[str | int, ...]
Shape = tuple[int, ...]

MIN_IMAGE_SIDE = 5
CLEAR_LEAD = 1.5  # the chosen axes must be this much nearer to a square than the next, or the user is told


def leaves(space: spaces.Space, path: Path = ()) -> Iterator[tuple[Path, spaces.Space]]:
    refuse_old_space(space)
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, inner in space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces):
            yield from leaves(inner, (*path, key))
    else:
        yield path, space


def read_spaces(
    observations: spaces.Space,
    actions: spaces.Space,
    readings: Mapping[str, str],
    stored: Spaces | None,
    *,
    masks: bool = False,
    info_mask: bool = False,
) -> tuple[Spaces, list[str]]:
    """How to read an environment, and what its user should hear of that. A `stored` record decides, if it fits.

    Without one, `masks` says to look for a mask of actions, and `info_mask` that the info has one.
    """
    if stored is None or stored == UNRECORDED:
        parts, notes = choose_parts(
            observations, readings, first_release=stored is not None, masks=masks and not stored
        )
        return Spaces(parts, _describe(actions), info_mask and all(part.reading != "mask" for part in parts)), notes
    left_out = {part.name.lower() for part in stored.parts if part.reading == "left out" and part.space != "Text"}
    found = Spaces(tuple(_part(*leaf, left_out) for leaf in leaves(observations)), _describe(actions))
    if sorted(then := _lines(stored)) != sorted(now := _lines(found)):
        raise BadInput(
            "The environment's spaces are not those that the run was trained on.\n"
            f"The run's:\n{_listed(then, now)}\nThe environment's:\n{_listed(now, then)}\n"
            "Use the environment as it was, or train a new run in another --run-dir."
        )
    bounds = {part.path: part.bounds for part in found.parts}
    return stored, [
        f"The bounds of {part.name} were {part.bounds} in training, and are now {bounds[part.path]}. "
        "If its values have another scale, the agent misreads them."
        for part in stored.parts
        if part.bounds and part.bounds != bounds[part.path]
    ]


def choose_parts(
    space: spaces.Space, readings: Mapping[str, str], *, first_release: bool = False, masks: bool = False
) -> tuple[tuple[Part, ...], list[str]]:
    """The parts, of which one at most is the image; and a note if its axes are a guess."""
    left_out = {name.lower() for name, reading in readings.items() if reading == "left-out"}
    found = {_part(path, leaf, left_out): leaf for path, leaf in leaves(space)}
    require_parts("readings.", left_out - {KEY}, [part.name for part in found])
    if all(part.reading == "left out" for part in found):
        fix = "Leave fewer parts out." if left_out - {KEY} else "Use a Box or Discrete."
        raise BadInput(f"The observation space {space} holds no numbers to read. {fix}")
    if masks:
        marked = _masks(found, readings)
        found = {replace(part, reading="mask") if part in marked else part: leaf for part, leaf in found.items()}
    kinds = spaces.Box if first_release else spaces.Box | spaces.MultiBinary
    shapes = {part: leaf.shape for part, leaf in found.items() if isinstance(leaf, kinds) and part.reading == "vector"}
    asked = _asked({name: reading for name, reading in readings.items() if reading != "left-out"}, shapes)
    guess = _first_release_axes if first_release else _likely_axes
    axes = {part: [axis] for part, axis in asked.items() if axis is not None}
    axes = axes or {part: some for part, shape in shapes.items() if part not in asked and (some := guess(shape))}
    image = max(axes, key=lambda part: math.prod(shapes[part]), default=None)
    parts = tuple(replace(p, reading="image", height_axis=axes[p][0]) if p == image else p for p in found)
    return parts, [] if image is None else _doubts(image.name, shapes[image], axes[image])


def require_parts(setting: str, asked: Collection[str], names: Collection[str]) -> None:
    if unknown := sorted(name for name in asked if name.lower() not in map(str.lower, names)):
        raise BadInput(
            f"{setting}{unknown[0]} names no part that can be read.{suggest(unknown[0], names)} "
            f"The parts are: {', '.join(names)}."
        )


def mask_root(part: Part) -> tuple[str, ...]:
    """The path to the whole of a mask, which may be a tuple of one for each choice."""
    return part.path[: part.path.index(KEY) + 1]


def _masks(parts: Collection[Part], readings: Mapping[str, str]) -> list[Part]:
    """Those under the key of a mask, unless the user has given them another reading."""
    named = set(map(str.lower, readings))
    found = [p for p in parts if KEY in p.path and not {p.name.lower(), "/".join(mask_root(p)).lower()} & named]
    if len(set(map(mask_root, found))) > 1:
        raise BadInput(
            f"The observation has several masks: {', '.join(part.name for part in found)}. "
            "Give all but one another reading, as with --set readings.PART=vector."
        )
    return found


def image_shape(shape: Shape, height_axis: int) -> tuple[int, int, int]:
    """Height, width and channels."""
    height, width = shape[height_axis : height_axis + 2]
    return height, width, math.prod(shape) // (height * width)


def _part(path: Path, space: spaces.Space, left_out: Collection[str]) -> Part:
    part = Part(tuple(map(str, path)), _describe(space))
    if part.name.lower() in left_out:
        return replace(part, reading="left out")
    if isinstance(space, spaces.Box):
        return replace(part, bounds=f"{space.low.min():g} to {space.high.max():g}" if space.low.size else "")
    if isinstance(space, spaces.MultiBinary):
        return part
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return replace(part, reading="category")
    if isinstance(space, spaces.Text) or np.issubdtype(getattr(space, "dtype", None) or object, np.str_):
        return replace(part, space="Text", reading="left out")
    leave = f", or use --set readings.{part.name}=left-out" * bool(path)
    raise BadInput(f"Observations of the kind {space} have no fixed size. Wrap the environment to give a Box{leave}.")


def _describe(space: Any) -> str:
    """Runs store these words, so they must not follow Gymnasium's `repr`."""
    if isinstance(space, spaces.Box):
        return f"Box({space.shape}, {space.dtype})"
    if isinstance(space, spaces.MultiBinary):
        return f"MultiBinary({tuple(map(int, space.shape))})"
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        kind, sizes = ("Discrete", space.n) if isinstance(space, spaces.Discrete) else ("MultiDiscrete", space.nvec)
        return f"{kind}({sizes.tolist()}" + (f", start={space.start.tolist()})" if space.start.any() else ")")
    return type(space).__name__


def _lines(record: Spaces) -> list[str]:
    read = [part for part in record.parts if part.reading != "left out"]
    return [f"observation{''.join(f'[{key}]' for key in p.path)}: {p.space}" for p in read] + [
        f"action: {record.actions}"
    ]


def _listed(lines: list[str], others: list[str]) -> str:
    return "\n".join(f"  {textwrap.shorten(line, 200)}{'   <- differs' * (line not in others)}" for line in lines)


def _asked(readings: Mapping[str, str], shapes: dict[Part, Shape]) -> dict[Part, int | None]:
    """The height axis that the user gave each part, or None for a vector."""
    by_name, asked = {part.name.lower(): part for part in shapes}, {}
    for name, reading in readings.items():
        if (part := by_name.get(name.lower())) is None:
            raise BadInput(
                f"readings.{name} names no array in the observation.{suggest(name, by_name)} "
                f"Its arrays are: {', '.join(by_name) or 'none'}."
            )
        rank = len(shapes[part])
        if reading != "vector" and rank < 2:
            raise BadInput(f"readings.{name} cannot be {reading}: it is a {part.space}, and an image has two sides.")
        asked[part] = {"vector": None, "channels-first": rank - 2, "channels-last": max(rank - 3, 0)}[reading]
    if len(images := [part.name for part, axis in asked.items() if axis is not None]) > 1:
        raise BadInput(f"readings makes images of {' and '.join(images)}, and the networks take one. Leave one out.")
    return asked


def _oblong(shape: Shape, axis: int) -> float:
    return max(shape[axis : axis + 2]) / min(shape[axis : axis + 2])


def _likely_axes(shape: Shape) -> list[int]:
    """The axes that could be a picture's height, the likeliest first.

    Of three axes the smaller end holds the channels, unless just one pair is square. Of more, the squarest pair is the
    picture. On a tie, channels come last.
    """
    axes = [axis for axis in range(len(shape) - 1) if min(shape[axis : axis + 2]) >= MIN_IMAGE_SIDE]
    if len(shape) == 3:
        return sorted(axes, key=lambda axis: (shape[axis] != shape[axis + 1], axis != (shape[0] < shape[2])))
    return sorted(axes, key=lambda axis: (_oblong(shape, axis), axis != len(shape) - 3))


def _first_release_axes(shape: Shape) -> list[int]:
    return _likely_axes(shape)[:1] if len(shape) <= 3 else []


def _doubts(name: str, shape: Shape, axes: list[int]) -> list[str]:
    if len(axes) < 2 or _oblong(shape, axes[1]) >= CLEAR_LEAD * _oblong(shape, axes[0]):
        return []
    height, width, channels = image_shape(shape, axes[0])
    other = "channels-last" if axes[0] == len(shape) - 2 else "channels-first"
    return [
        f"The shape of {name}, {shape}, is ambiguous. It is read as {height}x{width} with {channels} channels. "
        f"If that is wrong, use --set readings.{name}={other}."
    ]
