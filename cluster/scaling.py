"""Asks a live run for another number of actors."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from ..config.errors import BadInput
from ..tracking.folder import LIVE_STATES, RunFolder
from .limits import cores, free_memory
from .startup.capacity import ACTOR_BYTES, too_many


def scale(run: Path, actors: int, warn: Callable[[str], None]) -> None:
    """The request holds until this `ngu train` call ends."""
    folder = RunFolder(run)
    status = folder.status()
    if status["state"] not in LIVE_STATES:
        raise BadInput(f"{run} is not training: its state is {status['state']}. Resume it with --actors {actors}.")
    running, most = status.get("actors", 0), status.get("max_actors")
    if not status.get("shared_cluster"):
        each = _actor_bytes(status)
        if actors > (fit := max(min(running + free_memory() // each, most or actors), running, 1)):
            raise too_many(actors, each, fit, "Ask for {} or fewer.")
    elif most is not None and actors > most:
        warn(f"Warning: the cluster's memory holds {most} of the {actors} actors. The others start as nodes join.")
    if actors > (available := status.get("cores") or cores()):
        warn(f"Warning: {actors} actors is more than the run's cores ({available}), so they will share them.")
    folder.request_actors(actors)


def _actor_bytes(status: dict[str, Any]) -> int:
    """The run's own estimate, or what its largest actor has come to take."""
    sizes = [status.get("actor_bytes") or ACTOR_BYTES]
    shared = {process["pid"] for process in status["processes"] if process["role"] != "actor"}  # as with --serial
    for pid in {process["pid"] for process in status["processes"] if process.get("local")} - shared:
        with suppress(psutil.Error):
            sizes.append(psutil.Process(pid).memory_full_info().uss)
    return max(sizes)
