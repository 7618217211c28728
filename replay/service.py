"""The central prioritised replay. It never opens a sequence."""

from dataclasses import dataclass, field

import numpy as np

from ..config.errors import NotFinite
from ..config.settings import Settings
from .frontier import Frontier
from .limiter import RateLimiter
from .routes import Archive, Route
from .sequence import Parcel
from .sumtree import SumTree

MIN_PRIORITY = 1e-6
SLACK_BATCHES = 8
SLACK_PARCELS = 4
ROUTE_WEIGHT = 0.5  # of the mean importance weight: a route's steps are luckier than most, so their errors count less


@dataclass(frozen=True)
class Sample:
    """One batch of B sequences."""

    ids: np.ndarray  # [B], -1 for a route's
    weights: np.ndarray  # [B] importance weights, the largest 1
    blobs: list[bytes]
    fresh: list[bytes] = field(default_factory=list)  # where the learner must see every sequence once: the next ones
    marks: list[np.ndarray] = field(default_factory=list)  # [replay.length] for each of the last blobs, from routes


@dataclass(frozen=True)
class Segment:
    """The sequences with consecutive ids from `start`."""

    start: int
    blobs: list[bytes]

    @property
    def end(self) -> int:
        return self.start + len(self.blobs)


@dataclass(frozen=True)
class ReplayState:
    """All of replay but the sequences themselves, which have the ids from `start` up to `end`."""

    start: int
    priorities: np.ndarray  # [end - start], after the priority exponent
    random: dict
    routes: list[Route] = field(default_factory=list)

    @property
    def end(self) -> int:
        return self.start + len(self.priorities)


@dataclass(frozen=True)
class ReplayStats:
    steps: int = 0
    bytes: int = 0
    earning_steps: int = 0  # collected since the warm-up ended
    updates_due: int = 0  # in all, at the target ratio
    lag: float = 0.0  # how far the learner is behind; at 1 the actors wait


