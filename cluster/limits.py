"""The cores and memory that this process may use, within any limits that a container or cgroup sets."""

import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

ROOT = Path("/")


def cores() -> int:
    allowed = [len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1]
    for controller, files in (("", ["cpu.max"]), ("cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"])):
        for quota, period in _read_groups(controller, files):
            if quota.isdigit():  # no limit is "max" or -1
                allowed.append(math.ceil(int(quota) / int(period)))
    return min(allowed)


def free_memory() -> int:
    """In bytes. Cached files count as free, since the kernel gives them up."""
    free = [psutil.virtual_memory().available]
    for controller, limit_file, used_key in (
        ("", "memory.max", "anon"),
        ("memory", "memory.limit_in_bytes", "total_rss"),
    ):
        for limit, *statistics in _read_groups(controller, [limit_file, "memory.stat"]):
            if limit.isdigit():
                free.append(int(limit) - int(statistics[statistics.index(used_key) + 1]))
    return max(min(free), 0)


def _read_groups(controller: str, files: list[str]) -> Iterator[list[str]]:
    """The words in `files`, for this process's cgroup and each one above it. Version 2's controller is ""."""
    listing = ROOT / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else []:
        _, controllers, name = line.split(":", 2)
        if controller in controllers.split(","):
            own = Path(name.lstrip("/"))
            for group in (own, *own.parents):  # a container sees its own group at the top
                paths = [ROOT / "sys/fs/cgroup" / controller / group / file for file in files]
                if all(path.exists() for path in paths):
                    yield [word for path in paths for word in path.read_text().split()]
