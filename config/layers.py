"""The presets, as layers of flat settings in which a later one wins."""

import tomllib
from collections.abc import Collection, Iterator, Mapping
from importlib import resources
from typing import Any, NamedTuple

from . import protocols
from .errors import BadInput, suggest
from .parts import ALGORITHMS
from .suites import suite_of
from .text import flatten, read_pairs

SIZES = ("small", "paper", "large")
SUITES = ("atari", "gymnasium")


class Layer(NamedTuple):
    kind: str  # default, size, suite, preset, protocol, file, flag or change
    name: str  # which one of that kind
    values: Mapping[str, Any]

    def __str__(self) -> str:
        return f"{self.kind} ({self.name})" if self.name else self.kind


def _agents_of(method: str) -> dict[str, dict[str, Any]]:
    """Each of an algorithm's presets, flat, and naming that algorithm."""
    presets = ALGORITHMS.load(method).agents(method)
    return {agent: flatten(preset) | {"learner.method": method} for agent, preset in presets.items()}


AGENTS = {agent: preset for method in ALGORITHMS.names for agent, preset in _agents_of(method).items()}


def preset_layers(env: str, chosen: Mapping[str, Any], *, atari: bool) -> list[Layer]:
    """The size, the suite and the environment; then, for each agent that this one is like and itself, its preset.

    Last comes the protocol, if one is chosen. A size that is `like` another takes that one's tables first, and the
    agents' tables for that one but for what it sets itself.
    """
    agent, size = str(chosen.get("agent", "ngu")), _pick("size", chosen.get("size", "small"), SIZES)
    agent = agent if ":" in agent else _pick("agent", agent, AGENTS)
    suite, short = "atari" if atari else "gymnasium", env.rpartition(":")[2]
    short = "" if short in ("all", "like", *SUITES, suite_of(short)) else short  # a factory may be called anything
    sized = dict(_size_layers(size, (suite, suite_of(env), short)))
    layers = [layer for own in sized.values() for layer in own]
    for name, preset in _lineage(agent):
        parts = {key: value for key, value in preset.items() if key.partition(".")[0] not in (*SIZES, "like")}
        layers.append(Layer("preset", name, parts))
        for at in sized:
            replaced = merge(sized[size]) if at != size else {}
            tables = {key: value for key, value in _within(preset, at).items() if key not in replaced}
            at_size = {key: value for key, value in tables.items() if key.partition(".")[0] not in SUITES}
            layers.append(Layer("preset", f"{name} at {at}", at_size))
            on_suite = {key: value for key, value in _within(tables, suite).items() if key not in replaced}
            tuned_for = on_suite.get("bonus.kind")
            if tuned_for in (None, str(chosen.get("bonus.kind", tuned_for)).lower()):
                layers.append(Layer("preset", f"{name} at {at} on {suite}", on_suite))
    if (protocol := chosen.get("protocol", "")) != "":
        layers.append(protocol_layer(str(protocol), env, atari=atari))
    return [*layers, Layer("default", "", {"env": env, "agent": agent, "size": size})]


def _size_layers(size: str, tables: tuple[str | None, ...]) -> Iterator[tuple[str, list[Layer]]]:
    """Those of the size that this one is `like`, and then its own."""
    preset = tomllib.loads(resources.files(__package__ or "").joinpath(f"presets/{size}.toml").read_text("utf-8"))
    if like := preset.get("like"):
        yield from _size_layers(like, tables)
    suites = (Layer("suite", f"{name} at {size}", flatten(preset[name])) for name in tables if name in preset)
    yield size, [Layer("size", size, flatten(preset["all"])), *suites]


def protocol_layer(name: str, env: str, *, atari: bool) -> Layer:
    """`name` may list departures, as a run's own does: `sticky with noop_max=30`."""
    family = _pick("protocol", protocols.family(name), protocols.RULES)
    if not atari:
        raise BadInput(f"The protocol {family} is for Atari games, and {env} is not one. Leave it out.")
    departures = [f"env_args.{pair.strip()}" for pair in name.lower().partition(" with ")[2].split(" and ") if pair]
    return Layer("protocol", family, protocols.preset(family) | read_pairs(departures, "--protocol"))


def merge(layers: list[Layer]) -> dict[str, Any]:
    return {key: value for layer in layers for key, value in layer.values.items()}


def _within(flat: Mapping[str, Any], table: str) -> dict[str, Any]:
    return {key.removeprefix(f"{table}."): value for key, value in flat.items() if key.startswith(f"{table}.")}


def _lineage(agent: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """The agents that this one is `like`, the earliest first, and then itself."""
    preset = AGENTS[agent] if agent in AGENTS else next(iter(_agents_of(agent).values()))
    if like := preset.get("like"):
        yield from _lineage(_pick("agent", like, AGENTS))
    yield agent, preset


def _pick(what: str, name: object, known: Collection[str]) -> str:
    picked = str(name).lower().replace("_", "-")
    if picked not in known:
        raise BadInput(f"There is no {what} {name}.{suggest(picked, known)} The choices are {', '.join(known)}.")
    return picked
