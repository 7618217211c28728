"""Replay as a Ray actor. Its calls wait side by side for the rate limiter."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from ....config.settings import Settings
from ....replay.sequence import Parcel
from ....replay.service import Replay, ReplayState, ReplayStats, Sample, Segment
from .base import SLICE_SECONDS, Worker

if TYPE_CHECKING:
    pass

SNAPSHOT_PART_BYTES = 16_000_000
STEPS_PER_FETCH = 1024  # small batches travel together, since a call costs about a millisecond


class ReplayWorker(Worker):
    role = "replay"

    def __init__(self, settings: Settings, seed: int) -> None:
        super().__init__()
        self._replay, self._period = Replay(settings, seed), settings.replay.period
        self._per_fetch = max(STEPS_PER_FETCH // settings.batch_steps, 1)
        self._changed, self._in_turn = asyncio.Condition(), asyncio.Lock()
        self._unsaved: deque[bytes] = deque()

    async def insert(self, parcel: Parcel) -> bool:
        """Store the sequences, and return when the limiter lets actors go on. Says if the learner lags."""
        self._replay.insert(parcel)
        limiter, steps = self._replay.limiter, len(parcel.blobs) * self._period
        held_back = limiter.lagging
        async with self._in_turn:
            await self._until(lambda: limiter.admit(steps))
        return held_back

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

    def begin_snapshot(self, saved_end: int) -> tuple[ReplayState, int]:
        """The state, and the first id of the new sequences, which `next_sequences` then hands out."""
        state, new = self.snapshot(saved_end)
        self._unsaved = deque(new.blobs)
        return state, new.start

    def next_sequences(self) -> list[bytes]:
        """Few enough that other calls hardly wait, and that the object store holds them. Empty at the end."""
        blobs, size = [], 0
        while self._unsaved and size < SNAPSHOT_PART_BYTES:
            blobs.append(self._unsaved.popleft())
            size += len(blobs[-1])
        return blobs

    def load(self, segment: Segment) -> None:
        self._replay.load(segment)

    def restore(self, state: ReplayState, updates: int) -> None:
        self._replay.restore(state, updates)
