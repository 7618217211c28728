"""The driver's loop: keeps the roles working, and is the only writer of the run folder."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial

from ..config.settings import Settings
from ..tracking.checkpoints import Checkpoints, Progress
from ..tracking.metrics import Tracker
from .judge import Judge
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
        judge: Judge | None = None,
    ) -> None:
        """`deadline` is by `time.monotonic`. Without a `judge`, nothing is evaluated."""
        self._judge, self._hear = judge, judge.hear if judge else tracker.add
        self._settings, self._frames_per_step, self._deadline = settings, frames_per_step, deadline
        self._roles, self._tracker, self._checkpoints = roles, tracker, checkpoints
        self._observer = Observer(settings, tracker, roles, deadline)
        self._saving: Future[None] | None = None

    def run(self, interrupted: Callable[[], bool], show: Callable[[Status], None]) -> Status:
        """Train until the frames or the time are used up, or until interrupted; then save."""
        with ThreadPoolExecutor(1, "save") as saver:
            self._train(interrupted, show, saver)
        self._check_saving()
        for report in self._roles.drain():
            self._hear(report)
        status = self._observer.status()
        self._tracker.write_system(system_figures(status))
        if self._judge:
            self._judge.close(partial(self._goes_on_waiting, interrupted, partial(show, status), Every(STATUS_SECONDS)))
        self._tracker.write_metrics()
        status = self._observer.brought_up_to_date(status)
        self._save(self._tracker.checkpoint_progress())
        return status

    def _train(self, interrupted: Callable[[], bool], show: Callable[[Status], None], saver: Executor) -> None:
        tracking, tracker = self._settings.tracking, self._tracker
        status_timer, system_timer = Every(STATUS_SECONDS), Every(SYSTEM_SECONDS)
        checkpoint_timer = Every(tracking.checkpoint_minutes * 60)
        show(self._observer.status())
        unplayed = tracker.progress.frames
        while not (interrupted() or self._used_up()):
            progress = tracker.progress
            starting = progress.frames == unplayed
            steps_left = math.ceil((self._settings.frames - progress.frames) / self._frames_per_step)
            for report in self._roles.advance(steps_left, progress.bonus_statistics, tracker.advice):
                self._hear(report)
            if self._judge:
                self._judge.tend()
            new_period = progress.frames // tracking.log_frames > tracker.logged_frames // tracking.log_frames
            if new_period and progress.frames < self._settings.frames:  # the last row waits for the last updates
                tracker.write_metrics()
            if status_timer.due() or (starting and progress.frames > unplayed):
                show(status := self._observer.status())
                if system_timer.due():
                    tracker.write_system(system_figures(status))
            self._check_saving()
            # A checkpoint with all the frames would pass for a finished run, so that one is left to `run`.
            if self._saving is None and progress.frames < self._settings.frames and checkpoint_timer.due():
                if self._roles.concurrent:
                    self._saving = saver.submit(self._save, tracker.checkpoint_progress())
                else:
                    self._save(tracker.checkpoint_progress())
                    checkpoint_timer.restart()

    @staticmethod
    def _goes_on_waiting(interrupted: Callable[[], bool], show: Callable[[], None], timer: Every) -> bool:
        if timer.due():
            show()
        return not interrupted()

    def _check_saving(self) -> None:
        """Raise the error of a save that has ended with one."""
        if self._saving is not None and self._saving.done():
            self._saving.result()
            self._saving = None

    def _used_up(self) -> bool:
        if self._deadline is not None and time.monotonic() >= self._deadline:
            return True
        progress = self._tracker.progress
        played = progress.frames >= self._settings.frames
        return played and progress.earned_updates >= self._roles.replay_stats().updates_due

    def _save(self, progress: Progress) -> None:
        snapshot = self._roles.snapshot(self._checkpoints.saved_sequences)
        self._checkpoints.save(progress, *snapshot, self._tracker.atlas)
