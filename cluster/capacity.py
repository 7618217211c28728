"""What an actor takes in memory, and how many of them fit."""

from dataclasses import dataclass

from ..config.settings import MAX_ACTORS

ACTOR_BYTES = 250_000_000  # the least that an actor's process takes


@dataclass(frozen=True)
class Room:
    actor_bytes: int
    actors: int  # that this machine holds beside the rest of the run
    shared: bool = False  # the actors run on a cluster's nodes, whose own memory decides


UNMEASURED = Room(ACTOR_BYTES, MAX_ACTORS)
