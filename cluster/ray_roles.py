"""The driver's side of the roles on Ray: starts them and keeps them supplied with calls."""

import math
from collections import Counter
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError, RayTaskError

from ..config.errors import RunFailure
from ..config.messages import LearnerState, PlayReport, Report
from ..replay.service import ReplayState, ReplayStats, Segment
from .machine import actor_count, learner_threads, torch_has_gpu
from .ray_workers import INSERTS_IN_FLIGHT, ActorWorker, EvaluatorWorker, LearnerWorker, RayWeights, ReplayWorker
from .roles import Dashboard, Launch, Process
from .weights import WeightStore

CALLS_IN_FLIGHT = 2  # so that a role never waits for the driver
POLL_SECONDS = 0.25
MIN_EVALUATION_STEPS = 32
DRAIN_SECONDS = 15


class Call(NamedTuple):
    worker: Any
    steps: int = 0  # that it may collect


class RayRoles:
    def __init__(self, launch: Launch, dashboard: Dashboard | None) -> None:
        self.dashboard = dashboard
        settings, saved = launch.settings, launch.checkpoint
        listed = "GPU" in ray.cluster_resources()  # asked first, since it spares importing torch
        gpu = settings.device == "cuda" or (settings.device == "auto" and listed and torch_has_gpu())
        actors = actor_count(settings, gpu=gpu)
        channel = launch.channel or RayWeights(_start(WeightStore, "weights")())
        waiting_calls = INSERTS_IN_FLIGHT * actors + 64
        self._replay = _start(ReplayWorker, "replay", max_concurrency=waiting_calls)(settings, launch.take_seed())
        if saved:
            for segment in saved.segments():
                _get(self._replay.load.remote(segment))
            _get(self._replay.restore.remote(saved.replay(), saved.progress.updates))
        self._learner = _start(LearnerWorker, "learner", num_gpus=int(gpu and listed))(
            settings,
            launch.probe,
            launch.take_seed(),
            saved and saved.learner(),
            learner_threads(settings, gpu=gpu),
            self._replay,
            channel,
        )
        self._actors = [
            _start(ActorWorker, f"actor-{index}")(
                settings, launch.take_seeds(settings.actor.envs), launch.bonus_statistics, self._replay, channel
            )
            for index in range(actors)
        ]
        self._share, self._min_steps = settings.evaluator.share, settings.actor.envs * settings.replay.period
        self._evaluator = None
        if self._share:
            self._evaluator = _start(EvaluatorWorker, "evaluator")(settings, launch.take_seeds(1), channel)
        workers = [*self._actors, self._learner, self._replay, self._evaluator]
        self._processes = [worker.process.remote() for worker in workers if worker is not None]
        self._calls: dict[Any, Call] = {}
        self._evaluation_due = self._lag = 0.0

    def advance(self, steps_left: int, bonus_statistics: dict[str, float]) -> list[Report]:
        in_flight = Counter(call.worker for call in self._calls.values())
        for _ in range(CALLS_IN_FLIGHT - in_flight[self._learner]):
            self._calls[self._learner.work.remote()] = Call(self._learner)
        unpromised = steps_left - sum(call.steps for call in self._calls.values())
        for actor in self._actors:
            if in_flight[actor] < CALLS_IN_FLIGHT and unpromised > 0:
                fair = math.ceil(steps_left / (CALLS_IN_FLIGHT * len(self._actors)))
                steps = min(max(fair, self._min_steps), unpromised)
                self._calls[actor.work.remote(steps)] = Call(actor, steps)
                unpromised -= steps
        if self._evaluator and not in_flight[self._evaluator] and self._evaluation_due >= MIN_EVALUATION_STEPS:
            self._calls[self._evaluator.work.remote(int(self._evaluation_due), bonus_statistics)] = Call(
                self._evaluator
            )
            self._evaluation_due = 0
        return self._collect(POLL_SECONDS)

    def drain(self) -> list[Report]:
        return self._collect(DRAIN_SECONDS)

    def _collect(self, seconds: float) -> list[Report]:
        # `ray.wait` keeps the order of its list, so each role's reports stay in order.
        ready, _ = ray.wait(list(self._calls), num_returns=len(self._calls), timeout=seconds)
        reports: list[Report] = _get(ready)
        for call in ready:
            del self._calls[call]
        self._evaluation_due += self._share * sum(r.steps for r in reports if isinstance(r, PlayReport))
        return reports

    def replay_stats(self) -> ReplayStats:
        stats: ReplayStats = _get(self._replay.stats.remote())
        self._lag += 0.2 * (stats.lag - self._lag)
        return stats

    def bottleneck(self) -> str:
        return "learner" if self._lag > 0.5 else "actors"

    def processes(self) -> list[Process]:
        return _get(ray.wait(self._processes, num_returns=len(self._processes), timeout=0)[0])

    def snapshot(self, saved_sequences: int) -> tuple[LearnerState, ReplayState, Segment]:
        return _get(self._learner.state.remote()), *_get(self._replay.snapshot.remote(saved_sequences))


def _start(worker: type, name: str, **options: Any) -> Any:
    """The constructor of a Ray actor. It reserves no CPU, so that no role can wait for ever for a free one."""
    return ray.remote(worker).options(name=name, num_cpus=0, **options).remote


def _get(references: Any) -> Any:
    """`ray.get`, raising a role's own `RunFailure` as it was, and any other error as one."""
    try:
        return ray.get(references)
    except RayError as error:
        cause = error
        while isinstance(cause, RayTaskError):
            cause = cause.cause
        raise (cause if isinstance(cause, RunFailure) else RunFailure(f"A role failed.\n{error}")) from None
