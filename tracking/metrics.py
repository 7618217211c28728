"""Turns the roles' reports into counters, log rows and advice for the players."""

import math
import time
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import asdict, replace
from statistics import fmean
from typing import Any

import numpy as np

from ..agents.exploration.atlas import Atlas
from ..agents.exploration.bandit import Advice, advise
from ..agents.exploration.navigator import Navigator
from ..agents.messages import LearnerReport, PlayReport, Report
from ..config.device import Device
from ..config.settings import Settings
from .checkpoints import Progress
from .health import HealthWarning, diagnose
from .health.evidence import Evidence
from .kept import Evaluation
from .logs import Logs, scalars_of

RECENT_EPISODES = 20
RECENT_SHARE = 0.9
RECENT_REPORTS = 32
MIN_BUSY_SPAN = 0.5  # seconds
MEASURES = ("coverage", "rooms", "positions", "keys")  # of exploration, in the actors' episodes. Others are info/NAME


class Tracker:
    def __init__(
        self,
        logs: Logs,
        progress: Progress,
        frames_per_step: int,
        started: float,
        settings: Settings | None = None,
        tell: Callable[[str], None] = lambda _: None,
        atlas: Atlas | None = None,
    ) -> None:
        """`started` is when this invocation began, by `time.monotonic`. With `settings`, it keeps their bandit."""
        self._settings, self._tell = settings, tell
        self._told: set[str] = set()  # the topics of the players' notes
        self._advises = settings is not None and (settings.bandit.enabled or settings.evaluator.mixture == "best")
        self._navigator = Navigator(atlas or Atlas())
        self.advice = self._advise(progress)
        self._logs, self._progress, self._frames_per_step = logs, replace(progress), frames_per_step
        self._zero = started - progress.seconds
        self.logged_frames = progress.frames
        self._recent: dict[str, deque[tuple[int, float]]] = defaultdict(lambda: deque(maxlen=RECENT_EPISODES))
        self._latest: dict[str, float] = {}
        self._coverages: deque[float] = deque(maxlen=RECENT_EPISODES)
        self.last_metrics: dict[str, float] = {}
        self.staleness: deque[int] = deque(maxlen=RECENT_REPORTS)  # in updates, of the weights that actors play with
        self.best: Evaluation | None = None
        self.device: Device | None = None  # that the learner last reported
        self.evidence: Evidence | None = None  # for warnings; it is given each new row
        self._busy, self._busy_since = 0.0, None  # the learner's seconds of work, and since when
        self._busy_span = MIN_BUSY_SPAN  # a span shorter than an update may well hold none
        self._open_window()

    def _advise(self, progress: Progress) -> Advice | None:
        plan = self._navigator.plan
        if self._settings is None or not (self._advises or plan):
            return None
        return replace(advise(progress.bandit_window, self._settings), plan=plan)

    def _open_window(self) -> None:
        self._counts: dict[str, int] = defaultdict(int)
        self._sums: dict[str, Any] = defaultdict(float)
        self._moments: dict[str, Any] = defaultdict(float)
        self._scores: dict[str, list[float]] = defaultdict(list)
        self._largest_reward = 0.0

    @property
    def progress(self) -> Progress:
        self._progress.seconds = time.monotonic() - self._zero
        return self._progress

    @property
    def atlas(self) -> Atlas:
        return self._navigator.atlas

    def checkpoint_progress(self) -> Progress:
        return replace(self.progress, log_sizes=self._logs.sizes())

    def recent_score(self, source: str) -> float | None:
        """The mean of the latest episodes. Where they are rare, those from much earlier in the run are left out."""
        recent = self._recent[source]
        return fmean(score for frames, score in recent if frames >= RECENT_SHARE * recent[-1][0]) if recent else None

    def recent_coverage(self) -> float | None:
        """The mean over the actors' latest episodes, if their info has a `coverage`."""
        return fmean(self._coverages) if self._coverages else None

    def warnings(self) -> list[HealthWarning]:
        if self.evidence is None:
            return []
        self.evidence.episodes = self._progress.episodes
        return diagnose(self.evidence)

    def add(self, report: Report) -> None:
        if isinstance(report, LearnerReport):
            self._progress.updates = report.updates
            self._latest, self.device = report.latest, report.device
            if self._busy_since is not None:
                self._busy += report.busy_seconds
            elif report.busy_seconds:
                self._busy_since, self._busy_span = time.monotonic(), max(report.busy_seconds, MIN_BUSY_SPAN)
            for name, value in report.sums.items():
                self._sums[name] += value.astype(np.float64)
                self._counts[name] += report.counts.get(name, report.new_updates)
        else:
            self._add_play(report)

    def _add_play(self, report: PlayReport) -> None:
        progress = self._progress
        if progress.first_reward_frames is None and report.first_reward_step is not None:
            progress.first_reward_frames = progress.frames + report.first_reward_step * self._frames_per_step
        progress.frames += report.steps * self._frames_per_step
        progress.env_errors += report.env_errors
        for topic in report.notes.keys() - self._told:
            self._told.add(topic)
            self._tell(report.notes[topic])
        progress.episodes += len(report.episodes)
        progress.bonus_statistics = report.bonus_statistics or progress.bonus_statistics
        if report.weights_version is not None:
            self.staleness.append(max(progress.updates - report.weights_version, 0))
            self._scores["weight_staleness"].append(self.staleness[-1])
        self._largest_reward = max(self._largest_reward, report.largest_reward)
        for name, value in (pair for reading in report.vitals for pair in reading.items()):
            self._scores[name].append(value)
        for name, moments in report.moments.items():
            self._moments[name] += moments
        for episode in report.episodes:
            self._scores[f"{episode.source}_score"].append(episode.score)
            for name, value in episode.info.items() if episode.source == "actor" else ():
                self._scores[name if name in MEASURES else f"info/{name}"].append(value)
            if episode.source == "actor" and "coverage" in episode.info:
                self._coverages.append(episode.info["coverage"])
            self._recent[episode.source].append((progress.frames, episode.score))
        played = [(episode.mixture, episode.score) for episode in report.episodes if episode.source == "actor"]
        if self._settings and played:  # a new list, since a checkpoint that is being saved may hold the old one
            progress.bandit_window = (progress.bandit_window + played)[-self._settings.bandit.window :]
        planned = report.moves is not None and self._navigator.add(report.moves, plans=report.wants_plan)
        if played or planned:
            self.advice = self._advise(progress)
        self._logs.write("episodes", [{"frames": progress.frames} | asdict(episode) for episode in report.episodes])

    def write_metrics(self) -> None:
        """Log the means since the last row, unless no frame has been played since."""
        if self._progress.frames == self.logged_frames:
            return
        means = {name: total / self._counts[name] for name, total in self._sums.items()}
        if "action_shares" in means:
            means["inverse_baseline"] = means.pop("action_shares").max()
        for name, (count, total, squares) in self._moments.items():
            if count:
                means[name] = total / count
                means[f"{name}_std"] = math.sqrt(max(squares / count - means[name] ** 2, 0))
        means |= {name: fmean(scores) for name, scores in self._scores.items()}
        if self._largest_reward:
            means["largest_reward"] = self._largest_reward
        if sigmas := [value for name, value in self._latest.items() if name.startswith("sigma_bar/")]:
            means["sigma_bar"] = fmean(sigmas)
        if self.advice and self._advises:
            means |= {f"bandit/share_{arm}": share for arm, share in enumerate(self.advice.shares)}
            means["bandit/best"] = self.advice.best
        self.last_metrics = {name: float(value) for name, value in (means | self._latest).items()}
        if self._progress.env_errors:
            self.last_metrics["env_errors"] = self._progress.env_errors
        if self._progress.first_reward_frames is not None:
            self.last_metrics["first_reward_frames"] = self._progress.first_reward_frames
        self._write("metrics", self.last_metrics)
        self.logged_frames = self._progress.frames
        self._open_window()

    def write_system(self, figures: dict[str, float]) -> None:
        """Log what depends on the machine. It stays out of the metrics, which a serial run repeats exactly."""
        now = time.monotonic()
        if self._busy_since is not None and now - self._busy_since >= self._busy_span:
            figures = figures | {"learner_busy": min(self._busy / (now - self._busy_since), 1)}
            self._busy, self._busy_since = 0.0, now
        self._write("system", figures)

    def write_evaluation(self, evaluation: Evaluation) -> None:
        self.best = evaluation if evaluation.best else self.best
        self._logs.write("evaluations", [row := asdict(evaluation)])
        self._logs.chart(evaluation.frames, scalars_of("evaluations", row))

    def _write(self, log: str, scalars: dict[str, float]) -> None:
        now = self.progress
        row = {"frames": now.frames, "seconds": round(now.seconds, 3), "updates": now.updates} | scalars
        self._logs.write(log, [row])
        self._logs.chart(now.frames, scalars_of(log, scalars))
        if self.evidence:
            self.evidence.add(log, row)
