"""How often something may fail before the run gives up on it."""

import time
from collections import defaultdict, deque
from collections.abc import Callable

from ..config.errors import RunFailure

WINDOW_MINUTES = 10
MAX_DEATHS = 10


class Lost(RunFailure):
    """The learner, replay or Ray itself is gone. The run can go on from its last checkpoint."""


class RestartLimit:
    """Allows each name `limit` restarts in any `WINDOW_MINUTES`, so that rare faults never add up to a failed run."""

    def __init__(self, limit: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._limit, self._clock = limit, clock
        self._times: dict[str, deque[float]] = defaultdict(deque)

    def spend(self, name: str, cause: str) -> None:
        """Count a restart, or raise `cause` if there have been too many."""
        now, times = self._clock(), self._times[name]
        while times and times[0] < now - WINDOW_MINUTES * 60:
            times.popleft()
        if len(times) >= self._limit:
            raise RunFailure(
                f"{cause}\nThe run gave up, with {name} restarted {len(times)} times in {WINDOW_MINUTES} minutes."
            ) from None
        times.append(now)
