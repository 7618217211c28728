"""Weights go from the learner to the actors by version."""

import time
from collections.abc import Callable
from typing import Protocol

from ..config.errors import RunFailure
from ..config.messages import Weights

REPEAT_SECONDS = 5.0
RETRY_SECONDS = 0.5
OUTAGE_SECONDS = 600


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


class Publisher:
    """The learner's end of a channel, which may go down and may come back empty."""

    def __init__(self, channel: WeightChannel, weights: Callable[[], Weights]) -> None:
        self._channel, self._weights = channel, weights
        self._published = time.monotonic()
        self._due = True

    def publish(self, *, new: bool) -> bool:
        """Publish if there are `new` weights or none have gone out for a while. False means: do not train on yet."""
        self._due |= new or time.monotonic() > self._published + REPEAT_SECONDS
        if self._due:
            try:
                self._channel.publish(self._weights())
            except ChannelDown:
                if time.monotonic() > self._published + OUTAGE_SECONDS:
                    raise
                time.sleep(RETRY_SECONDS)
            else:
                self._published, self._due = time.monotonic(), False
        return not self._due


def patient_fetch(channel: WeightChannel) -> Callable[[int], Weights | None]:
    """A player's end of a channel. While that is down, the player keeps the weights that it has."""

    def fetch(held_version: int) -> Weights | None:
        try:
            return channel.fetch(held_version)
        except ChannelDown:
            return None

    return fetch
