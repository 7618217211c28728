"""How often something may fail before the run gives up on it."""

from collections import Counter

from ...config.errors import RunFailure

MAX_DEATHS = 10
# Seconds of good work after which a player's earlier failures are forgiven.
CALM_AFTER_ERROR = 600
CALM_AFTER_DEATH = 60


class Lost(RunFailure):
    """A process, or Ray itself, is gone. The run can go on, at worst from its last checkpoint."""


class RestartLimit:
    """Allows each name `limit` restarts in a row, so that rare faults never add up to a failed run."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._in_a_row: Counter[str] = Counter()

    def spend(self, name: str, cause: str, *, had_recovered: bool) -> None:
        """Count a restart, or raise `cause` if there have been too many."""
        if had_recovered:
            self._in_a_row[name] = 0
        if (count := self._in_a_row[name]) >= self._limit:
            raise RunFailure(
                f"{cause}\nThe run gave up, with {name} restarted {count} time{'s' * (count != 1)} in a row."
            ) from None
        self._in_a_row[name] += 1
