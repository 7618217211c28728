"""What the field's suites need beyond Gymnasium. `config/suites.py` names the files.

A file may define `adapt(env)`, which wraps an environment, `known_readings(env)`, by the names of its parts, and
`scores(info)`, from the means of some episodes' info.
"""

import sys
from collections.abc import Mapping
from importlib import import_module
from types import ModuleType

import gymnasium

from ...config.errors import BadInput
from ...config.extras import require_extra
from ...config.suites import SUITES, suite_of


def load_suite(name: str) -> None:
    """Register the ids of the suite that an environment's `name` belongs to, if any."""
    if not (suite := SUITES.get(suite_of(name))):
        return
    require_extra(suite.extra, name)
    try:
        import_module(f"{__name__}.{suite.file}")
    except ImportError as error:
        raise BadInput(f"{name} needs {suite.package}, which is installed but cannot be imported: {error}.") from error


def _file_of(env: gymnasium.Env) -> ModuleType | None:
    """By its class, so that a user's own level counts too."""
    packages = {kind.__module__.partition(".")[0] for kind in type(env.unwrapped).__mro__}
    return next((import_module(f"{__name__}.{s.file}") for s in SUITES.values() if s.package in packages), None)


def adapt(env: gymnasium.Env) -> gymnasium.Env:
    return getattr(_file_of(env), "adapt", lambda _: env)(env)


def known_readings(env: gymnasium.Env) -> dict[str, str]:
    """For the parts whose space does not say what they are."""
    return getattr(_file_of(env), "known_readings", lambda _: {})(env)


def suite_scores(name: str, info: Mapping[str, float]) -> dict[str, float]:
    """For an environment that has been built in this process."""
    suite = SUITES.get(suite_of(name))
    return getattr(suite and sys.modules.get(f"{__name__}.{suite.file}"), "scores", lambda _: {})(info)
