"""How long another process may give no sign of life."""

import time

FROZEN_SECONDS = 30  # without any sign of life; a process that is only busy still gives them
START_SECONDS = 300  # for Ray to start a role's process
HURRY = 3  # every limit is this many times shorter once the run has been told to stop
MAX_GAP_SECONDS = 2


class Silence:
    """Counts only the time in which it is asked often, so that a job that was suspended as a whole blames nobody."""

    def __init__(self) -> None:
        self.end()

    def end(self) -> None:
        self.seconds, self._asked = 0.0, time.monotonic()

    def exceeds(self, seconds: float, *, hurried: bool = False) -> bool:
        now = time.monotonic()
        self.seconds, self._asked = self.seconds + min(now - self._asked, MAX_GAP_SECONDS), now
        return self.seconds > seconds / (HURRY if hurried else 1)

    def is_suspect(self, *, hurried: bool = False) -> bool:
        """Whether it is time to ask for a sign of life. Asking a large fleet too soon would swamp the driver."""
        return self.exceeds(FROZEN_SECONDS / 5, hurried=hurried)

    def means_frozen(self, *, started: bool = True, hurried: bool = False) -> bool:
        return self.exceeds(FROZEN_SECONDS if started else START_SECONDS, hurried=hurried)
