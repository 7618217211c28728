"""The named ways of playing Atari. docs/protocols.md checks each against its source."""

from collections.abc import Mapping
from typing import Any

_NO_OPS = {"repeat_action_probability": 0.0, "noop_max": 30, "max_num_frames_per_episode": 108_000}

# The environment arguments of each. The action set is no part of them: it belongs to the agent.
RULES: dict[str, dict[str, Any]] = {
    "ngu": _NO_OPS,
    "sticky": _NO_OPS | {"repeat_action_probability": 0.25, "noop_max": 0},
    "atari100k": _NO_OPS,
}
ATARI_100K_FRAMES = 400_000


def family(name: str) -> str:
    """`sticky`, of `sticky with noop_max=30`."""
    return name.strip().lower().partition(" with ")[0]


def name_of(env_args: Mapping[str, Any], asked: str = "") -> str:
    """The nearest protocol to these arguments, and how they depart from it. Empty if they are no Atari game's.

    Atari 100k has NGU's rules and a budget, so only a run that `asked` for it has that name.
    """
    if not _NO_OPS.keys() <= env_args.keys():
        return ""
    plain = "atari100k" if family(asked) == "atari100k" else "ngu"
    nearest = "sticky" if env_args["repeat_action_probability"] else plain
    departures = [f"{key}={env_args[key]}" for key, value in RULES[nearest].items() if env_args[key] != value]
    return f"{nearest} with {' and '.join(departures)}" if departures else nearest


def preset(name: str) -> dict[str, Any]:
    """The flat settings that a run under this protocol starts from."""
    flat = {f"env_args.{key}": value for key, value in RULES[name].items()}
    return flat | ({"env_args.full_action_space": False, "frames": ATARI_100K_FRAMES} if name == "atari100k" else {})


def beneath(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """The flat settings `under`, without a protocol's rules or name where `over` replaces them with the other."""
    rules, name = preset("ngu").keys(), str(under.get("protocol", ""))
    if "protocol" in over:
        return {key: value for key, value in under.items() if key not in rules}
    own = {key.removeprefix("env_args."): value for key, value in under.items() if key in rules}
    if rules & over.keys() and name and name == name_of(own, name):  # the name only repeats the rules
        return dict(under) | {"protocol": "atari100k" if family(name) == "atari100k" else ""}
    return dict(under)
