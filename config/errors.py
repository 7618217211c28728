"""The errors that reach a user as a message, with no traceback."""

import difflib
from collections.abc import Iterable


class BadInput(Exception):
    """Something that the user gave is wrong. The message names the cause and the fix."""


class AnotherExperiment(BadInput):
    """A run's folder holds other settings than those that were asked for."""


class RunFailure(Exception):
    """A run cannot go on, for the reason that the message gives."""


class NotFinite(RunFailure):
    """A NaN or an infinity turned up. It is raised before the value is stored anywhere."""


class EnvFailure(RunFailure):
    """An environment crashed or hung. Its actor can start again with new ones."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence naming the known word nearest to `word`, with a leading space; empty if none is near."""
    by_lower = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower(), by_lower, n=1, cutoff=0.55)
    return f" Did you mean {by_lower[nearest[0]]}?" if nearest else ""
