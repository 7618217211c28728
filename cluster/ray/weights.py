"""The weight channel through Ray's object store."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import ray
from ray.exceptions import RayError

from ...agents.messages import Weights
from ..weights.channel import ChannelDown

if TYPE_CHECKING:
    pass

STORE_SECONDS = 10


class RayWeights:
    """The weight channel through a `WeightStore` on Ray. That holds only a reference, so a node pulls a blob once."""

    def __init__(self, store: Any) -> None:
        self._store = store
        self._sent: Any = None

    def publish(self, weights: Weights) -> None:
        earlier, self._sent = self._sent, None
        if earlier is not None:
            self._answer(earlier)
        self._sent = self._store.publish.remote(replace(weights, blob=ray.put(weights.blob)))

    def fetch(self, held_version: int) -> Weights | None:
        found = self._answer(self._store.fetch.remote(held_version))
        return found and replace(found, blob=self._answer(found.blob))

    @staticmethod
    def _answer(call: Any) -> Any:
        try:
            return ray.get(call, timeout=STORE_SECONDS)
        except RayError as error:
            raise ChannelDown(f"The Ray actor that holds the weights does not answer: {error}") from None
