"""Replay as the driver sees it: one process, or one for each shard. A snapshot is the same either way."""

from typing import Any

import ray

from ...config.settings import MAX_ACTORS
from ...replay.service import ReplayState, ReplayStats, Segment
from ...replay.shard import share_out
from ...replay.table import redeem
from ...tracking.checkpoints import Checkpoint
from ..roles import Launch
from ..supervision.silence import Silence
from .hosted import LOOK_SECONDS, Hosted
from .workers.players import INSERTS_IN_FLIGHT
from .workers.replay import FirstShardWorker, ReplayWorker, Shards, ShardWorker

OPEN_CALLS = INSERTS_IN_FLIGHT * MAX_ACTORS + 256


class HostedReplay:
    def __init__(self, launch: Launch, node: str) -> None:
        self._launch = launch
        self.hosts: list[Hosted] = []
        self.handle = self._start(node)  # for the actors and the learner

    def _start(self, node: str) -> Any:
        return self._host(ReplayWorker, "replay", node, self._launch.settings, self._launch.take_seed())

    def _host(self, worker: type, name: str, node: str, *arguments: Any) -> Any:
        self.hosts.append(Hosted(worker, name, node, *arguments, max_concurrency=OPEN_CALLS))
        return self.hosts[-1].handle

    def stats(self) -> ReplayStats:
        return self._ask("stats")

    def snapshot(self, saved_sequences: int) -> tuple[ReplayState, Segment]:
        state, first = self._ask("begin_snapshot", saved_sequences)
        blobs: list[bytes] = []
        while part := self._next_sequences():
            blobs += part
        return state, Segment(first, blobs)

    def _next_sequences(self) -> list[bytes]:
        return self._ask("next_sequences")

    def restore(self, saved: Checkpoint) -> None:
        for segment in saved.segments():
            self._load(segment)
        self._ask("restore", saved.replay(), saved.progress.earned_updates)

    def _load(self, segment: Segment) -> None:
        self._ask("load", segment)

    def _ask(self, method: str, *arguments: Any) -> Any:
        return self._answers({0: getattr(self.hosts[0].handle, method).remote(*arguments)})[0]

    def _answers(self, calls: dict[int, Any]) -> dict[int, Any]:
        """By shard. One may be waiting for another, so all of them must live."""
        silence, hosts = Silence(), {call: self.hosts[shard] for shard, call in calls.items()}
        seconds, hurried = self._launch.settings.learner.timeout_seconds, self._launch.stopping
        while hosts and (
            late := ray.wait([*hosts], num_returns=len(hosts), timeout=LOOK_SECONDS, fetch_local=False)[1]
        ):
            for host in self.hosts:
                host.require_life(hurried=hurried())
            hosts[late[0]].require_answer(silence, seconds, hurried=hurried())
        return {shard: hosts[call].answer(call) for shard, call in calls.items()}


class HostedShards(HostedReplay):
    def _start(self, node: str) -> Shards:
        settings = self._launch.settings
        first = self._host(FirstShardWorker, "replay-0", node, settings, self._launch.take_seed())
        others = [self._host(ShardWorker, f"replay-{i}", node, i, first) for i in range(1, settings.replay.shards)]
        return Shards([first, *others])

    def stats(self) -> ReplayStats:
        self._flush()
        return super().stats()

    def snapshot(self, saved_sequences: int) -> tuple[ReplayState, Segment]:
        self._flush()
        return super().snapshot(saved_sequences)

    def _flush(self) -> None:
        """It also finds a shard that is lost."""
        self._answers({shard: host.handle.flush.remote() for shard, host in enumerate(self.hosts)})

    def _next_sequences(self) -> list[bytes]:
        return redeem(super()._next_sequences(), self._fetch)

    def _fetch(self, wanted: dict[int, list[bytes]]) -> dict[int, list[bytes]]:
        return self._answers({shard: self.hosts[shard].handle.fetch.remote(each) for shard, each in wanted.items()})

    def _load(self, segment: Segment) -> None:
        shares = enumerate(share_out(segment, len(self.hosts)))
        tickets = self._answers({shard: self.hosts[shard].handle.shelve.remote(share) for shard, share in shares})
        super()._load(Segment(segment.start, [ticket for each in tickets.values() for ticket in each]))


def host_replay(launch: Launch, node: str) -> HostedReplay:
    return (HostedShards if launch.settings.replay.shards > 1 else HostedReplay)(launch, node)
