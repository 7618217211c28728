"""What a run looks like right now."""

import contextlib
import os
import time
from collections import deque
from dataclasses import asdict, dataclass, field, replace
from statistics import fmean

import psutil

from ..config.settings import Settings
from ..tracking.health import HealthWarning
from ..tracking.metrics import Tracker
from .roles import Process, Roles

RATE_SECONDS = 30


@dataclass(frozen=True)
class Status:
    """The keys of `ngu status --json`."""

    state: str
    frames_target: int
    replay_ratio_target: float
    frames: int = 0
    updates: int = 0
    episodes: int = 0
    seconds: float = 0.0
    seconds_left: float | None = None
    frames_per_second: float = 0.0
    updates_per_second: float = 0.0
    replay_ratio: float = 0.0
    replay_steps: int = 0
    replay_bytes: int = 0
    bottleneck: str | None = None
    actor_score: float | None = None
    evaluator_score: float | None = None
    restarts: int = 0
    dashboard_url: str | None = None
    dashboard_token_file: str | None = None
    processes: list[Process] = field(default_factory=list)
    error: str | None = None
    actors: int = 0
    cores: int = 0
    weight_staleness: float | None = None
    first_reward_frames: int | None = None
    coverage: float | None = None
    actor_bytes: int = 0
    max_actors: int | None = None
    shared_cluster: bool = False
    env_errors: int = 0
    best_score: float | None = None
    best_frames: int | None = None
    warnings: list[HealthWarning] = field(default_factory=list)
    best_cut: int | None = None
    device: str | None = None
    inference_batch: float | None = None

    def as_dict(self) -> dict:
        # `asdict` is slow for a large fleet.
        return asdict(replace(self, processes=[])) | {"processes": [dict(vars(each)) for each in self.processes]}


class Observer:
    """Takes the status of running roles, with rates over the last `RATE_SECONDS`."""

    def __init__(self, settings: Settings, tracker: Tracker, roles: Roles, deadline: float | None) -> None:
        self._settings, self._tracker, self._roles, self._deadline = settings, tracker, roles, deadline
        self._first_frames, self._first_updates = tracker.progress.frames, tracker.progress.updates
        self._history: deque[tuple[float, int, int]] = deque()

    def status(self) -> Status:
        progress, replay, dashboard = self._tracker.progress, self._roles.replay_stats(), self._roles.dashboard
        # After a resume, actors may collect for a while before the learner is up.
        learning = progress.updates > self._first_updates or not progress.updates
        started = progress.frames > self._first_frames and learning
        now = time.monotonic()
        while self._history and (not started or (len(self._history) > 1 and self._history[1][0] < now - RATE_SECONDS)):
            self._history.popleft()
        self._history.append((now, progress.frames, progress.updates))
        then, frames, updates = self._history[0]
        span = max(now - then, 1e-3)
        rate = (progress.frames - frames) / span
        limits = [(self._settings.frames - progress.frames) / rate] if rate else []
        limits += [] if self._deadline is None else [self._deadline - now]
        trained = progress.earned_updates * self._settings.batch_steps
        processes = self._roles.processes()
        status = Status(
            state="starting" if not started else "training" if progress.updates else "filling",
            frames_target=self._settings.frames,
            replay_ratio_target=self._settings.replay_ratio,
            frames=progress.frames,
            updates=progress.updates,
            seconds_left=max(min(limits), 0) if limits else None,
            frames_per_second=rate,
            updates_per_second=(progress.updates - updates) / span,
            replay_ratio=trained / replay.earning_steps if replay.earning_steps else 0.0,
            replay_steps=replay.steps,
            replay_bytes=replay.bytes,
            bottleneck=self._roles.bottleneck() if started else None,
            actor_score=self._tracker.recent_score("actor"),
            dashboard_url=dashboard and dashboard.url,
            dashboard_token_file=str(dashboard.token_file) if dashboard and dashboard.token_file else None,
            processes=processes,
            actors=sum(process.role == "actor" for process in processes),
            cores=self._roles.cores(),
            max_actors=self._roles.room(),
            weight_staleness=fmean(self._tracker.staleness) if self._tracker.staleness else None,
            first_reward_frames=progress.first_reward_frames,
            coverage=self._tracker.recent_coverage(),
            env_errors=progress.env_errors,
            inference_batch=self._roles.inference_batch(),
        )
        return self.brought_up_to_date(status)

    def brought_up_to_date(self, status: Status) -> Status:
        """With the figures that may change after the training has ended."""
        tracker, best = self._tracker, self._tracker.best
        return replace(
            status,
            env_errors=self._tracker.progress.env_errors,
            episodes=tracker.progress.episodes,
            seconds=tracker.progress.seconds,
            evaluator_score=tracker.recent_score("evaluator"),
            best_score=best and best.mean,
            best_frames=best and best.frames,
            best_cut=best and best.cut,
            warnings=tracker.warnings(),
        )


def system_figures(status: Status) -> dict[str, float]:
    """Speed, replay's size, and the resident memory and CPU seconds of each role on this node."""
    names = ("frames_per_second", "updates_per_second", "replay_ratio", "replay_steps", "replay_bytes")
    figures = {name: getattr(status, name) for name in names}
    for pid, role in ({p.pid: p.role for p in status.processes if p.local} | {os.getpid(): "driver"}).items():
        with contextlib.suppress(psutil.NoSuchProcess):
            process = psutil.Process(pid)
            usage = {f"memory/{role}": process.memory_info().rss, f"cpu_seconds/{role}": sum(process.cpu_times()[:2])}
            figures |= {name: figures.get(name, 0) + value for name, value in usage.items()}
    return figures
