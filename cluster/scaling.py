"""Asks a live run for another number of actors."""

from collections.abc import Callable
from pathlib import Path

from ..config.errors import BadInput
from ..tracking.folder import LIVE_STATES, RunFolder
from .limits import cores, free_memory

ACTOR_BYTES = 250_000_000  # the least that an actor's process takes


def scale(run: Path, actors: int, warn: Callable[[str], None]) -> None:
    """The request holds until this `ngu train` call ends."""
    folder = RunFolder(run)
    status = folder.status()
    if status["state"] not in LIVE_STATES:
        raise BadInput(f"{run} is not training: its state is {status['state']}. Resume it with --actors {actors}.")
    needed = (actors - status.get("actors", 0)) * ACTOR_BYTES
    if all(process.get("local") for process in status["processes"]) and needed > (free := free_memory()):
        raise BadInput(
            f"{actors} actors need over {needed / 1e9:,.1f} GB more memory, and {free / 1e9:,.1f} GB is free. "
            "Ask for fewer."
        )
    if actors > (available := status.get("cores") or cores()):
        warn(f"Warning: {actors} actors is more than the run's cores ({available}), so they will share them.")
    folder.request_actors(actors)
