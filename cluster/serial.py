"""Every role in this process, in a fixed order, so that a run repeats exactly."""

import os
import socket
import time
from collections import Counter

from ..actors.actor import Actor
from ..actors.evaluator import Evaluator
from ..config.messages import LearnerState, PlayReport, Report
from ..learner.learner import Learner
from ..replay.service import Replay, ReplayState, ReplayStats, Sample, Segment
from .machine import use_threads
from .roles import Dashboard, Launch, Process
from .weights import WeightStore


class SerialRoles:
    dashboard: Dashboard | None = None

    def __init__(self, launch: Launch) -> None:
        settings, saved = launch.settings, launch.checkpoint
        use_threads(settings.learner.threads or 1)
        self._channel = launch.channel or WeightStore()
        self.replay = Replay(settings, launch.take_seed())
        if saved:
            for segment in saved.segments():
                self.replay.load(segment)
            self.replay.restore(saved.replay(), saved.progress.updates)
        self.learner = Learner(settings, launch.probe.spec, launch.take_seed())
        self.learner.begin(saved and saved.learner(), launch.probe.observations)
        self._channel.publish(self.learner.weights())
        self.actors = [
            Actor(settings, launch.take_seeds(settings.actor.envs), self._channel.fetch, launch.bonus_statistics)
            for _ in range(settings.actors or 1)
        ]
        self._share = settings.evaluator.share
        self._evaluator = Evaluator(settings, launch.take_seeds(1), self._channel.fetch) if self._share else None
        self._evaluation_due = 0.0
        self._turn = 0
        self._busy: Counter[str] = Counter()  # nanoseconds

    def advance(self, steps_left: int, bonus_statistics: dict[str, float]) -> list[Report]:
        """One update if one is due, and otherwise one actor's next sequences."""
        began = time.perf_counter_ns()
        sample = self.replay.sample()
        reports = self._learn(sample) if sample else self._collect(steps_left, bonus_statistics)
        self._busy["learner" if sample else "actors"] += time.perf_counter_ns() - began
        return reports

    def _learn(self, sample: Sample) -> list[Report]:
        self.replay.update(sample.ids, self.learner.update(self.learner.open(sample)))
        if self.learner.should_publish:
            self._channel.publish(self.learner.weights())
        return [self.learner.report()]

    def _collect(self, steps_left: int, bonus_statistics: dict[str, float]) -> list[Report]:
        actor = self.actors[self._turn % len(self.actors)]
        self._turn += 1
        while actor.unreported_steps < steps_left:
            if parcel := actor.step():
                self.replay.insert(parcel)
                break
        report, evaluation = actor.report(), PlayReport()
        self._evaluation_due += report.steps * self._share
        while self._evaluator and self._evaluation_due >= 1:
            self._evaluation_due -= 1
            evaluation.episodes += self._evaluator.step(bonus_statistics)
        return [report, evaluation]

    def drain(self) -> list[Report]:
        return []

    def replay_stats(self) -> ReplayStats:
        return self.replay.stats()

    def bottleneck(self) -> str:
        return "learner" if self._busy["learner"] > self._busy["actors"] else "actors"

    def processes(self) -> list[Process]:
        roles = ["actor"] * len(self.actors) + ["learner", "replay"] + ["evaluator"] * bool(self._evaluator)
        return [Process(role, os.getpid(), socket.gethostname()) for role in roles]

    def snapshot(self, saved_sequences: int) -> tuple[LearnerState, ReplayState, Segment]:
        return self.learner.state(), *self.replay.snapshot(saved_sequences)

    def close(self) -> None:
        for player in filter(None, [*self.actors, self._evaluator]):
            player.close()
