"""The Ray actors that host the roles.

The driver calls `work` again and again, and each call returns a report within about `SLICE_SECONDS`. That
brings errors to the driver at once and leaves room for a checkpoint between calls. Roles are imported where
they are built, so that neither the driver nor replay loads torch.
"""

import asyncio
import contextlib
import os
import socket
import time
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
import ray

from ..config.messages import LearnerReport, LearnerState, PlayReport, Weights
from ..config.settings import Settings
from ..envs.make import Probe
from ..replay.sequence import Parcel
from ..replay.service import Replay, ReplayState, ReplayStats, Sample, Segment
from .local_ray import return_home
from .machine import use_threads
from .roles import Process
from .weights import WeightChannel

SLICE_SECONDS = 1.0
INSERTS_IN_FLIGHT = 2
STEPS_PER_FETCH = 1024  # small batches travel together, since a call costs about a millisecond
PLAYER_NICENESS = 5  # where cores are short the learner comes first: it cannot be split, and actors can


class RayWeights:
    """The weight channel through a `WeightStore` on Ray."""

    def __init__(self, store: Any) -> None:
        self._store = store
        self._sent: Any = None

    def publish(self, weights: Weights) -> None:
        if self._sent is not None:
            ray.get(self._sent)
        self._sent = self._store.publish.remote(weights)

    def fetch(self, held_version: int) -> Weights | None:
        return ray.get(self._store.fetch.remote(held_version))  # pyright: ignore[reportReturnType]


class Worker:
    role: str

    def __init__(self) -> None:
        return_home()

    def __repr__(self) -> str:
        return self.role

    def process(self) -> Process:
        return Process(self.role, os.getpid(), socket.gethostname())


class ReplayWorker(Worker):
    role = "replay"

    def __init__(self, settings: Settings, seed: int) -> None:
        super().__init__()
        self._replay = Replay(settings, seed)
        self._per_fetch = max(STEPS_PER_FETCH // settings.batch_steps, 1)
        self._changed = asyncio.Condition()

    async def insert(self, parcel: Parcel) -> None:
        """Store the sequences, and return when the limiter lets actors go on."""
        self._replay.insert(parcel)
        await self._until(lambda: self._replay.limiter.can_insert)

    async def exchange(self, feedback: list[tuple[np.ndarray, np.ndarray]]) -> list[Sample]:
        """Take new priorities and give some samples, or none if the limiter allows none for a while."""
        for ids, priorities in feedback:
            self._replay.update(ids, priorities)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._until(lambda: self._replay.limiter.can_sample), SLICE_SECONDS)
        samples = [sample for _ in range(self._per_fetch) if (sample := self._replay.sample())]
        await self._until(lambda: True)
        return samples

    async def _until(self, ready: Callable[[], bool]) -> None:
        """Tell the waiting calls that the limiter has moved, then wait for `ready`."""
        async with self._changed:
            self._changed.notify_all()
            await self._changed.wait_for(ready)

    def stats(self) -> ReplayStats:
        return self._replay.stats()

    def snapshot(self, saved_end: int) -> tuple[ReplayState, Segment]:
        return self._replay.snapshot(saved_end)

    def load(self, segment: Segment) -> None:
        self._replay.load(segment)

    def restore(self, state: ReplayState, updates: int) -> None:
        self._replay.restore(state, updates)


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
        super().__init__()
        from ..learner.learner import Learner
        from ..learner.prefetch import Prefetcher

        use_threads(threads)
        self._learner, self._channel = Learner(settings, probe.spec, seed), channel
        self._learner.begin(state, probe.observations)
        channel.publish(self._learner.weights())
        self._batches = Prefetcher(lambda feedback: ray.get(replay.exchange.remote(feedback)), self._learner.open)

    def work(self) -> LearnerReport:
        deadline = time.monotonic() + SLICE_SECONDS
        while (left := deadline - time.monotonic()) > 0 and (taken := self._batches.take(left)):
            ids, batch = taken
            self._batches.give_back(ids, self._learner.update(batch))
            if self._learner.should_publish:
                self._channel.publish(self._learner.weights())
        return self._learner.report()

    def state(self) -> LearnerState:
        return self._learner.state()


def _prepare_player() -> None:
    os.nice(PLAYER_NICENESS)
    use_threads(1)


class ActorWorker(Worker):
    role = "actor"

    def __init__(
        self, settings: Settings, seeds: np.ndarray, statistics: dict[str, float], replay: Any, channel: WeightChannel
    ) -> None:
        super().__init__()
        from ..actors.actor import Actor

        _prepare_player()
        self._actor, self._replay = Actor(settings, seeds, channel.fetch, statistics), replay
        self._inserts: deque[Any] = deque()

    def work(self, max_steps: int) -> PlayReport:
        deadline = time.monotonic() + SLICE_SECONDS
        while (left := deadline - time.monotonic()) > 0 and self._actor.unreported_steps < max_steps:
            if len(self._inserts) >= INSERTS_IN_FLIGHT:
                with contextlib.suppress(TimeoutError):
                    ray.get(self._inserts[0], timeout=left)
                    self._inserts.popleft()
            elif parcel := self._actor.step():
                self._inserts.append(self._replay.insert.remote(parcel))
        return self._actor.report()


class EvaluatorWorker(Worker):
    role = "evaluator"

    def __init__(self, settings: Settings, seeds: np.ndarray, channel: WeightChannel) -> None:
        super().__init__()
        from ..actors.evaluator import Evaluator

        _prepare_player()
        self._evaluator = Evaluator(settings, seeds, channel.fetch)

    def work(self, max_steps: int, statistics: dict[str, float]) -> PlayReport:
        report, deadline = PlayReport(), time.monotonic() + SLICE_SECONDS
        for _ in range(max_steps):
            report.episodes += self._evaluator.step(statistics)
            if time.monotonic() > deadline:
                break
        return report
