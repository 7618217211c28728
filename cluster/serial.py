"""Every role in this process, in a fixed order, so that a run repeats exactly."""

import math
import os
import socket
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, TypeVar

import torch

from ..actors.actor import Actor
from ..actors.evaluator import Evaluator
from ..actors.exam import Exam
from ..agents.batch import Batch
from ..agents.exploration.bandit import Advice
from ..agents.messages import Gradients, LearnerState, PlayReport, Report, Weights
from ..config.errors import EnvFailure
from ..envs.pool import EnvPool
from ..learner.learner import Learner
from ..models.recorded import ACTING
from ..replay.sequence import Parcel
from ..replay.service import Replay, ReplayState, ReplayStats, Sample, Segment, no_replay
from ..tracking.checkpoints import Checkpoint
from .limits import cores
from .machine import use_threads
from .roles import Dashboard, Launch, Process, Reached, Trial
from .supervision.restarts import CALM_AFTER_ERROR, RestartLimit
from .weights.channel import Publisher, WeightStore, patient_fetch

EXAM_STEPS = 256  # at a time, so that the driver stays in touch

Player = TypeVar("Player", Actor, Evaluator)


class SerialRoles:
    dashboard: Dashboard | None = None
    concurrent = False

    def __init__(self, launch: Launch) -> None:
        settings = launch.settings
        use_threads(settings.learner.threads or 1)
        self._launch, self._statistics = launch, launch.bonus_statistics
        self._channel = launch.channel or WeightStore()
        self._failures = RestartLimit(settings.actor.max_restarts)
        self._worked: dict[str, list[float]] = {}  # by player: when it was built, and when it last played well
        self.rewind(launch.checkpoint)
        gpu = self.learner.chosen.is_gpu
        self._aside = torch.cuda.Stream(priority=ACTING) if gpu else None  # where acting need not wait for an update
        self._unplayed = 0.0  # of the steps that are to be played during updates
        self._acting = self.learner.device if settings.acts_centrally(gpu=gpu, serial=True) else None
        self._processes = min(settings.actor.processes or (cores() if gpu else 1), settings.actor.envs)
        if gpu or self._processes > 1:
            where = f"{self._processes} processes" if self._processes > 1 else "this process"
            launch.tell(f"Acting on {self._acting or 'cpu'}, with the environments in {where}.")
        self.actors: list[Actor] = []
        self._evaluator: Evaluator | None = None
        with ExitStack() as undo:
            undo.callback(self.close)
            self.scale(settings.actors)
            if settings.evaluator.share:
                self._evaluator = self._persist("the evaluator", self._new_evaluator)
            undo.pop_all()
        self._exam: tuple[Trial, Exam] | None = None
        self._turn = 0
        self._busy: Counter[str] = Counter()  # nanoseconds

    def rewind(self, checkpoint: Checkpoint | None) -> None:
        launch = self._launch
        self.replay = Replay(launch.settings, launch.take_seed()) if launch.settings.has_replay else None
        if checkpoint and self.replay:
            for segment in checkpoint.segments():
                self.replay.load(segment)
            self.replay.restore(checkpoint.replay(), checkpoint.progress.earned_updates)
        self.learner = Learner(launch.settings, launch.probe.spec, launch.take_seed())
        self.learner.begin(checkpoint and checkpoint.learner(), launch.probe.observations)
        self._ahead: tuple[Sample, Batch] | None = None
        # Only the latest weights that were due, so that a repeat on the clock changes nothing in the run.
        self._weights = self.learner.broadcast()
        self._publisher = Publisher(self._channel, lambda: self._weights)
        self._publisher.publish(new=True)

    def scale(self, actors: int) -> None:
        while len(self.actors) > (actors or 1):
            self.actors.pop().close()
        while len(self.actors) < (actors or 1):
            self.actors.append(self._persist(f"actor-{len(self.actors)}", self._new_actor))

    def advance(
        self, steps_left: int, bonus_statistics: dict[str, float], advice: Advice | None = None
    ) -> list[Report]:
        """One update if one is due, and otherwise one actor's next sequences."""
        if not self._publisher.publish(new=False):
            return []
        self._statistics = bonus_statistics
        for actor in self.actors:
            actor.heed(advice)
        began = time.perf_counter_ns()
        learned = self._learn(steps_left)
        reports = learned or self._collect(steps_left)
        self._busy["learner" if learned else "actors"] += time.perf_counter_ns() - began
        return reports

    def _learn(self, steps_left: int) -> list[Report]:
        """Nothing, if no update is due."""
        began, played = time.monotonic(), []
        if not (self.replay and (due := self._ahead or self._draw())):
            return []
        self.replay.update(due[0].ids, self.learner.update(due[1], lambda: played.extend(self._meanwhile(steps_left))))
        return [*self._updated(time.monotonic() - began), *played]

    def _draw(self) -> tuple[Sample, Batch] | None:
        sample = self.replay and self.replay.sample()
        return sample and (sample, self.learner.open(sample))

    def _meanwhile(self, steps_left: int) -> list[Report]:
        """While a GPU trains, an actor plays the steps that earn an update, and the next batch goes up.

        That is drawn without this one's new priorities.
        """
        if self._aside is None:
            return []
        settings, began, reports = self._launch.settings, time.perf_counter_ns(), []
        self._unplayed += settings.batch_steps / settings.replay_ratio
        with torch.cuda.stream(self._aside):
            while (steps := min(math.ceil(self._unplayed), steps_left)) > 0:
                reports += (new := self._collect(steps))
                steps = sum(report.steps for report in new if isinstance(report, PlayReport))
                self._unplayed, steps_left = self._unplayed - steps, steps_left - steps
        played = time.perf_counter_ns() - began
        self._busy.update(actors=played, learner=-played)
        self._ahead = self._draw()
        return reports

    def _updated(self, seconds: float = 0.0) -> list[Report]:
        if self.learner.should_publish:
            self._weights = self.learner.broadcast()
            self._publisher.publish(new=True)
        return [replace(self.learner.report(), busy_seconds=seconds)]

    def _collect(self, steps_left: int) -> list[Report]:
        index = self._turn % len(self.actors)
        actor, made = self.actors[index], None
        try:
            while made is None and actor.unreported_steps < steps_left:
                made = actor.step()
        except EnvFailure as failure:
            self._turn += 1
            self.actors[index] = self._persist(f"actor-{index}", self._new_actor, failure)
            return [actor.player.add_news(PlayReport())]
        self._worked[f"actor-{index}"][1] = time.monotonic()
        self._turn += made is not None
        learning = self._deliver(actor, made) if made else []
        return [*learning, actor.report()]

    def weights(self) -> Future[Weights]:
        answer: Future[Weights] = Future()
        answer.set_result(self.learner.scored_weights())
        return answer

    def evaluate(self, trial: Trial, steps: int) -> list[Report]:
        assert self._evaluator is not None
        try:
            if self._exam is None or self._exam[0] is not trial:
                self._exam = trial, Exam(self._evaluator, *trial)
            report = self._exam[1].play(min(steps, EXAM_STEPS))
            self._worked["the evaluator"][1] = time.monotonic()
        except EnvFailure as failure:
            report, self._exam = self._evaluator.player.add_news(PlayReport()), None
            self._evaluator = self._persist("the evaluator", self._new_evaluator, failure)
        return [report]

    def _deliver(self, actor: Actor, made: Parcel | Gradients) -> list[Report]:
        if isinstance(made, Gradients):
            actor.weights.take(self.learner.apply(made))
            return self._updated()
        assert self.replay is not None
        self.replay.insert(made)
        return []

    def _persist(self, name: str, build: Callable[[], Player], failure: EnvFailure | None = None) -> Player:
        """Build a player, as often as its environment's failures are allowed."""
        while True:
            if failure:
                built, played = self._worked.pop(name, (0, 0))
                self._failures.spend(name, str(failure), had_recovered=played - built > CALM_AFTER_ERROR)
                self._launch.restarted(f"Restarting {name}. {failure}")
            try:
                player = build()
            except EnvFailure as again:
                failure = again
            else:
                self._worked[name] = [time.monotonic()] * 2
                return player

    def _new_actor(self) -> Actor:
        settings = self._launch.settings
        seeds = self._launch.take_seeds(settings.actor.envs)
        return Actor(settings, seeds, self._fetch, self._statistics, device=self._acting, processes=self._processes)

    def _new_evaluator(self) -> Evaluator:
        return Evaluator(self._launch.settings, self._launch.evaluator_seeds(), self._fetch, device=self._acting)

    def _fetch(self, held_version: int) -> Weights | None:
        """A new player cannot wait for the channel, as it would hold up the learner that fills it."""
        return self._weights if held_version < 0 else patient_fetch(self._channel)(held_version)

    def cores(self) -> int:
        return min(self._processes, cores())

    def room(self) -> int:
        return self._launch.room.actors

    def export(self, status: dict[str, Any], metrics: dict[str, float]) -> None:
        """Nothing monitors a serial run."""

    def drain(self) -> list[Report]:
        return []

    def replay_stats(self) -> ReplayStats:
        return self.replay.stats() if self.replay else ReplayStats()

    def bottleneck(self) -> str:
        return "learner" if self._busy["learner"] > self._busy["actors"] else "actors"

    def inference_batch(self) -> float | None:
        return self._acting and self._launch.settings.actor.envs

    def processes(self) -> list[Process]:
        roles = ["actor"] * len(self.actors) + ["learner"]
        roles += ["replay"] * bool(self.replay) + ["evaluator"] * bool(self._evaluator)
        found = [(role, os.getpid()) for role in roles]
        for actor in self.actors:
            if isinstance(pool := actor.player.envs.envs, EnvPool):
                found += [("environments", pid) for pid in pool.pids]
        return [Process(role, pid, socket.gethostname(), role) for role, pid in found]

    def snapshot(self, saved_sequences: int) -> tuple[LearnerState, ReplayState, Segment]:
        return self.learner.state(), *(self.replay.snapshot(saved_sequences) if self.replay else no_replay())

    def reach(self, saved_sequences: int) -> Reached:
        learner, state, new = self.snapshot(saved_sequences)
        return Reached(learner, (state, new))

    def close(self) -> None:
        for player in filter(None, [*self.actors, self._evaluator]):
            player.close()
