"""Weights go from the learner to the actors by version."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

from ...agents.messages import Weights
from ...config.errors import RunFailure

REPEAT_SECONDS = 5.0
RETRY_SECONDS = 0.5
OUTAGE_SECONDS = 600
MAX_REST_SECONDS = 30


class ChannelDown(RunFailure):
    """The channel cannot be reached just now."""


class WeightChannel(Protocol):
    def publish(self, weights: Weights) -> None: ...

    def fetch(self, held_version: int) -> Weights | None:
        """The newest weights, unless they are the version held or there are none."""
        ...


class WeightStore:
    """A channel within one process. It also serves as the Ray actor."""

    def __init__(self) -> None:
        self._weights: Weights | None = None

    def publish(self, weights: Weights) -> None:
        self._weights = weights

    def fetch(self, held_version: int) -> Weights | None:
        return self._weights if self._weights and self._weights.version != held_version else None


class Pace:
    """Keeps a chore within a `share` of the time, by resting after each turn. A share of 1 never rests."""

    def __init__(self, share: float) -> None:
        self._rest_factor, self._rested = 1 / share - 1, 0.0

    @property
    def ready(self) -> bool:
        return time.monotonic() >= self._rested

    @contextmanager
    def turn(self) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        finally:
            now = time.monotonic()
            self._rested = now + min((now - began) * self._rest_factor, MAX_REST_SECONDS)


class Publisher:
    """The learner's end of a channel, which may go down and may come back empty."""

    def __init__(self, channel: WeightChannel, weights: Callable[[], Weights], share: float = 1.0) -> None:
        self._channel, self._weights, self._pace = channel, weights, Pace(share)
        self._published = time.monotonic()
        self._due, self._down = True, False

    def publish(self, *, new: bool) -> bool:
        """Publish if there are `new` weights or none have gone out for a while. False means: do not train on yet."""
        self._due |= new or time.monotonic() > self._published + REPEAT_SECONDS
        if self._down or (self._due and self._pace.ready):
            try:
                with self._pace.turn():
                    self._channel.publish(self._weights())
            except ChannelDown:
                if time.monotonic() > self._published + OUTAGE_SECONDS:
                    raise
                self._down = True
                time.sleep(RETRY_SECONDS)
            else:
                self._published, self._due, self._down = time.monotonic(), False, False
        return not self._down


def patient_fetch(channel: WeightChannel, share: float = 1.0) -> Callable[[int], Weights | None]:
    """A player's end of a channel. While that is down, or slow, the player keeps the weights that it has."""
    pace = Pace(share)

    def fetch(held_version: int) -> Weights | None:
        if held_version < 0:  # it has none yet
            with suppress(ChannelDown):
                return channel.fetch(held_version)
        elif pace.ready:
            with suppress(ChannelDown), pace.turn():
                return channel.fetch(held_version)
        return None

    return fetch
