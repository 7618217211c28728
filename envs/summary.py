"""How a run reads its environment, in words."""

import textwrap

from ..config.settings import NetworkSettings, Settings
from ..config.spaces import Part, Spaces
from ..config.spec import EnvSpec
from .masks import KEY
from .parts import mask_root

SHAPE_LETTERS = 60


def summary(settings: Settings, spec: EnvSpec, spaces: Spaces | None) -> str:
    """A table with a row for each part of the observation. An Atari game has no `spaces`."""
    parts = spaces.parts if spaces else (Part((), f"Box({spec.image_shape}, {spec.dtype})", reading="image"),)
    rows = [["part", "shape", "reading", "encoder", "bonus"], *(_row(part, settings, spec) for part in parts)]
    if spaces and spaces.info_mask:
        rows.append(_row(Part((KEY,), f"({spec.actions},), in info", reading="mask"), settings, spec))
    rows = rows if settings.bonus.enabled else [row[:-1] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n  ".join(["The agent sees:", *lines])


def _row(part: Part, settings: Settings, spec: EnvSpec) -> list[str]:
    reading, encoder, name = part.reading, settings.network.encoder, part.name
    if reading == "mask":
        name = Part(mask_root(part), "").name
    if reading == "image":
        reading = f"image {'x'.join(map(str, spec.image_shape or ()))}"
    elif encoder == NetworkSettings().encoder:
        encoder = "hidden layer"
    encoder = {"left out": "none", "category": f"one-hot, {encoder}"}.get(reading, encoder)
    chosen = [each.lower() for each in settings.bonus.parts]
    seen = reading != "left out" and (not chosen or name.lower() in chosen)
    return [part.name, textwrap.shorten(part.space, SHAPE_LETTERS), reading, encoder, "yes" if seen else "no"]
