"""Who hears of a run's rows as they are logged: a user's callbacks, and the experiment trackers.

They live in the process that called `train`, wherever the driver is.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..agents.messages import Episode
from ..tracking.kept import Evaluation
from ..tracking.relay import Relay


@dataclass(frozen=True)
class LoggedEpisode(Episode):
    """A row of episodes.jsonl."""

    frames: int = field(kw_only=True)


@dataclass(frozen=True)
class Callbacks:
    """One that returns True stops the run, which saves. So does one that raises, and then its error is passed on."""

    on_episode: Callable[[LoggedEpisode], object] | None = None
    on_evaluation: Callable[[Evaluation], object] | None = None


class Listeners:
    def __init__(self, callbacks: Callbacks, relays: list[Relay]) -> None:
        self._calls: dict[str, tuple[Any, type]] = {
            "episodes": (callbacks.on_episode, LoggedEpisode),
            "evaluations": (callbacks.on_evaluation, Evaluation),
        }
        self._relays = relays
        self.stopping = False
        self.error: Exception | None = None

    def hear(self, log: str, rows: list[dict[str, Any]]) -> None:
        for relay in self._relays:
            relay.hear(log, rows)
        callback, kind = self._calls.get(log, (None, dict))
        for row in rows:
            if callback is None or self.stopping:
                return
            try:
                answer = callback(kind(**row))
                self.stopping = isinstance(answer, bool | np.bool_) and bool(answer)
            except Exception as error:  # a user's code may raise anything
                self.stopping, self.error = True, error
