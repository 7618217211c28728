"""The driver's side of evaluation: has weights scored, records the scores, and keeps the best weights."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from statistics import fmean

from ..agents.messages import Episode, PlayReport, Report, Weights, mean_info
from ..config.settings import Settings
from ..tracking.checkpoints import Progress
from ..tracking.kept import Evaluation, Kept
from ..tracking.metrics import Tracker
from .roles import Roles, Trial

MIN_EVALUATION_STEPS = 32  # at a time
CLOSING_SHARE, CLOSING_SECONDS = 0.1, 10.0  # of this call's time, and on top of that: the most for the last evaluation
CLOSING_FACTOR = 2  # times the steps that all the others were allowed
WAIT_SECONDS = 0.02


class Judge:
    """Each of the actors' steps earns the evaluator `evaluator.share` steps, which bounds what evaluation costs."""

    def __init__(
        self,
        settings: Settings,
        frames_per_step: int,
        roles: Roles,
        tracker: Tracker,
        kept: Kept,
        tell: Callable[[str], None],
    ) -> None:
        self._settings, self._roles, self._tracker, self._kept = settings, roles, tracker, kept
        self._start, self._steps_per_frame = replace(tracker.progress), settings.evaluator.share / frames_per_step
        self._tried = self._marked = self._start.frames  # at the latest trial, and at the latest kept mark
        self._played = 0.0
        self._asked: Future[Weights] | None = None
        self._trial: tuple[Trial, Progress] | None = None
        best = kept.best(tell)
        tracker.best = best and best.evaluation

    def hear(self, report: Report) -> None:
        """Pass any role's report on to the tracker, and record an evaluation that it ends."""
        self._tracker.add(report)
        if isinstance(report, PlayReport):
            self._played += report.evaluated_steps
            if report.verdict and self._trial:
                self._record(report.verdict, report.abandoned, *self._trial)
                self._trial = None

    def tend(self) -> None:
        """Do what is due, without waiting for another process."""
        collecting = self._tracker.progress.frames < self._settings.frames  # the final weights are left to `close`
        if self._asked is None and collecting and (self._trial_due() or self._mark_due()):
            self._asked = self._roles.weights()
        if self._asked and collecting and self._asked.done():
            self._take(self._asked, on_trial=self._trial_due())
        self._play()

    def close(self, may_go_on: Callable[[], bool]) -> None:
        """Evaluate the final weights too, or else the best could be worse than they are. That has steps of its own."""
        now, began = self._tracker.progress, time.monotonic()
        deadline = began + CLOSING_SECONDS + CLOSING_SHARE * (now.seconds - self._start.seconds)

        def waits() -> bool:
            time.sleep(WAIT_SECONDS * self._roles.concurrent)
            return time.monotonic() < deadline and may_go_on()

        self._played, self._trial = 0.0, None
        self._steps_per_frame *= CLOSING_FACTOR
        on_trial = now.updates > 0 and self._credit >= MIN_EVALUATION_STEPS
        if not (on_trial or self._mark_due()) or not may_go_on():
            return
        asked = self._roles.weights()
        while not asked.done():
            if not waits():
                return
        self._take(asked, on_trial=on_trial)
        while self._play() and waits():
            pass

    @property
    def _credit(self) -> int:
        return int((self._tracker.progress.frames - self._start.frames) * self._steps_per_frame - self._played)

    def _passed(self, frames: int, period: int) -> bool:
        """Whether a multiple of `period` lies between `frames` and now."""
        return period > 0 and self._tracker.progress.frames // period > frames // period

    def _trial_due(self) -> bool:
        ready = self._trial is None and self._tracker.progress.updates > 0 and self._credit >= MIN_EVALUATION_STEPS
        return ready and self._passed(self._tried, self._settings.tracking.log_frames)

    def _mark_due(self) -> bool:
        return self._passed(self._marked, self._settings.tracking.keep_frames)

    def _take(self, answer: Future[Weights], *, on_trial: bool) -> None:
        self._asked = None
        if answer.exception():  # the learner's own calls will tell why
            return
        weights, progress, tracking = answer.result(), replace(self._tracker.progress), self._settings.tracking
        if self._mark_due():
            self._kept.keep_mark(progress, weights, tracking.keep_frames, tracking.keep_count)
            self._marked = progress.frames
        if on_trial:
            self._trial = Trial(weights, progress.bonus_statistics, self._tracker.advice), progress
            self._tried = progress.frames

    def _play(self) -> bool:
        """Whether there was anything to play."""
        if self._trial is None or self._credit < MIN_EVALUATION_STEPS:
            return False
        for report in self._roles.evaluate(self._trial[0], self._credit):
            self.hear(report)
        return True

    def _record(self, episodes: list[Episode], abandoned: list[int], trial: Trial, progress: Progress) -> None:
        best = self._tracker.best
        evaluation = Evaluation(
            frames=progress.frames,
            seconds=round(progress.seconds, 3),
            updates=trial.weights.version,
            mean=fmean(episode.score for episode in episodes),
            scores=[episode.score for episode in episodes],
            lengths=[episode.length for episode in episodes],
            info=mean_info(episodes),
            mixture=episodes[0].mixture,
            cut=sum(episode.cut for episode in episodes),
            abandoned=abandoned,
        )
        if best is None or evaluation.matches(best):  # of equals, the one that has trained for longer
            evaluation = replace(evaluation, best=True)
            self._kept.keep_best(progress, trial.weights, evaluation)
        self._tracker.write_evaluation(evaluation)
