"""One shard of replay: it serves some of the actors' calls, keeps their sequences, and lists them in the table."""

import asyncio
import itertools
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from .sequence import Parcel
from .service import Segment, require_finite
from .table import TICKET, Receipt

# Parcels are listed together, so that the table's load depends on the shards and not on the actors.
GATHER_SECONDS = 0.1
MAX_UNLISTED = 16


class Shard:
    def __init__(
        self, number: int, enter: Callable[[Parcel], Awaitable[Receipt]], admit: Callable[[int, int], Awaitable[int]]
    ) -> None:
        """`enter` and `admit` are the `TableServer`'s. At most one call of each is under way."""
        self._number, self._enter, self._admit = number, enter, admit
        self._blobs: dict[bytes, bytes] = {}  # by ticket
        self._count = itertools.count()
        self._unlisted: list[Parcel] = []  # of tickets
        self._listed: deque[tuple[int, list[bytes]]] = deque()  # tickets, with the id after their last
        self._listing, self._queue = asyncio.Lock(), asyncio.Lock()
        self._gathering: asyncio.Task[None] | None = None
        self._lagging, self._waiting, self._admitted = False, 0, 0

    async def insert(self, parcel: Parcel) -> bool:
        """As `ReplayServer.insert`. While the learner was last heard to keep up, the actor waits for no other call."""
        require_finite(parcel.priorities)
        self._unlisted.append(replace(parcel, blobs=self._store(parcel.blobs)))
        if self._lagging or len(self._unlisted) >= MAX_UNLISTED:
            await self.flush()
        elif self._gathering is None:
            self._gathering = asyncio.create_task(self._flush_soon())
        if not self._lagging:
            return False
        self._waiting += 1
        try:
            async with self._queue:
                self._admitted = (self._admitted or await self._admit(len(parcel.blobs), self._waiting)) - 1
        finally:
            self._waiting -= 1
        return True

    async def flush(self) -> None:
        """List all that has arrived, and let go of what the table has evicted."""
        async with self._listing:
            if parcels := list(self._unlisted):
                tickets = [ticket for parcel in parcels for ticket in parcel.blobs]
                priorities = np.concatenate([parcel.priorities for parcel in parcels])
                routes = [route for parcel in parcels for route in parcel.routes]
                end, oldest, self._lagging = await self._enter(Parcel(tickets, priorities, routes))
                del self._unlisted[: len(parcels)]
                self._listed.append((end, tickets))
                while self._listed and self._listed[0][0] <= oldest:
                    for ticket in self._listed.popleft()[1]:
                        del self._blobs[ticket]

    async def _flush_soon(self) -> None:
        await asyncio.sleep(GATHER_SECONDS)
        self._gathering = None
        with suppress(Exception):  # the parcels stay unlisted, so the driver's next flush meets the same error
            await self.flush()

    def fetch(self, tickets: list[bytes]) -> list[bytes]:
        return [self._blobs[ticket] for ticket in tickets]

    def shelve(self, segment: Segment) -> list[bytes]:
        """Keep saved sequences. Returns the tickets to load into the table."""
        tickets = self._store(segment.blobs)
        self._listed.append((segment.end, tickets))
        return tickets

    def _store(self, blobs: list[bytes]) -> list[bytes]:
        tickets = [TICKET.pack(self._number, next(self._count), len(blob)) for blob in blobs]
        self._blobs.update(zip(tickets, blobs, strict=True))
        return tickets


def share_out(segment: Segment, shards: int) -> list[Segment]:
    """One stretch of it for each shard."""
    cuts = [len(segment.blobs) * shard // shards for shard in range(shards + 1)]
    return [Segment(segment.start + begin, segment.blobs[begin:end]) for begin, end in itertools.pairwise(cuts)]
