"""The weight channel through Ray's object store."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import ray
from ray.exceptions import RayError

from ...agents.messages import Weights
from ..supervision.restarts import CALM_AFTER_DEATH, MAX_DEATHS, RestartLimit
from ..supervision.silence import Silence
from ..weights.channel import ChannelDown, WeightStore
from .hosted import start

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


class HostedStore:
    """The `WeightStore` as the driver sees it. Ray restarts it if it dies, and `tend` if it freezes."""

    def __init__(self, node: str, restarted: Callable[[str], None]) -> None:
        self.handle, self._restarted = start(WeightStore, "weights", node, max_restarts=-1), restarted
        self._restarts, self._silence = RestartLimit(MAX_DEATHS), Silence()
        self._call = self.handle.__ray_ready__.remote()
        self._up_since: float | None = None

    def tend(self) -> None:
        """Keep one call open. Nothing that the store does is slow, so only a frozen one leaves it unanswered."""
        if ray.wait([self._call], timeout=0)[0]:
            with suppress(RayError):  # it is restarting
                ray.get(self._call, timeout=STORE_SECONDS)
                self._silence.end()
                self._up_since = self._up_since or time.monotonic()
            self._call = self.handle.__ray_ready__.remote()
        if self._silence.means_frozen(started=self._up_since is not None):
            cause = f"The process that holds the weights has been frozen for {self._silence.seconds:.0f} s."
            worked = time.monotonic() - self._silence.seconds - self._up_since if self._up_since else 0
            self._restarts.spend("the weight store", cause, had_recovered=worked > CALM_AFTER_DEATH)
            ray.kill(self.handle, no_restart=False)  # the roles' handles stay good, and the learner refills it
            self._restarted(f"Restarting the weight store. {cause}")
            self._silence, self._up_since = Silence(), None
