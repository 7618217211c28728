"""Weights go from the learner to the actors by version."""

from typing import Protocol

from ..config.messages import Weights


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
