"""How a run reads its environment, in words."""

import textwrap

from ..config.settings import NetworkSettings, Settings
from ..config.spaces import Part, Spaces
from ..config.spec import EnvSpec
from .masks import KEY
from .parts import mask_root

SHAPE_LETTERS = 60
FIRST_STEPS = {"image": "convolutions", "grid": "embedding, convolutions", "ids": "embedding", "text": "hashed words"}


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
    names = [each for each, _ in spec.parts][bool(spec.image_shape) :]
    block = dict(zip(names, spec.blocks, strict=False)).get(name)
    encoder = "impala" if settings.network.is_residual(spec.image_shape) else encoder
    usual = encoder == NetworkSettings().encoder
    if part.reading in ("image", "grid of ids"):
        reading += f" {'x'.join(map(str, block.shape if block else spec.image_shape or ()))}"
    elif usual:
        encoder = "hidden layer"
    if block:
        first_grid = not spec.image_shape and block is next((b for b in spec.blocks if b.kind == "grid"), None)
        steps = FIRST_STEPS[block.kind]
        encoder = f"embedding, {encoder}" if first_grid else f"{steps}, {'hidden layer' if usual else encoder}"
    else:
        encoder = {"left out": "none", "category": f"one-hot, {encoder}"}.get(reading, encoder)
    chosen = [each.lower() for each in settings.bonus.parts]
    seen = reading != "left out" and (not chosen or name.lower() in chosen)
    return [part.name, textwrap.shorten(part.space, SHAPE_LETTERS), reading, encoder, "yes" if seen else "no"]
