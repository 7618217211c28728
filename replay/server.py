"""A replay whose calls wait side by side for the rate limiter."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Callable

import numpy as np

from ..config.settings import Settings
from .sequence import Parcel
from .service import Replay, ReplayState, ReplayStats, Sample, Segment

SAMPLE_WAIT_SECONDS = 1.0
SNAPSHOT_PART_BYTES = 16_000_000
STEPS_PER_FETCH = 1024  # small batches travel together, since a call costs about a millisecond

Feedback = list[tuple[np.ndarray, np.ndarray]]  # ids [B] and their new priorities [B], for each batch


class ReplayServer:
    def __init__(self, settings: Settings, replay: Replay) -> None:
        self._replay, self._period = replay, settings.replay.period
        self._per_fetch = max(STEPS_PER_FETCH // settings.batch_steps, 1)
        self._changed, self._in_turn = asyncio.Condition(), asyncio.Lock()
        self._unsaved: deque[bytes] = deque()

    async def insert(self, parcel: Parcel) -> bool:
        """Store the sequences, and return when the limiter lets actors go on. Says if the learner lags."""
        self._replay.insert(parcel)
        held_back = self._replay.limiter.lagging
        await self.admit(len(parcel.blobs), 1)
        return held_back

    async def admit(self, sequences: int, actors: int) -> int:
        """How many of these waiting actors may each go and collect `sequences`, as soon as that is any."""
        limiter, steps, admitted = self._replay.limiter, sequences * self._period, 1
        async with self._in_turn:
            await self._until(lambda: limiter.admit(steps))
            while admitted < actors and limiter.admit(steps):
                admitted += 1
        return admitted

    async def exchange(self, feedback: Feedback) -> list[Sample]:
        """Take new priorities and give some samples, or none if the limiter allows none for a while."""
        for ids, priorities in feedback:
            self._replay.update(ids, priorities)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._until(lambda: self._replay.limiter.can_sample), SAMPLE_WAIT_SECONDS)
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
            size += self._replay.size_of(blobs[-1])
        return blobs

    def load(self, segment: Segment) -> None:
        self._replay.load(segment)

    def restore(self, state: ReplayState, updates: int) -> None:
        self._replay.restore(state, updates)
