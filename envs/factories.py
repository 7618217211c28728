"""Environments and wrappers that a user's own functions build. A run stores their names, and never the functions."""

import re
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium

from ..config.errors import BadInput, suggest
from ..config.imports import import_named
from ..config.wrappers import read_wrapper
from .old_gym import old_gym

MAIN_GUARD = re.compile(r"""__name__\s*==\s*["']__main__["']""")


def name_of(function: Callable[..., Any]) -> tuple[str, dict[str, Any]]:
    """The `module:name` by which another process finds it, and its keywords if it is a `partial`."""
    keywords = {}
    if isinstance(function, partial) and not function.args:
        function, keywords = function.func, function.keywords
    name, module = getattr(function, "__qualname__", ""), sys.modules.get(getattr(function, "__module__", ""))
    if module is None or getattr(module, name, None) is not function:
        raise BadInput(
            f"{name or function} cannot be found again by its name, as workers, `eval` and a resume must. Define it "
            "with def or class at the top level of a module. For arguments, use functools.partial with keywords."
        )
    if module.__name__ != "__main__":
        return f"{module.__name__}:{name}", keywords
    script = Path(getattr(module, "__file__", ""))
    if not script.is_file() or not MAIN_GUARD.search(script.read_text("utf-8", "replace")):
        raise BadInput(
            f"{name} is defined in the program that is running, which workers and `eval` would have to import. "
            'Move it to a module of its own, or train from a script under `if __name__ == "__main__":`.'
        )
    return f"{module.__spec__.name if module.__spec__ else script.stem}:{name}", keywords


def wrapper_name(wrapper: object) -> object:
    """A callable as the setting `wrappers` spells it."""
    if not callable(wrapper):
        return wrapper
    name, keywords = name_of(wrapper)
    return f"{name}({', '.join(f'{key}={value!r}' for key, value in keywords.items())})" if keywords else name


def from_factory(name: str, factory: Callable[..., Any], arguments: dict[str, Any]) -> gymnasium.Env:
    env = _required(name, factory(**arguments))
    if vars(env.unwrapped).get("_ngu_taken"):
        raise BadInput(f"{name} returned the same environment twice. Build a new one in each call.")
    vars(env.unwrapped)["_ngu_taken"] = True
    return env


def has_time_limit(env: gymnasium.Env) -> bool:
    return isinstance(env, gymnasium.wrappers.TimeLimit) or (
        isinstance(env, gymnasium.Wrapper) and has_time_limit(env.env)
    )


def wrap(env: gymnasium.Env, wrappers: Sequence[str]) -> gymnasium.Env:
    """The first is the innermost."""
    for text in wrappers:
        module, name, arguments, keywords = read_wrapper(text)
        found = import_named(module)
        if not callable(wrapper := getattr(found, name, None)):
            raise BadInput(f"The module {module} has no wrapper {name}.{suggest(name, dir(found))} Check `wrappers`.")
        try:
            env = _required(f"The wrapper {text}", wrapper(env, *arguments, **keywords))
        except TypeError as error:
            raise BadInput(f"The wrapper {text} cannot be made: {error}. Give arguments as Name(key=value).") from error
    return env


def _required(maker: str, env: object) -> gymnasium.Env:
    if isinstance(env, gymnasium.Env):
        return env
    if any(kind.__module__.partition(".")[0] == "gym" for kind in type(env).__mro__):
        raise old_gym("it is not a gymnasium.Env")
    raise BadInput(f"{maker} returned {type(env).__name__}. It must return one gymnasium.Env.")
