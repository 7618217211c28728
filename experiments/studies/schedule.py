"""How many of a study's runs go side by side, and with what."""

from dataclasses import dataclass

from ...cluster import limits
from ...cluster.ray.address import HeadAddress
from ...cluster.ray.remote import cluster_cores
from ...config.errors import BadInput
from .plan import PlannedRun

RUN_BYTES = 2_000_000_000  # the memory to allow for a run at size small


@dataclass(frozen=True)
class Room:
    """How the runs share the cores."""

    jobs: int
    options: list[str]  # for `ngu train`
    words: str
    actors: int = 0  # of each run


def find_room(runs: list[PlannedRun], jobs: int | None, address: str | None, *, serial: bool) -> Room:
    """Runs at size small go one to a core, where they waste least. A cluster gives each at least two actors."""
    if address and serial:
        raise BadInput("--serial runs without Ray, so it cannot use --address. Leave one out.")
    cores = cluster_cores(HeadAddress.parse(address)) if address else limits.cores()
    if jobs is None:
        small = all(run.settings.size == "small" for run in runs)
        each = max([2 if address else 1, *(run.settings.actors + 1 for run in runs)])
        jobs = min(cores // each, limits.cores(), limits.free_memory() // RUN_BYTES) if small else 1
    jobs = max(min(jobs, len(runs)), 1)
    share = max(cores // jobs, 1)
    if serial or (share == 1 and not address):
        return Room(jobs, ["--serial"], f"{jobs} at a time, each in one process")
    options = ["--address", address] if address else []
    if jobs > 1 and not any(run.settings.actors for run in runs):
        options += ["--actors", str(share)]
    return Room(jobs, options, f"{jobs} at a time, on Ray", max([0, *(run.settings.actors for run in runs)]) or share)
