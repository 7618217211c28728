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
from .axes import doubts, first_release_axes, likely_axes
from .masks import KEY
from .old_gym import refuse_old_space
from .readings import read_as, require_size

Path = tuple[str | int, ...]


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
    known: Mapping[str, str] | None = None,
) -> tuple[Spaces, list[str]]:
    """How to read an environment, and what its user should hear of that. A `stored` record decides, if it fits.

    Without one, `masks` says to look for a mask of actions, and `info_mask` that the info has one. `known` has the
    readings that the environment's suite knows to be right. The user's `readings` prevail.
    """
    if stored is None or stored == UNRECORDED:
        parts, notes = choose_parts(
            observations, readings, first_release=stored is not None, masks=masks and not stored, known=known
        )
        return Spaces(parts, _describe(actions), info_mask and all(part.reading != "mask" for part in parts)), notes
    left_out = {part.name.lower() for part in stored.parts if part.reading == "left out" and part.space != "Text"}
    read = {part.path for part in stored.parts if part.reading != "left out"}
    seen = (_part(*leaf, left_out) for leaf in leaves(observations))
    found = Spaces(tuple(part for part in seen if part.space != "Text" or part.path in read), _describe(actions))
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
    space: spaces.Space,
    readings: Mapping[str, str],
    *,
    first_release: bool = False,
    masks: bool = False,
    known: Mapping[str, str] | None = None,
) -> tuple[tuple[Part, ...], list[str]]:
    """The parts, each with its reading; and a note for each whose axes are a guess."""
    left_out = {name.lower() for name, reading in readings.items() if reading == "left-out"}
    found = {_part(path, leaf, left_out): leaf for path, leaf in leaves(space)}
    require_parts(
        "readings.", set(map(str.lower, readings)) - (left_out & {KEY}), [part.name.lower() for part in found]
    )
    if all(part.reading == "left out" for part in found):
        fix = "Leave fewer parts out." if left_out - {KEY} else "Use a Box, Discrete or Text."
        raise BadInput(f"The observation space {space} holds nothing to read. {fix}")
    if masks:
        marked = _masks(found, readings)
        found = {replace(part, reading="mask") if part in marked else part: leaf for part, leaf in found.items()}
    if first_release:
        return _as_first_release(found), []
    asked = {name.lower(): reading for name, reading in readings.items()}
    parts, notes = [], []
    for part, leaf in found.items():
        reading, shape = asked.get(part.name.lower()), leaf.shape or ()
        if part.reading not in ("left out", "mask"):
            part = read_as(part, leaf, reading, (known or {}).get(part.name))
        require_size(part, leaf)
        parts.append(part)
        if part.height_axis is not None and not str(reading).startswith("channels"):
            notes += doubts(part.name, shape, likely_axes(shape))
    return tuple(parts), notes


def _as_first_release(found: Mapping[Part, spaces.Space]) -> tuple[Part, ...]:
    """It read no text and no ids, and one image at most."""
    shapes = {part: leaf.shape for part, leaf in found.items() if isinstance(leaf, spaces.Box)}
    axes = {part: axis for part, shape in shapes.items() for axis in first_release_axes(shape)}
    image = max(axes, key=lambda part: math.prod(shapes[part]), default=None)
    parts = (replace(part, reading="image", height_axis=axes[part]) if part == image else part for part in found)
    return tuple(replace(part, reading="left out") if part.reading == "text" else part for part in parts)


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


def _part(path: Path, space: spaces.Space, left_out: Collection[str]) -> Part:
    text = isinstance(space, spaces.Text) or np.issubdtype(getattr(space, "dtype", None) or object, np.str_)
    part = Part(tuple(map(str, path)), "Text" if text else _describe(space))
    if part.name.lower() in left_out:
        return replace(part, reading="left out")
    if isinstance(space, spaces.Box):
        return replace(part, bounds=f"{space.low.min():g} to {space.high.max():g}" if space.low.size else "")
    if isinstance(space, spaces.MultiBinary):
        return part
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return replace(part, reading="category")
    if text:
        return replace(part, reading="text")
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