class Replay:
    """A ring of compressed sequences. Ids count up for ever, so an evicted id is never mistaken for a new one."""

    def __init__(self, settings: Settings, seed: int) -> None:
        self._settings, self._batch_size = settings.replay, settings.learner.batch_size
        self._batch_steps, self._passes_on = settings.batch_steps, settings.algorithm.sees_every_sequence
        self._capacity = -(-self._settings.capacity // self._settings.period)
        self._blobs = [b""] * self._capacity
        self._tree = SumTree(self._capacity)
        self._random = np.random.default_rng(seed)
        self._archive, self._shown = Archive(settings.imitation.routes), settings.imitated_sequences
        self._frontier = Frontier(settings.imitation.routes, settings.imitation.turn)
        self._end = self._bytes = 0
        ratio, parcel_steps = self._settings.ratio, settings.actor.envs * self._settings.period
        slack = SLACK_BATCHES * self._batch_steps + SLACK_PARCELS * parcel_steps * ratio
        self.limiter = RateLimiter(ratio, self._settings.warmup, slack)

    @property
    def _start(self) -> int:
        return max(0, self._end - self._capacity)

    @property
    def ids(self) -> range:
        """Of the sequences that it holds."""
        return range(self._start, self._end)

    @staticmethod
    def size_of(blob: bytes) -> int:
        return len(blob)

    def insert(self, parcel: Parcel) -> None:
        """Always accepts. The caller asks `limiter` before it collects more."""
        weights = self._weigh(parcel.priorities)
        self.load(Segment(self._end, parcel.blobs))
        ids = np.arange(self._end - len(weights), self._end)
        self._set(ids, weights)
        self._keep(parcel.routes)
        self.limiter.collected = self._end * self._settings.period
        self.limiter.expected = max(self.limiter.expected - len(weights) * self._settings.period, 0)

    def sample(self) -> Sample | None:
        """A batch: one sequence from each equal slice of the priority, then the routes'. None while it is not due."""
        if not self.limiter.can_sample:
            return None
        fresh = self._fresh() if self._passes_on else range(0)
        self.limiter.trained += self._batch_steps
        shown = (self._frontier.take() or self._archive).draw(self._shown, self._random)
        count = self._batch_size - len(shown)
        slots = self._tree.find((np.arange(count) + self._random.random(count)) / count)
        priorities = self._tree.get(slots)
        weights = (priorities.min() / priorities) ** self._settings.importance_exponent
        return Sample(
            ids=np.append(self._start + (slots - self._start) % self._capacity, np.full(len(shown), -1)),
            weights=np.append(weights, np.full(len(shown), ROUTE_WEIGHT * weights.mean())).astype(np.float32),
            blobs=[self._blobs[slot] for slot in slots.tolist()] + [blob for blob, _ in shown],
            fresh=[self._blobs[i % self._capacity] for i in fresh],
            marks=[marks for _, marks in shown],
        )

    def update(self, ids: np.ndarray, priorities: np.ndarray) -> None:
        """Set new priorities, passing over sequences that have been evicted."""
        self._set(ids, self._weigh(priorities))

    def stats(self) -> ReplayStats:
        limiter = self.limiter
        due = int(limiter.earned // self._batch_steps) + 1 if limiter.collected else 0
        steps = (self._end - self._start) * self._settings.period
        earning = limiter.collected - limiter.warmup
        return ReplayStats(steps, self._bytes, max(earning, 0), max(due, 0), max(limiter.owed, 0) / limiter.slack)

    def snapshot(self, saved_end: int) -> tuple[ReplayState, Segment]:
        """The state, and the sequences that are new since a snapshot that ended at `saved_end`."""
        priorities = self._tree.get(np.arange(self._start, self._end) % self._capacity)
        state = ReplayState(self._start, priorities, dict(self._random.bit_generator.state), self._archive.routes)
        start = max(saved_end, self._start)
        return state, Segment(start, [self._blobs[i % self._capacity] for i in range(start, self._end)])

    def load(self, segment: Segment) -> None:
        """Store sequences without priorities. To restore, load every segment in order and then call `restore`."""
        for i, blob in enumerate(segment.blobs, segment.start):
            self._bytes += self.size_of(blob) - self.size_of(self._blobs[i % self._capacity])
            self._blobs[i % self._capacity] = blob
        self._end = segment.end

    def restore(self, state: ReplayState, updates: int) -> None:
        """Continue from a snapshot, beside a learner that has made `updates` updates."""
        self._set(np.arange(state.start, state.end), state.priorities)
        self._random.bit_generator.state = state.random
        self._keep(state.routes)
        self.limiter.collected = state.end * self._settings.period
        self.limiter.trained = updates * self._batch_steps

    def _keep(self, routes: list[Route]) -> None:
        self._archive.add(route for route in routes if route.goal is None)
        self._frontier.add(routes)

    def _fresh(self) -> range:
        """The ids whose steps have earned the next batch. They follow from the counters, and so survive a resume."""
        s, trained = self._settings, self.limiter.trained
        start, end = (int(s.warmup + steps / s.ratio) // s.period for steps in (trained - self._batch_steps, trained))
        return range(max(start if trained else 0, self._start), min(end, self._end))

    def _weigh(self, priorities: np.ndarray) -> np.ndarray:
        require_finite(priorities)
        return np.maximum(priorities, MIN_PRIORITY, dtype=np.float64) ** self._settings.priority_exponent

    def _set(self, ids: np.ndarray, weights: np.ndarray) -> None:
        held = (ids >= self._start) & (ids < self._end)
        self._tree.set(ids[held] % self._capacity, weights[held])


def require_finite(priorities: np.ndarray) -> None:
    if not np.isfinite(priorities).all():
        raise NotFinite("A priority is NaN or infinite, so replay refused it. Check the scale of the rewards.")


def no_replay() -> tuple[ReplayState, Segment]:
    """What a checkpoint holds in place of a snapshot where there is no replay."""
    return ReplayState(0, np.zeros(0), {}), Segment(0, [])
