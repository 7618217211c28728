"""Simulated actors and a simulated learner, which make the same calls on Ray as real ones."""

import asyncio
import itertools
import time
from collections import deque
from functools import cache, partial

import numpy as np
import ray

from ngu.agents.messages import Episode, LearnerReport, LearnerState, PlayReport, Weights
from ngu.cluster.limits import cores
from ngu.cluster.ray.hosted import start
from ngu.cluster.ray.workers.base import SLICE_SECONDS, Worker
from ngu.cluster.ray.workers.learner import PUBLISH_SHARE, LearnerWorker
from ngu.cluster.ray.workers.players import INSERTS_IN_FLIGHT, ActorWorker
from ngu.cluster.ray.workers.replay import exchange
from ngu.cluster.roles import Process
from ngu.cluster.weights.channel import Publisher
from ngu.replay import shard
from ngu.replay.sequence import Parcel

EPISODE_STEPS = 1000


class Simulated:
    """An actor that makes `pace` steps a second."""

    def __init__(self, seed, sequences, pace, settings, replay, channel):
        self._random, self._sequences, self._pace = np.random.default_rng(seed), sequences, pace
        self._replay, self._channel, self._envs = replay, channel, settings.actor.envs
        periods = self._envs * settings.replay.period, self._envs * settings.actor.refresh_steps, EPISODE_STEPS
        self._periods, self._phases = periods, self._random.random(3) * periods  # so that the fleet is not in step
        self._inserts, self._turn, self._version = deque(), asyncio.Lock(), 0

    async def work(self, max_steps, advice, seconds):
        async with self._turn:
            steps = min(round(seconds * self._pace), max_steps)
            await asyncio.sleep(steps / self._pace)
            counts, self._phases = np.divmod(self._phases + steps, self._periods)
            parcels, refreshes, episodes = counts.astype(int).tolist()
            for _ in range(parcels):
                await self._send()
            for _ in range(refreshes):
                if weights := await asyncio.to_thread(self._channel.fetch, self._version):
                    self._version = weights.version
        ended = [Episode(0.0, EPISODE_STEPS, 0, "actor", {"rooms": 1.0})] * episodes
        moments = {name: np.full(3, float(steps)) for name in ("episodic_reward", "lifelong_multiplier", "intrinsic")}
        return PlayReport(steps, ended, moments, {"mean_distance": 1.0}, self._version)

    async def _send(self):
        if len(self._inserts) == INSERTS_IN_FLIGHT:
            await self._inserts.popleft()
        chosen = self._random.choice(len(self._sequences), self._envs, replace=False)
        parcel = Parcel([self._sequences[i] for i in chosen], self._random.exponential(size=self._envs))
        self._inserts.append(self._replay.insert.remote(parcel))


class Crowd(Worker):
    """One process for many actors."""

    role = "crowd"

    def __init__(self, *arguments):
        super().__init__()
        self._actor = cache(lambda index: Simulated(index, *arguments))

    async def work(self, index, *arguments):
        return await self._actor(index).work(*arguments)


class Method:
    def __init__(self, method, index):
        self._method, self._index = method, index

    def options(self, **options):
        return Method(self._method.options(**options), self._index)

    def remote(self, *arguments):
        return self._method.remote(self._index, *arguments)


class Known:
    """A method whose answer is there already."""

    def __init__(self, reference):
        self.remote = lambda: reference


class Handle:
    """Of one actor in a crowd."""

    def __init__(self, crowd, endpoint, index):
        self.work, self.endpoint = Method(crowd.work, index), Known(endpoint)
        self.process = Known(ray.put(Process("actor", 0, "crowd", local=False)))


class InstantLearner(Worker):
    """It samples, gives priorities back and publishes, but an update takes no time."""

    role = "learner"

    def __init__(self, weights, settings, probe, seed, state, threads, replay, channel):
        super().__init__()
        self._period, self._replay, self._random = settings.learner.publish_period, replay, np.random.default_rng(seed)
        self._publisher = Publisher(channel, lambda: Weights(self._updates, weights), PUBLISH_SHARE)
        self._updates, self._samples = 0, []

    def work(self):
        before, deadline = self._updates, time.monotonic() + SLICE_SECONDS
        while time.monotonic() < deadline:
            feedback = [(sample.ids, self._random.exponential(size=len(sample.ids))) for sample in self._samples]
            self._samples = exchange(self._replay, feedback)
            for _ in self._samples:
                self._updates += 1
                self._publisher.publish(new=self._updates % self._period == 0)
        return LearnerReport(self._updates, self._updates - before, {}, {})

    def state(self):
        return LearnerState(Weights(self._updates, b""), b"")


def slowed(worker, factor):
    """A shard that gathers as many parcels at a time as it would from actors `factor` times as fast."""

    class Slowed(worker):
        def __init__(self, *arguments):
            shard.GATHER_SECONDS *= factor
            super().__init__(*arguments)

    return Slowed


class Stage:
    """Its `start` takes the place of the driver's."""

    def __init__(self, sequences, weights, pace, slowness):
        self._sequences, self._weights, self._pace, self._slowness = sequences, weights, pace, slowness
        self._indices = itertools.count()
        self._crowds, self._started = [], []

    def start(self, worker, name, node, *arguments, **options):
        if worker is ActorWorker:
            return self._actor(next(self._indices), *arguments)
        if worker is LearnerWorker:
            worker, arguments = InstantLearner, (self._weights, *arguments)
        if issubclass(worker, shard.Shard):
            worker = slowed(worker, self._slowness)
        self._started.append(start(worker, name, node, *arguments, **options))
        return self._started[-1]

    def _actor(self, index, settings, seeds, statistics, replay, channel, *_):
        if index < cores():
            new = partial(self.start, Crowd, "crowd", None, max_concurrency=100_000)
            crowd = new(self._sequences, self._pace, settings, replay, channel)
            self._crowds.append((crowd, crowd.endpoint.remote()))
        return Handle(*self._crowds[index % len(self._crowds)], index)

    def close(self):
        for handle in self._started:
            ray.kill(handle)
