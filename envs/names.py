"""Environment names, as people write them."""

import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Any

import ale_py
import gymnasium
from ale_py.registration import rom_id_to_name
from gymnasium.envs.registration import EnvSpec as Registration

from ..config.errors import BadInput, suggest
from ..config.imports import import_named
from ..config.resolve import resolve
from ..config.settings import Settings
from .old_gym import old_gym, refuse_old_gym
from .suites import load_suite

gymnasium.register_envs(ale_py)

STOCK = ("gymnasium.", "ngu.", "minigrid.")  # entry points that a user's module has not registered
SHORT = {"crafter": "CrafterReward-v1", "mywayhome": "VizdoomMyWayHome"}
_ATARI_ID = re.compile(r"(?:ale/)?(?P<game>.+?)(?P<variant>noframeskip|deterministic)?(?P<version>-v[045])?")


@dataclass(frozen=True)
class EnvName:
    name: str  # the one spelling that settings store
    note: str = ""  # what to tell the user about the spelling that they gave
    factory: Callable[..., Any] | None = None  # where the name is a function's or a class's, and no registered id


@cache
def atari_roms() -> dict[str, str]:
    """Each game's ROM by its name: MontezumaRevenge is montezuma_revenge."""
    games = [spec for spec in gymnasium.registry.values() if spec.namespace == "ALE" and _is_ales_own(spec)]
    return {spec.name: spec.kwargs["game"] for spec in games}


def is_atari(name: str) -> bool:
    return name in atari_roms()


def identify(text: str) -> EnvName:
    """Find the environment that `text` names, importing whatever registers it.

    In `module:name`, an id comes before a factory of that name, unless it is written `module:name()`.
    """
    text = text.strip()
    module, _, name = text.removesuffix("()").rpartition(":")
    factory = getattr(_import(module), name, None) if module else None
    if not callable(factory):
        return _registered(text)
    try:
        found = _registered(f"{module}:{name}")
    except BadInput:
        return EnvName(f"{module}:{name}", factory=factory)
    spec = gymnasium.spec(found.name.rpartition(":")[2])
    if spec.id != name and str(spec.entry_point).startswith(STOCK):  # mine:taxi is not Gymnasium's Taxi
        return EnvName(f"{module}:{name}", factory=factory)
    return EnvName(text, factory=factory) if text.endswith("()") else found


def _registered(text: str) -> EnvName:
    module, _, wanted = text.removeprefix("ale_py:").rpartition(":")
    if not module and wanted not in gymnasium.registry:
        wanted = SHORT.get(wanted.lower(), wanted)
        load_suite(wanted)
    prefix = f"{module}:" if module else ""
    specs = [spec for spec in gymnasium.registry.values() if not _is_ales_own(spec)]
    if wanted in gymnasium.registry and (module or not _is_ales_own(gymnasium.registry[wanted])):
        return EnvName(prefix + wanted)
    for spec in specs:
        if spec.id.lower() == wanted.lower():
            return EnvName(prefix + spec.id)
    if not module and (game := _atari_game(wanted)):
        return game
    versions = [spec for spec in specs if spec.id.rpartition("-v")[0].lower() == wanted.lower()]
    if versions:
        return EnvName(prefix + max(versions, key=lambda spec: spec.version or 0).id)
    hint = suggest(wanted.removeprefix("ALE/"), [spec.id for spec in specs] + ([] if module else list(atari_roms())))
    if module and "gym" in sys.modules:
        raise old_gym(f"{module} loads gym, and Gymnasium's registry has no {wanted}{hint and f' ({hint.strip()})'}")
    if module:
        functions = [name for name, value in vars(_import(module)).items() if callable(value)]
        raise BadInput(
            f"The module {module} registers no environment {wanted}, and has no function of that name."
            f"{hint or suggest(wanted, functions)} Call gymnasium.register in it, or define a function that builds one."
        )
    raise BadInput(f"There is no environment {text}.{hint} Give an Atari game, a Gymnasium id, or module:name.")


def resolve_named(text: str, chosen: Mapping[str, Any], tell: Callable[[str], None], *, final: bool = True) -> Settings:
    """The settings for the environment that `text` names. `tell` hears of whatever could mislead."""
    found = identify(text)
    if found.note and not chosen.get("protocol"):
        tell(found.note)
    return resolve(found.name, chosen, atari=is_atari(found.name), tell=tell, final=final)


def _import(module: str) -> ModuleType:
    try:
        return import_named(module)
    except BadInput as error:
        refuse_old_gym(error.__cause__ or error)
        raise


def _is_ales_own(spec: Registration) -> bool:
    """Whether ale-py registered it. A user's id that points at ALE is an ordinary Gymnasium environment."""
    name = rom_id_to_name(str(spec.kwargs.get("game")))
    ids = [f"ALE/{name}-v5", *(f"{name}{variant}-v{number}" for variant in ("", "NoFrameskip") for number in (0, 4))]
    return spec.entry_point == "ale_py.env:AtariEnv" and spec.id in ids


def _atari_game(text: str) -> EnvName | None:
    match = _ATARI_ID.fullmatch(text.lower())
    games = {name.lower(): name for name in atari_roms()}
    if not match or not (game := games.get(re.sub(r"[\W_]", "", match["game"]))):
        return None
    if not match["version"] or (match["variant"], match["version"]) == ("noframeskip", "-v4"):
        return EnvName(game)
    return EnvName(
        game,
        f"{text} implies another protocol; this run uses NGU's (repeat 4, no sticky actions, 30 no-ops) "
        "unless you change it, as with --protocol sticky, which has repeat_action_probability=0.25.",
    )
