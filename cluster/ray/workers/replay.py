"""Replay as one Ray actor, or as one for each shard."""

import asyncio
import secrets
from typing import Any

import ray
from ray.exceptions import ActorUnavailableError, RayError, RayTaskError

from ....config.settings import Settings
from ....replay.sequence import Parcel
from ....replay.server import SNAPSHOT_PART_BYTES as SNAPSHOT_PART_BYTES
from ....replay.server import STEPS_PER_FETCH as STEPS_PER_FETCH
from ....replay.server import Feedback, ReplayServer
from ....replay.service import Replay, Sample
from ....replay.shard import Shard
from ....replay.table import TableServer, redeem_samples
from .base import Worker


class ReplayWorker(Worker, ReplayServer):
    role = "replay"

    def __init__(self, settings: Settings, seed: int) -> None:
        Worker.__init__(self)
        ReplayServer.__init__(self, settings, Replay(settings, seed))


class FirstShardWorker(Worker, Shard, TableServer):
    """It keeps the table too."""

    role = "replay"

    def __init__(self, settings: Settings, seed: int) -> None:
        Worker.__init__(self)
        TableServer.__init__(self, settings, seed)
        Shard.__init__(self, 0, self.enter, self.admit)


class ShardWorker(Worker, Shard):
    role = "replay"

    def __init__(self, number: int, first: Any) -> None:
        Worker.__init__(self)
        self._first = first  # a handle's methods do not keep it alive
        Shard.__init__(self, number, first.enter.remote, first.admit.remote)

    async def insert(self, parcel: Parcel) -> bool:
        try:
            return await super().insert(parcel)
        except RayTaskError:
            raise
        except ActorUnavailableError:  # for now. If that lasts, the driver replaces the table
            return True
        except RayError:  # the table is gone, which is no fault of the actor's. The driver will end this shard too
            return await asyncio.Future()


class Shards:
    """Stands in for the handle of a `ReplayWorker`."""

    def __init__(self, handles: list[Any]) -> None:
        self.handles = handles

    @property
    def insert(self) -> Any:
        """Any shard's, so that they fill evenly. The global generator belongs to the user's environment."""
        return secrets.choice(self.handles).insert

    def fetch(self, wanted: dict[int, list[bytes]]) -> dict[int, list[bytes]]:
        calls = [self.handles[shard].fetch.remote(tickets) for shard, tickets in wanted.items()]
        return dict(zip(wanted, ray.get(calls), strict=True))


def exchange(replay: Any, feedback: Feedback) -> list[Sample]:
    """`ReplayServer.exchange`, through a `ReplayWorker`'s handle or through `Shards`."""
    if isinstance(replay, Shards):
        return redeem_samples(exchange(replay.handles[0], feedback), replay.fetch)
    return ray.get(replay.exchange.remote(feedback))  # pyright: ignore[reportReturnType]
