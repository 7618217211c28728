"""The suites that settings can name without a module. A new one is a line here, and a file in envs/suites/."""

from typing import NamedTuple


class Suite(NamedTuple):
    extra: str  # that installs it
    file: str  # in envs/suites/. Importing it registers the ids
    package: str  # from which its environments descend


# By how their ids begin. A size's preset may have a table of that name.
SUITES = {
    "MiniGrid": Suite("babyai", "grids", "minigrid"),
    "BabyAI": Suite("babyai", "grids", "minigrid"),
    "MiniHack": Suite("minihack", "nethack", "minihack"),
    "Vizdoom": Suite("vizdoom", "doom", "vizdoom"),
    "Crafter": Suite("crafter", "survival", "crafter"),
}


def suite_of(env: str) -> str:
    """Its key in `SUITES`, or nothing."""
    return next((name for name in SUITES if ":" not in env and env.lower().startswith(name.lower())), "")
