"""Command lines and settings files that meant more, in an earlier release, than they say."""

import tomllib
from collections.abc import Callable, Mapping
from importlib import resources
from typing import Any

from ..settings import MIN_PICTURE_SIDE, Settings
from ..text import flatten

EMBEDDING_KEYS = {"bonus.embedding_size", "bonus.kernel_epsilon", "bonus.embedding_refresh_steps"}


def implied_bonus(chosen: Mapping[str, Any], preset_kind: object, tell: Callable[[str], None]) -> dict[str, str]:
    """Tuning NGU's embedding, or leaving the places bonus nothing to work with, once chose NGU's bonus."""
    if preset_kind != "places" or "bonus.kind" in chosen:
        return {}
    side, terms = chosen.get("network.image_size"), ["bonus.episodic", "bonus.lifelong"]
    causes = [
        *sorted(EMBEDDING_KEYS & chosen.keys()),
        *terms * all(chosen.get(term) is False for term in terms),
        *["network.scenes"] * (chosen.get("network.scenes") == 0),
        *["network.image_size"] * (isinstance(side, int) and side < MIN_PICTURE_SIDE),
    ]
    if not causes:
        return {}
    tell(
        f"Warning: setting {' and '.join(causes)} this way also replaces the places bonus and its preset, as in "
        "earlier releases. Say so with --set bonus.kind=ngu, or keep them with --set bonus.kind=places."
    )
    return {"bonus.kind": "ngu"}


def with_later_settings(filed: Mapping[str, Any], tell: Callable[[str], None] = lambda _: None) -> dict[str, Any]:
    """A file that an earlier release printed describes a whole agent, so newer settings must not come from presets."""
    defaults = flatten(Settings(env="").model_dump())
    own, known = filed.keys() & defaults.keys(), set()
    for added in tomllib.loads(resources.files(__package__ or "").joinpath("releases.toml").read_text("utf-8"))[
        "added"
    ]:
        known |= set(added)
        if "agent" in own and own <= known and len(own) >= len(known) / 2:
            tell("This file is from an earlier release, so newer settings stay off. `ngu config` spells them out.")
            return {key: value for key, value in defaults.items() if key not in known} | dict(filed)
    return dict(filed)
