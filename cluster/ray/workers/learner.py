"""The learner as a Ray actor."""

import time
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from ....agents.messages import Gradients, LearnerReport, LearnerState, Weights
from ....config.settings import Settings
from ....envs.make import Probe
from ...machine import learner_threads, use_threads
from ...weights.channel import Publisher, WeightChannel
from .base import SLICE_SECONDS, WAITING_SECONDS, Worker, loading
from .replay import exchange

if TYPE_CHECKING:
    from ....learner.learner import Learner
    from ....learner.prefetch import Prefetcher

IDLE_SECONDS = 0.05
PUBLISH_SHARE = 0.1  # of the learner's


class LearnerWorker(Worker):
    role = "learner"

    def __init__(
        self,
        settings: Settings,
        probe: Probe,
        seed: int,
        state: LearnerState | None,
        threads: int,
        replay: Any,
        channel: WeightChannel,
    ) -> None:
        """With 0 `threads`, this node's cores and GPU decide."""
        super().__init__()
        self._settings, self._probe, self._seed, self._state, self._threads = settings, probe, seed, state, threads
        self._replay = replay
        self._publisher = Publisher(channel, lambda: self._learner.broadcast(), PUBLISH_SHARE)

    @cached_property
    @loading()
    def _learner(self) -> "Learner":
        from ....learner.learner import Learner

        learner = Learner(self._settings, self._probe.spec, self._seed)
        use_threads(self._threads or learner_threads(self._settings, gpu=learner.chosen.is_gpu))
        learner.begin(self._state, self._probe.observations)
        self._state = None
        return learner

    @cached_property
    def _batches(self) -> "Prefetcher":
        from ....learner.prefetch import Prefetcher

        return Prefetcher(partial(exchange, self._replay), self._learner.open)

    def work(self) -> LearnerReport:
        learner, busy = self._learner, 0.0
        deadline = time.monotonic() + SLICE_SECONDS
        published = self._publisher.publish(new=False)
        while published and (left := deadline - time.monotonic()) > 0 and (taken := self._batches.take(left)):
            ids, batch = taken
            began = time.monotonic()
            self._batches.give_back(ids, learner.update(batch))
            published = self._publisher.publish(new=learner.should_publish)
            busy += time.monotonic() - began
        return replace(learner.report(), waiting=busy < WAITING_SECONDS, busy_seconds=busy)

    def scored_weights(self) -> Weights:
        return self._learner.scored_weights()

    def state(self) -> LearnerState:
        return self._learner.state()


class GradientWorker(LearnerWorker):
    """The learner where there is no replay. It applies gradients as they come, and no actor waits for another."""

    _applied = _judged = 0.0  # when it last applied a gradient, and last judged whether it is waiting
    _busy, _waiting = 0.0, True

    def insert(self, gradients: Gradients) -> Weights:
        learner, began = self._learner, time.monotonic()
        weights = learner.apply(gradients)
        self._applied = time.monotonic()
        self._busy += self._applied - began
        return weights

    def work(self) -> LearnerReport:
        """Only reports, and publishes for the evaluator and new actors. Gradients queue meanwhile, so it is quick."""
        report = self._learner.report()
        self._publisher.publish(new=report.new_updates > 0)
        if time.monotonic() > self._applied + SLICE_SECONDS:
            time.sleep(IDLE_SECONDS)
        if (span := time.monotonic() - self._judged) >= SLICE_SECONDS:
            self._waiting, self._busy, self._judged = self._busy < span / 2, 0.0, time.monotonic()
        return replace(report, waiting=self._waiting)
