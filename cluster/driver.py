"""The driver's loop: keeps the roles working, and is the only writer of the run folder."""

import math
import time
from collections.abc import Callable

from ..config.settings import Settings
from ..tracking.checkpoints import Checkpoints
from ..tracking.metrics import Tracker
from .roles import Roles
from .status import Observer, Status, system_figures

STATUS_SECONDS = 1.0
SYSTEM_SECONDS = 15.0


class Every:
    """`due` is true once in each period."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self.restart()

    def restart(self) -> None:
        self._next = time.monotonic() + self._seconds

    def due(self) -> bool:
        if due := time.monotonic() >= self._next:
            self.restart()
        return due


class Driver:
    def __init__(
        self,
        settings: Settings,
        frames_per_step: int,
        roles: Roles,
        tracker: Tracker,
        checkpoints: Checkpoints,
        deadline: float | None,
    ) -> None:
        """`deadline` is by `time.monotonic`."""
        self._settings, self._frames_per_step, self._deadline = settings, frames_per_step, deadline
        self._roles, self._tracker, self._checkpoints = roles, tracker, checkpoints
        self._observer = Observer(settings, tracker, roles, deadline)

    def run(self, interrupted: Callable[[], bool], show: Callable[[Status], None]) -> Status:
        """Train until the frames or the time are used up, or until interrupted; then save."""
        tracking, tracker = self._settings.tracking, self._tracker
        status_timer, system_timer = Every(STATUS_SECONDS), Every(SYSTEM_SECONDS)
        checkpoint_timer = Every(tracking.checkpoint_minutes * 60)
        show(self._observer.status())
        while not (interrupted() or self._used_up()):
            progress = tracker.progress
            steps_left = math.ceil((self._settings.frames - progress.frames) / self._frames_per_step)
            for report in self._roles.advance(steps_left, progress.bonus_statistics):
                tracker.add(report)
            new_period = progress.frames // tracking.log_frames > tracker.logged_frames // tracking.log_frames
            if new_period and progress.frames < self._settings.frames:  # the last row waits for the last updates
                tracker.write_metrics()
            if status_timer.due():
                show(status := self._observer.status())
                if system_timer.due():
                    tracker.write_system(system_figures(status))
            if checkpoint_timer.due():
                self._save()
                checkpoint_timer.restart()
        for report in self._roles.drain():
            tracker.add(report)
        tracker.write_metrics()
        status = self._observer.status()
        self._save()
        return status

    def _used_up(self) -> bool:
        if self._deadline is not None and time.monotonic() >= self._deadline:
            return True
        progress = self._tracker.progress
        return progress.frames >= self._settings.frames and progress.updates >= self._roles.replay_stats().updates_due

    def _save(self) -> None:
        snapshot = self._roles.snapshot(self._checkpoints.saved_sequences)
        self._checkpoints.save(self._tracker.checkpoint_progress(), *snapshot)
