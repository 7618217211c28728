"""The one table of a sharded replay.

It is an ordinary `Replay` that holds a ticket in place of each sequence. So eviction, sampling, importance weights,
the rate limiter and snapshots are the same whatever the number of shards, and however the priority lies among them.
"""

import struct
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from ..config.settings import Settings
from .sequence import Parcel
from .server import Feedback, ReplayServer
from .service import Replay, ReplayState, Sample

TICKET = struct.Struct("<BQQ")  # the shard, its count of sequences so far, and the sequence's bytes

# Given tickets by shard, returns their sequences by shard.
Fetch = Callable[[dict[int, list[bytes]]], dict[int, list[bytes]]]


class Receipt(NamedTuple):
    end: int  # the id after the last of the sequences that were entered
    oldest: int  # nobody will ask for a sequence with a lower id
    lagging: bool


class Table(Replay):
    @staticmethod
    def size_of(blob: bytes) -> int:
        return TICKET.unpack(blob)[2] if blob else 0


class TableServer(ReplayServer):
    """A sequence that is evicted while the learner or a save holds its ticket stays on its shard until they return."""

    def __init__(self, settings: Settings, seed: int) -> None:
        ReplayServer.__init__(self, settings, Table(settings, seed))
        self._lent: dict[str, int] = {}  # by reader: the lowest id that it may yet fetch

    async def enter(self, tickets: Parcel) -> Receipt:
        self._replay.insert(tickets)
        held = self._replay.ids
        receipt = Receipt(held.stop, min([held.start, *self._lent.values()]), self._replay.limiter.lagging)
        await self._until(lambda: True)
        return receipt

    async def exchange(self, feedback: Feedback) -> list[Sample]:
        self._lent["learner"] = self._replay.ids.start
        return await super().exchange(feedback)

    def begin_snapshot(self, saved_end: int) -> tuple[ReplayState, int]:
        state, self._lent["save"] = super().begin_snapshot(saved_end)
        return state, self._lent["save"]

    def next_sequences(self) -> list[bytes]:
        if not (tickets := super().next_sequences()):
            self._lent.pop("save", None)
        return tickets


def redeem(tickets: list[bytes], fetch: Fetch) -> list[bytes]:
    """Their sequences, in order."""
    wanted = defaultdict(list)
    for ticket in tickets:
        wanted[ticket[0]].append(ticket)
    found = {shard: iter(blobs) for shard, blobs in fetch(wanted).items()}
    return [next(found[ticket[0]]) for ticket in tickets]


def redeem_samples(samples: list[Sample], fetch: Fetch) -> list[Sample]:
    """The table keeps routes whole, so their sequences have no tickets."""
    cuts = [len(s.blobs) - len(s.marks) for s in samples]
    tickets = [ticket for s, cut in zip(samples, cuts, strict=True) for ticket in (*s.blobs[:cut], *s.fresh)]
    blobs = iter(redeem(tickets, fetch))
    return [
        replace(s, blobs=[*islice(blobs, cut), *s.blobs[cut:]], fresh=[*islice(blobs, len(s.fresh))])
        for s, cut in zip(samples, cuts, strict=True)
    ]
